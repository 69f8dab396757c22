package karpenter

import (
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
)

// warnOfDeaths tells of a pool that has working nodes and gets no more, as when its key was disabled. That is no verdict on a release.
func (p *planner) warnOfDeaths(c Class) {
	for _, pool := range c.Pools {
		dead := p.diedSinceLastNode(c, pool)
		if len(dead) < 2 { // one may be chance
			continue
		}
		if cause, cleared := p.trouble(c, pool); cleared && cause == "" {
			last := dead[len(dead)-1]
			p.say(pool.Object(), finding.Warning, finding.NodesNotJoining,
				fmt.Sprintf("Pool %s has working nodes, but its new instances of %s die at launch. EC2 says: %s.", pool.Meta.Name, last.ImageID, last.Reason), describe(pool.Object()))
		}
	}
}

// diedSinceLastNode lists, from the oldest, a pool's instances that died at launch after the last of their image that did not.
func (s Snapshot) diedSinceLastNode(c Class, pool Pool) []cloud.Instance {
	ended, lived := s.ended(c, pool), map[string]time.Time{}
	if len(ended) == 0 {
		return nil
	}
	for _, i := range ended {
		if !i.EndedAtLaunch() {
			lived[i.ImageID] = i.Launched
		}
	}
	for _, nodeClaim := range c.NodeClaims {
		if id := nodeClaim.Status.ImageID; nodeClaim.pool() == pool.Meta.Name && nodeClaim.Status.NodeName != "" {
			lived[id] = clock.Later(lived[id], nodeClaim.Meta.Created)
		}
	}
	return slices.DeleteFunc(ended, func(i cloud.Instance) bool { return !i.Launched.After(lived[i.ImageID]) })
}
