package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// Karpenter gives a NodeClaim launchTimeout to get an instance, and registrationTimeout to get a node.
	launchTimeout       = 5 * time.Minute
	registrationTimeout = 15 * time.Minute
	// overdueTime is far longer than a node takes to register, and leaves a sweep the time to see the NodeClaim before it goes.
	overdueTime = registrationTimeout - event.SweepInterval
	// lostTime is longer than a node takes to reboot.
	lostTime = 10 * time.Minute
)

// trouble says why a pool's nodes do not join, or is "". cleared is set if one works that has the same images.
func (s Snapshot) trouble(c Class, pool Pool) (cause string, cleared bool) {
	if !s.inEffect(c) {
		return "", false // its status and its NodeClaims are about the images before
	}
	on, _ := c.split(c.launching())
	on = slices.DeleteFunc(on, func(nodeClaim *NodeClaim) bool { return nodeClaim.pool() != pool.Meta.Name })
	cleared = slices.ContainsFunc(on, (*NodeClaim).joined)
	for _, nodeClaim := range on {
		switch {
		case nodeClaim.lost() && !cleared && !nodeClaim.Node.since.IsZero() && s.Now.Sub(nodeClaim.Node.since) >= lostTime:
			cause = fmt.Sprintf("Node %s of pool %s was Ready, and has not been since %s.", nodeClaim.Status.NodeName, pool.Meta.Name, nodeClaim.Node.since.UTC().Format(time.RFC3339))
		case !nodeClaim.initialized() && s.Now.Sub(nodeClaim.launchedAt()) >= rollout.JoinTime:
			cause = fmt.Sprintf("Node claim %s of pool %s is not ready after %.0f minutes (%s).",
				nodeClaim.Meta.Name, pool.Meta.Name, rollout.JoinTime.Minutes(), nodeClaim.Status.Conditions.get(initialized).words())
		}
	}
	if health := pool.health(); s.blames(c, pool) {
		cause = fmt.Sprintf("The nodes of pool %s fail to register (%s).", pool.Meta.Name, health.words())
	}
	if !cleared {
		cause = cmp.Or(s.deaths(c, pool, on), cause, s.losses(c, pool, on), s.deadBeforeUpgrade(c, pool))
	}
	return cause, cleared
}

// blames reports whether a pool's bad health is about its class's present images. An edit of the
// class resets the condition, and then the NodeClaims of the pin before can time out and set it again.
func (s Snapshot) blames(c Class, pool Pool) bool {
	health, seen, edit := pool.health(), pool.Status.ClassGeneration, c.pinnedAt()
	if !health.isFalse() || seen != 0 && seen != c.Meta.Generation {
		return false
	}
	timeout := launchTimeout
	if health.Reason == "RegistrationFailed" {
		timeout = registrationTimeout
	}
	// A condition that is False already does not show later time-outs. A NodeClaim that cannot launch does.
	stuck := slices.ContainsFunc(c.Unlaunched, func(nodeClaim *NodeClaim) bool {
		return nodeClaim.pool() == pool.Meta.Name && nodeClaim.Meta.Created.After(edit) && nodeClaim.Status.Conditions.get(launched).Reason == health.Reason
	})
	// A write to its parameter resets nothing, so the condition may still be about the images before.
	if c.readsParameters() && health.Since.Sub(c.imagesChanged()) < timeout {
		return stuck && s.Now.Sub(c.imagesChanged()) >= timeout
	}
	return stuck || health.Since.Before(edit) || health.Since.Sub(edit) >= timeout
}

// ended lists, from the oldest, a pool's instances that have come and gone on its class's present images.
func (s Snapshot) ended(c Class, pool Pool) []cloud.Instance {
	since, ids := c.pinnedAt(), c.launching()
	for key, v := range s.Memory.Verdicts {
		if v.Since.After(since) && len(s.Ended[pool.Meta.Name]) > 0 && releaseIn(key) == c.running() {
			since = v.Since
		}
	}
	list := slices.DeleteFunc(slices.Clone(s.Ended[pool.Meta.Name]), func(i cloud.Instance) bool {
		return i.Tags[cloud.TagNodeClass] != c.Meta.Name || !slices.Contains(ids, i.ImageID) || i.Launched.Before(since) || i.EndedByEC2() || i.ReasonCode == ""
	})
	slices.SortFunc(list, func(a, b cloud.Instance) int { return cmp.Or(a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID)) })
	return list
}

// deaths words the last of a pool's instances, if that died at launch and no node has registered since.
func (s Snapshot) deaths(c Class, pool Pool, on []*NodeClaim) string {
	ended := s.ended(c, pool)
	if len(ended) == 0 {
		return ""
	}
	last := ended[len(ended)-1]
	if !last.EndedAtLaunch() || slices.ContainsFunc(on, func(nodeClaim *NodeClaim) bool {
		return nodeClaim.Status.NodeName != "" && nodeClaim.Meta.Created.After(last.Launched)
	}) {
		return ""
	}
	return fmt.Sprintf("The instances of pool %s die at launch. EC2 says: %s.", pool.Meta.Name, last.Reason)
}

// losses words the instances that were removed while none of the pool's has registered. One may be a change of plan.
func (s Snapshot) losses(c Class, pool Pool, on []*NodeClaim) string {
	ended, health := s.ended(c, pool), pool.health()
	noneRegistered := !health.isTrue()
	if health.Type == "" {
		// Before Karpenter 1.4, only a NodeClaim that is going the same way tells them from nodes that did their work.
		// Between two such NodeClaims, the verdict that the last one gave stands in.
		noneRegistered = s.failedIn(c, pool) || slices.ContainsFunc(on, func(nodeClaim *NodeClaim) bool {
			return nodeClaim.Status.NodeName == "" && s.Now.Sub(nodeClaim.launchedAt()) >= overdueTime
		})
	}
	if len(ended) < 2 || !noneRegistered {
		return ""
	}
	return fmt.Sprintf("The instances of pool %s launch, and end before they register. EC2 says: %s.", pool.Meta.Name, ended[len(ended)-1].Reason)
}

// failedIn reports whether an earlier run found that a pool gets no node from its class's release.
func (s Snapshot) failedIn(c Class, pool Pool) bool {
	for key, v := range s.Memory.Verdicts {
		if v.Failed() && v.Failure.Pool == pool.Meta.Name && releaseIn(key) == c.running() {
			return true
		}
	}
	return false
}

func (p *planner) judgePools(c Class) {
	for _, pool := range c.Pools {
		cause, cleared := p.trouble(c, pool)
		next := describe(pool.Object())
		switch {
		case cause == "":
		case cleared:
			p.say(pool.Object(), finding.Warning, finding.NodesNotJoining, cause+" Others have joined it from the same images, so the cause is likely elsewhere.", next)
		default:
			cause += fmt.Sprintf(" It has no ready node from %s, which may or may not be the cause.%s", c.selector(), p.whyNoUndo(c))
			p.Broken[pool.Object()] = true
			p.say(pool.Object(), finding.Attention, finding.NodesNotJoining, cause, strings.TrimSpace(next+"\n"+p.goBack(c)))
		}
	}
}

// warnOfUnread says once what evidence is lacking.
func (p *planner) warnOfUnread() {
	if p.NodesErr != nil {
		f := finding.FromError("nodes", p.NodesErr)
		f.Message = "Whether a node is Ready is taken from its claim, which does not show a lost one: " + f.Message
		if p.nodesForbidden() {
			if f.Reason, f.State = finding.NodesUnreadable, finding.Warning; p.in.Canary {
				f.Message, f.Next = "No canary can be made, so new releases wait. "+f.Message, rollout.GrantCanary
			}
		}
		p.add(f)
	}
	if p.EndedErr != nil {
		f := finding.FromError("instances", p.EndedErr)
		if f.Message = "Instances that die at launch would not be seen: " + f.Message; f.State == finding.Attention {
			f.State = finding.Warning
		}
		p.add(f)
	}
}
