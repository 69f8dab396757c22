package karpenter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// input is what the engine needs of the whole cluster.
func (p *planner) input() rollout.Input {
	in := rollout.Input{
		Scope: p.Scope, Now: p.Now, Objects: objects, Newer: eksami.Newer, Rollbacks: rollout.NewRollbacks(),
		Canary: rollout.AwaitsCanary(p.Settings), UndoesFailures: p.Settings.RollsBack(),
		LedgerErr: p.LedgerErr, After: p.Settings.After, Earlier: p.Earlier, Opens: rollout.Opens(p.Settings.Window, p.Wall), SkipGates: p.Gates.Skip,
	}
	for _, c := range p.Classes {
		in.Rollbacks.AddMarks(c.Meta.Name, c.Marks)
	}
	for _, release := range p.Learnt.Abandoned {
		in.Rollbacks.AddAbandoned(release)
	}
	for key, v := range p.Learnt.Verdicts {
		in.Rollbacks.AddRetry(string(releaseIn(key)), v.Since)
	}
	return in
}

func (p *planner) object(c Class) rollout.Object {
	return rollout.Object{Name: c.Meta.Name, Ref: c.Object(), Effect: rollout.ReplacesNodes, Owner: c.tracker(), Marks: c.Marks, Reverted: p.reverted(c) != ""}
}

// group is a class as the engine sees it.
func (p *planner) group(c Class) rollout.Group {
	alias, recommended := c.Alias(), p.Recommended[c.Alias().Family()].Releases()
	g := rollout.Group{
		Object: p.object(c), Need: rollout.Advance, Reason: finding.NewRelease, Current: p.offer(c, alias.Release()), Stored: string(alias), Floor: string(alias.Release()),
		Return: func(value string) rollout.Offer {
			if !strings.Contains(value, "@") { // as --to gives it
				value = string(alias.Family().At(value))
			}
			to := eksami.Alias(value).Release()
			o := p.offer(c, to)
			if why := p.whyNoRollback(c, to); why != "" {
				o.Hold = rollout.NewHold(rollout.Unfit, finding.Attention, finding.RollbackRefused, why)
			}
			return o
		},
		Offers: func(yield func(rollout.Offer) bool) {
			for _, release := range recommended {
				if !release.Newer(alias) || c.Marks.Leaves(string(release), eksami.Newer) {
					return
				}
				images, known := p.images(release)
				o := p.withCanaries(c, p.offer(c, release))
				if o.Hold = p.Hold(p.policyFor(c), alias, release, c.shortfall(images)); !o.Hold.Holds() {
					o.Hold = p.ownHold(c, o)
				}
				if !known || !yield(o) {
					return
				}
			}
		},
		Proven: func(yield func(string) bool) {
			for _, key := range slices.Backward(p.Learnt.Joined) {
				if r := releaseIn(key); alias.Newer(r) && p.offer(c, r).Joined() && !yield(string(r)) {
					return
				}
			}
		},
		Others: func(yield func(string) bool) {
			for _, release := range recommended {
				if !yield(string(release)) {
					return
				}
			}
		},
	}
	if g.Current.Value = string(alias); c.applied().Same(alias) {
		g.Previous = c.Marks.Previous
	}
	if g.Served = p.served(c); c.advanced() {
		g.Marks.Advanced = c.Marks.Applied
	}
	return g
}

// unready reports whether a class launches nothing although its pin resolves. A new release would not mend that, and could not be judged.
func (p *planner) unready(c Class) bool {
	images := p.Images[c.Alias()]
	return !c.ready() && len(images) > 0 && c.shortfall(images) == ""
}

// served reports whether any node of a class has been Ready on its pin.
func (s Snapshot) served(c Class) bool {
	on, _ := c.split(s.Images[c.Alias()].IDs())
	return slices.ContainsFunc(on, (*NodeClaim).everReady) || slices.ContainsFunc(c.Marks.Joined, func(key string) bool { return c.Alias().Same(releaseIn(key)) })
}

// ownHold is what keeps this class, and no other, from a release that nothing else rules out.
func (p *planner) ownHold(c Class, o rollout.Offer) (hold rollout.Hold) {
	switch issues := p.fit(c, c.servedBy(p.Images[eksami.Alias(o.Key)])); {
	case o.Failed() || p.in.GivenUp(c.Marks, rollout.Advance, o.Key):
	case issues.Fails():
		hold = rollout.NewHold(rollout.Unfit, finding.Attention, issues[0].Reason, fmt.Sprintf("%s cannot be given %s: %s", c.Meta.Name, o.Value, issues))
		hold.Finding.Next = mendFit
	case p.unready(c):
		hold = rollout.NewHold(rollout.Unfit, finding.Waiting, finding.AwaitingKarpenter, fmt.Sprintf("%s does not move to %s until it is Ready.", c.Meta.Name, o.Value))
	}
	return hold
}

// offer is a release, as the class would spell it.
func (p *planner) offer(c Class, release eksami.Alias) rollout.Offer {
	o := rollout.Offer{Value: string(release.SpelledLike(c.Alias())), Key: string(release), Source: string(release)}
	for _, v := range c.variants() {
		r := release.On(v)
		if o.Releases = append(o.Releases, r); slices.Contains(p.Learnt.Joined, verdictKey(r)) {
			o.Ready = append(o.Ready, r)
		}
		// The variants of an architecture share most of their bytes, so one that fails holds them all.
		r.Variant = ""
		if key := p.failures[r]; key != "" && !o.Failed() {
			o.Failure, o.FailedAs = p.standing[key], key
		}
	}
	if release != "" && c.Marks.Pinned == string(release) && !o.Failed() && !c.Alias().Same(release) {
		// Another class's nodes may have cleared the release, which says nothing of this one.
		o.Failure = rollout.Failure{Reason: finding.NodesNotJoining, Cause: "amiferry took " + c.Meta.Name + " back from it."}
	}
	return o
}

// running is the release that a class is on: its pin, or what @latest stands for in its status. It is "" for any other class.
func (c Class) running() eksami.Alias {
	if c.Alias().IsLatest() && len(c.Status.AMIs) > 0 {
		return c.releaseOf(c.Status.AMIs[0].ID)
	}
	if c.Alias().Movable() {
		return c.Alias().Release()
	}
	return ""
}

// variants lists those that a class's nodes run, or that an idle pool of it would launch.
func (c Class) variants() (variants []eksami.Variant) {
	var archs []image.Arch
	var busy []string
	for _, claim := range c.Claims {
		if arch := claim.arch(); arch != "" {
			variants, archs, busy = appendNew(variants, c.variantOf(claim)), appendNew(archs, arch), appendNew(busy, claim.pool())
		}
	}
	var open []eksami.Flavor
	for _, pool := range c.Pools {
		switch own, _ := pool.archs(); {
		case slices.Contains(busy, pool.Meta.Name):
		case len(own) == 1:
			variants, archs = appendNew(variants, c.Alias().Family().Serving(own[0], pool.flavor())), appendNew(archs, own[0])
		default:
			open = append(open, pool.flavor())
		}
	}
	// A pool that may launch either architecture is taken to launch those of the class's others.
	if len(archs) == 0 {
		archs = []image.Arch{image.X86}
	}
	if len(variants)+len(open) == 0 {
		open = []eksami.Flavor{eksami.Standard}
	}
	for _, flavor := range open {
		for _, arch := range archs {
			variants = appendNew(variants, c.Alias().Family().Serving(arch, flavor))
		}
	}
	slices.Sort(variants)
	return variants
}

func (c Class) variantOf(claim *NodeClaim) eksami.Variant {
	return c.Alias().Family().Serving(claim.arch(), claim.flavor())
}
