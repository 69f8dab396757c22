package okd

import (
	"cmp"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/image/stream"
)

// policy is the cluster's deny and soak. Which release a denied id holds depends
// on who the wanted source's publisher is.
func (p *planner) policy(w want) release.Policy {
	policy, known := p.policies[w]
	if !known {
		policy = release.Policy{
			Deny: slices.Concat(p.Settings.Deny, p.disabled()), Soak: time.Duration(p.Settings.Soak), Expedited: p.Scope.Controls.Releases(control.Expedite), Now: p.Wall,
		}.Resolved(func(id string) release.Release { return p.candidate(p.identify(id, w, rollout.Marks{})).Release })
		p.policies[w] = policy
	}
	return policy
}

// disabled lists the copies that a person has recalled, which denies their releases.
func (p *planner) disabled() (ids []string) {
	for _, c := range p.copies {
		if c.State == image.Disabled {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// candidate is an image as the release policy knows it.
func (p *planner) candidate(l lineage) release.Candidate {
	listed, _ := p.Catalog.Find(l.source.ID)
	arch := cmp.Or(l.Arch, listed.Arch, p.Upstream[l.source.ID].Arch)
	return release.Candidate{Release: release.Versioned(l.source.ID, l.version, arch), ID: l.ID, Created: l.Created, Failed: p.avoids(l.ID)}
}

// anyRelease is the need of a set that has nothing else left, to which no rollback matters.
const anyRelease rollout.Need = -1

// options is what the release policy may give a set.
func (p *planner) options(set MachineSet, w want, need rollout.Need) release.Options {
	o := release.Options{Wanted: release.Versioned(w.source.ID, w.source.Release, w.arch), Candidates: p.candidates(set, w)}
	if target, ok := p.target(w); ok {
		o.Target = p.candidate(target)
	}
	// To the policy, a release that was rolled back is as good as failed.
	marks := p.marks(set)
	givenUp := func(c release.Candidate) bool {
		return c.Version != "" && need != anyRelease && p.in().GivenUp(marks, need, releaseKey(c.Version, c.Arch))
	}
	o.Target.Failed = o.Target.Failed || givenUp(o.Target)
	for i, c := range o.Candidates {
		o.Candidates[i].Failed = c.Failed || givenUp(c)
	}
	return o
}

// avoids reports whether an image has failed here. A person who adopts a set asks to try it once more.
func (p *planner) avoids(id string) bool { return p.Trials[id].Failed() && !p.retrying }

// target is the first available image of the wanted source: the stream's own,
// amiferry's copy, or this cluster's installer copy. One that has failed comes last.
func (p *planner) target(w want) (target lineage, found bool) {
	for _, id := range p.imagesOf(w) {
		if l := p.trace(id, w, rollout.Marks{}); l.launches() && (!found || p.avoids(target.ID) && !p.avoids(id)) {
			target, found = l, true
		}
	}
	return target, found
}

func (p *planner) imagesOf(w want) []string {
	chosen, _ := image.Choose(p.copies, w.source.Ref, p.Key)
	ids := []string{w.regional, chosen.ID}
	for _, c := range p.installerCopies {
		if c.source.ID == w.source.ID {
			ids = append(ids, c.ID)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

func (p *planner) wantDenied(w want) bool { return p.trace(w.source.ID, w, rollout.Marks{}).denied }

// chosenCopies leaves out duplicates, which would only fail where their twins have.
func (p *planner) chosenCopies() (ids []string) {
	bySource := map[image.Ref][]image.Copy{}
	for _, c := range p.copies {
		bySource[c.Source] = append(bySource[c.Source], c)
	}
	for _, c := range p.copies {
		if chosen, _ := image.Choose(bySource[c.Source], c.Source, p.Key); chosen.ID == c.ID {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// candidates lists the default images that a set could boot now.
func (p *planner) candidates(set MachineSet, w want) (list []release.Candidate) {
	ids := append([]string{w.regional}, p.chosen()...)
	for _, c := range p.installerCopies {
		ids = append(ids, c.ID)
	}
	// Where OS streams are told apart, an unknown release may be the wrong one.
	strict := set.OSStream != "" || len(p.Catalog.Named) > 0
	for _, id := range ids {
		l := p.identify(id, w, rollout.Marks{})
		sameStream := !strict || l.version != "" && stream.Major(l.version) == stream.Major(w.source.Release)
		if l.isDefault() && l.launches() && l.Arch == w.arch && sameStream && (set.imagined() || !p.misfit(set, l).Fails()) {
			list = append(list, p.candidate(l))
		}
	}
	return list
}
