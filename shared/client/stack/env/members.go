package env

import "github.com/amiferry/amiferry/shared/image"

// CallerTag is the tag on a function's role in the hub by which members know it.
// Its value is the name of the role that it may assume.
const CallerTag = "amiferry:member-role"

// Bus is the name of the hub's bus for members' events. Members' stacks hold it,
// so it must never change.
func (h Hub) Bus() string { return h.Stack + "-members" }

// BusArn is the target of each member's rules.
func (h Hub) BusArn() string {
	return "arn:" + image.Partition(h.Region) + ":events:" + h.Region + ":" + h.Account + ":event-bus/" + h.Bus()
}

// MemberRule is the name of a forwarding rule in each member and region, given its
// rules.Rule.Suffix. It starts as the names of the roles do.
func (h Hub) MemberRule(suffix string) string { return h.MemberRole(Caller(suffix)) }
