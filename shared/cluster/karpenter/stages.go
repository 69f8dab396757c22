package karpenter

import (
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// releases says where each release stands that the cluster wants, boots or has left.
func (p *planner) releases() []rollout.Progress {
	stages, kinds := p.stages, map[eksami.Family][]eksami.Variant{}
	for _, c := range p.Classes {
		if c.line() == "" || c.ignored() {
			continue
		}
		family := c.line()
		for _, v := range c.variants() {
			kinds[family] = appendNew(kinds[family], v)
			stages.Run(c.running().On(v), slices.ContainsFunc(c.NodeClaims, func(nodeClaim *NodeClaim) bool { return c.variantOf(nodeClaim) == v }))
		}
	}
	for _, key := range p.Learnt.Joined {
		stages.At(rollout.Joined, parseKey(key))
	}
	for key, failure := range p.standing {
		stages.Note(rollout.Standing{Stage: rollout.Failed, Cause: failure.Cause}, parseKey(key))
	}
	for _, release := range p.in.Rollbacks.Releases() {
		for _, v := range kinds[eksami.Alias(release).Family()] {
			stages.At(rollout.RolledBack, eksami.Alias(release).On(v))
		}
	}
	for family, variants := range kinds {
		for _, v := range variants {
			if line := p.mirrorOf(family.Latest()); line != nil {
				line.Report(stages, p.mirrorPolicy(family.Latest().On(v).Arch), p.Gates.Followed, func(b mirrorami.Build) []rollout.Release { return []rollout.Release{eksami.Alias(b.Name).On(v)} })
				continue
			}
			p.Report(stages, p.policy(), family, p.Gates.Followed, func(a eksami.Alias) rollout.Release { return a.On(v) })
		}
	}
	for r := range stages { // also for a variant that no class runs now
		if p.rejected(eksami.Alias(r.Version), r.Arch) {
			stages.Deny(r, false)
		}
	}
	return stages.List()
}
