package event

import (
	"encoding/json"
	"regexp"
)

// DrillAgent is the key in a call's user agent whose value is a drill's id.
const DrillAgent = "amiferry-drill"

// Drill is the call that amiferry doctor --drill made to fail.
type Drill struct{ ID string }

func (Drill) isDetail() {}

var drillAgent = regexp.MustCompile(`\b` + DrillAgent + `/([0-9A-Za-z]{1,64})\b`)

// parseDrill finds a drill in a CloudTrail record. Only DescribeImages counts,
// so that no user agent can hide a real launch.
func parseDrill(data json.RawMessage) (Drill, bool) {
	call := readLoosely[apiCall](data)
	match := drillAgent.FindStringSubmatch(call.UserAgent)
	if match == nil || call.Name != CallDescribeImages {
		return Drill{}, false
	}
	return Drill{ID: match[1]}, true
}
