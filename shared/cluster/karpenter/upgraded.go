package karpenter

import (
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// An upgrade of Kubernetes gives an alias other images. Only its image's name then shows the release of an older NodeClaim.

// askForNames asks for those of a class's unlisted images, if its pin is amiferry's to answer for.
func (p *planner) askForNames(c Class) {
	if c.Mirrored != nil || !c.isOn(c.applied()) {
		return
	}
	_, off := c.split(c.launching())
	for _, nodeClaim := range off {
		if _, known := p.Names[nodeClaim.Status.ImageID]; !known {
			p.Unnamed = appendNew(p.Unnamed, nodeClaim.Status.ImageID)
		}
	}
}

// releaseByName is "" unless the image's name has been read.
func (s Snapshot) releaseByName(c Class, id string) eksami.Alias {
	if s.Names[id] == "" || c.Mirrored != nil {
		return ""
	}
	return c.Alias().Family().ReleaseNamed(s.Names[id])
}

// fromBeforeUpgrade lists the NodeClaims that are known to run a class's pin for an earlier version of Kubernetes.
func (s Snapshot) fromBeforeUpgrade(c Class) []*NodeClaim {
	if len(s.Names) == 0 {
		return nil
	}
	_, off := c.split(c.launching())
	return slices.DeleteFunc(off, func(nodeClaim *NodeClaim) bool { return !c.isOn(s.releaseByName(c, nodeClaim.Status.ImageID)) })
}

// deadBeforeUpgrade words such a NodeClaim that never had a node. Pods wait for it, so no other would be launched to judge the pin by.
func (s Snapshot) deadBeforeUpgrade(c Class, pool Pool) string {
	for _, nodeClaim := range s.fromBeforeUpgrade(c) {
		if nodeClaim.pool() == pool.Meta.Name && s.neverCame(nodeClaim) && !s.served(c) {
			return fmt.Sprintf("Node claim %s of pool %s, launched before Kubernetes was upgraded, is not ready after %.0f minutes (%s).",
				nodeClaim.Meta.Name, pool.Meta.Name, rollout.JoinTime.Minutes(), nodeClaim.Status.Conditions.get(initialized).words())
		}
	}
	return ""
}
