package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/image"
)

// release is the one that a class is on: its pin, or what @latest stands for in its status. It is "" for any other class.
func (c Class) release() Alias {
	if c.Alias().isLatest() && len(c.Status.AMIs) > 0 {
		return c.releaseOf(c.Status.AMIs[0].ID)
	}
	if c.Alias().movable() {
		return c.Alias().release()
	}
	return ""
}

// archs lists the architectures that a class's nodes have, or that a pool of it must launch.
func (c Class) archs() (archs []image.Arch) {
	for _, claim := range c.Claims {
		if claim.arch() != "" {
			archs = appendNew(archs, claim.arch())
		}
	}
	for _, pool := range c.Pools {
		if own, _ := pool.archs(); len(own) == 1 {
			archs = appendNew(archs, own[0])
		}
	}
	if len(archs) == 0 {
		return []image.Arch{image.X86}
	}
	slices.Sort(archs)
	return archs
}

// booted lists what a class's ready nodes run now.
func (c Class) booted() (boots []Boot) {
	for _, claim := range c.Claims {
		if release := c.releaseOf(claim.Status.ImageID); release != "" && release == c.release() && claim.joined() {
			boots = appendNew(boots, boot(release, claim.arch()))
		}
	}
	return boots
}

// booted is all that has given the cluster a node. A release that the whole
// cluster has gone back from, by whatever means, no longer vouches for itself.
func (p *planner) booted() []Boot {
	boots := slices.Clone(p.Memory.Joined)
	for _, c := range p.Classes {
		boots = slices.Concat(boots, c.marks().Joined, c.booted())
	}
	boots = slices.DeleteFunc(boots, func(b Boot) bool {
		return !slices.ContainsFunc(p.Classes, func(c Class) bool { return c.release().same(b.release()) || c.release().newer(b.release()) })
	})
	slices.SortFunc(boots, func(a, b Boot) int { return cmp.Or(byVersion(a.release(), b.release()), cmp.Compare(a, b)) })
	// Bottlerocket's numbers are the lower, so each family is cut by itself.
	var kept []Boot
	for _, family := range []Family{AL2023, Bottlerocket} {
		kept = append(kept, appendNew(nil, slices.DeleteFunc(slices.Clone(boots), func(b Boot) bool { return b.release().Family() != family })...)...)
	}
	return kept
}

// failedReleases gives the cause for each release from which some pool gets no node.
func (s Snapshot) failedReleases() map[Boot]string {
	failures := map[Boot]string{}
	for _, c := range s.Classes {
		for _, pool := range c.Pools {
			cause, cleared := s.trouble(c, pool)
			archs, _ := pool.archs()
			for _, arch := range archs {
				if cause != "" && !cleared && c.release() != "" && !c.ignored() {
					failures[boot(c.release(), arch)] = cause
				}
			}
		}
	}
	return failures
}

func (p *planner) noteStage(c Class, release Alias, progress cluster.Progress) {
	for _, arch := range c.archs() {
		p.stages[boot(release, arch)] = progress
	}
}

// releases says where each release stands that the cluster wants, boots or has left. Each rule overrides those above it.
func (p *planner) releases() []cluster.Progress {
	stages, wanted := map[Boot]cluster.Progress{}, map[Boot]bool{}
	each := func(note func(Class, image.Arch)) {
		for _, c := range p.Classes {
			for _, arch := range c.archs() {
				if c.release() != "" && !c.ignored() {
					note(c, arch)
				}
			}
		}
	}
	each(func(c Class, arch image.Arch) {
		if releases := p.Advice[c.Alias().Family()].releases(); len(releases) > 0 {
			b := boot(releases[0], arch)
			stages[b], wanted[b] = cluster.Progress{Stage: cluster.Behind}, true
		}
	})
	each(func(c Class, arch image.Arch) {
		stages[boot(c.release(), arch)] = cluster.Progress{Stage: cluster.Untried}
	})
	each(func(c Class, arch image.Arch) {
		if slices.ContainsFunc(c.Claims, func(claim Claim) bool { return claim.arch() == arch }) {
			stages[boot(c.release(), arch)] = cluster.Progress{Stage: cluster.Starting}
		}
	})
	for _, b := range p.Joined {
		stages[b] = cluster.Progress{Stage: cluster.Joined, Joined: true}
	}
	for b, held := range p.stages {
		held.Joined = stages[b].Joined
		stages[b] = held
	}
	for b := range stages {
		if p.denies(b.release()) {
			stages[b] = cluster.Progress{Stage: cluster.Denied}
		}
	}
	for b, cause := range p.failures {
		stages[b] = cluster.Progress{Stage: cluster.Failed, Cause: cause}
	}
	each(func(c Class, arch image.Arch) {
		for _, left := range c.marks().Left {
			stages[boot(left, arch)] = cluster.Progress{Stage: cluster.RolledBack}
		}
	})
	list := []cluster.Progress{}
	for _, b := range slices.Sorted(maps.Keys(stages)) {
		progress := stages[b]
		release, arch := b.parts()
		progress.Release, progress.Arch, progress.Wanted = string(release), arch, wanted[b]
		list = append(list, progress)
	}
	return list
}

// whyNever implements cluster.Stuck.
func whyNever(r cluster.Rollout, p cluster.Progress) string {
	release := Alias(p.Release)
	wanted := Alias(r.Find(func(w cluster.Progress) bool {
		return w.Wanted && w.Arch == p.Arch && Alias(w.Release).Family() == release.Family()
	}).Release)
	switch {
	case p.Stage == cluster.Untried:
		return "is idle: give one of its pools a node"
	case p.Stage == cluster.Behind:
		return "has not moved to it: make the edit that is proposed there, or adopt a class"
	case p.Stage != "":
		return ""
	case wanted == "":
		return fmt.Sprintf("has no %s pool on %s", p.Arch, release.Family())
	case wanted.newer(release):
		return "has not booted it, and is bound for " + wanted.Version()
	default:
		return "is not offered it: AWS recommends " + wanted.Version() + " there"
	}
}
