package karpenter

import (
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// input is what the engine needs of the whole cluster.
func (p *planner) input() rollout.Input {
	in := p.Gates.Input(p.Settings, p.Scope, p.Earlier, p.Wall)
	in.Now, in.Objects, in.Newer, in.LedgerErr = p.Now, objects, p.newer, p.LedgerErr
	in.Canary, in.UndoesFailures, in.Siblings = rollout.AwaitsCanary(p.Settings), p.Settings.RollsBack(), p.Siblings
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
	o := rollout.Object{Name: c.Meta.Name, Ref: c.Object(), Effect: rollout.ReplacesNodes, Marks: c.Marks}
	if !c.readsParameters() { // whose spec is never patched, so that nobody can undo that
		o.Owner, o.Reverted = c.tracker(), p.reverted(c) != ""
	}
	return o
}

// group is a class as the engine sees it.
func (p *planner) group(c Class) rollout.Group {
	pin, offered := c.pin(), p.offered(c)
	g := rollout.Group{
		Object: p.object(c), Need: rollout.Advance, Reason: finding.NewRelease, Current: p.offer(c, pin), Stored: c.value(), Floor: string(pin),
		Return: func(value string) rollout.Offer {
			to := c.target(value)
			o := p.offer(c, to)
			if why := p.whyNoRollback(c, to); why != "" {
				o.Hold = rollout.NewHold(rollout.Unfit, finding.Attention, finding.RollbackRefused, why)
			}
			return o
		},
		Offers: func(yield func(rollout.Offer) bool) {
			for _, release := range offered {
				if !c.isAhead(release) || c.Marks.Leaves(string(release), p.newer) {
					return
				}
				_, known := p.images(c, release)
				o := p.withCanaries(c, p.offer(c, release))
				if o.Hold = p.sourceHold(c, release); !o.Hold.Holds() && !p.Siblings.Hold(o).Holds() {
					o.Hold = p.ownHold(c, o)
				}
				if !known || !yield(o) {
					return
				}
			}
		},
		Proven: func(yield func(string) bool) {
			for _, key := range slices.Backward(p.Learnt.Joined) {
				if r := releaseIn(key); c.newer(pin, r) && p.offer(c, r).Joined() && !yield(string(r)) {
					return
				}
			}
		},
		Others: func(yield func(string) bool) {
			for _, release := range offered {
				if !yield(string(release)) {
					return
				}
			}
		},
	}
	if g.Current.Value = c.value(); c.isOn(c.applied()) {
		g.Previous = c.Marks.Previous
	}
	if g.Served = p.served(c); c.advanced() {
		g.Marks.Advanced = c.Marks.Applied
	}
	return g
}

// unready reports whether a class launches nothing although its pin resolves. A new release would not mend that, and could not be judged.
func (p *planner) unready(c Class) bool {
	images := p.pinned(c)
	return !c.ready() && len(images) > 0 && c.shortfall(images) == ""
}

// served reports whether any node of a class has been Ready on its pin.
func (s Snapshot) served(c Class) bool {
	on, _ := c.split(s.pinned(c).IDs())
	return slices.ContainsFunc(append(on, s.fromBeforeUpgrade(c)...), (*NodeClaim).everReady) || slices.ContainsFunc(c.Marks.Joined, func(key string) bool { return c.isOn(releaseIn(key)) })
}

// ownHold is what keeps this class, and no other, from a release that nothing else rules out.
func (p *planner) ownHold(c Class, o rollout.Offer) (hold rollout.Hold) {
	switch issues := p.fit(c, c.servedBy(p.imagesOf(c, eksami.Alias(o.Key)))); {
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
	o := rollout.Offer{Value: c.spell(release), Key: string(release), Source: string(release), Aliases: c.aliases(release)}
	for _, v := range c.variants() {
		r := release.On(v)
		if o.Releases = append(o.Releases, r); slices.Contains(p.Learnt.Joined, verdictKey(r)) {
			o.Ready = append(o.Ready, r)
		}
		if key := p.failures[r.AnyVariant()]; key != "" && !o.Failed() {
			o.Failure, o.FailedAs = p.standing[key], key
		}
	}
	if release != "" && c.Marks.Pinned == string(release) && !o.Failed() && !c.isOn(release) {
		// Another class's nodes may have cleared the release, which says nothing of this one.
		o.Failure = rollout.Failure{Reason: finding.NodesNotJoining, Cause: "amiferry took " + c.Meta.Name + " back from it."}
	}
	return o
}

// variants lists those that a class's nodes run, or that an idle pool of it would launch.
func (c Class) variants() (variants []eksami.Variant) {
	var archs []image.Arch
	var busy []string
	for _, nodeClaim := range c.NodeClaims {
		if arch := nodeClaim.arch(); arch != "" {
			variants, archs, busy = appendNew(variants, c.variantOf(nodeClaim)), appendNew(archs, arch), appendNew(busy, nodeClaim.pool())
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
	if c.Mirrored != nil { // and no other than it has an id for
		lacks := func(arch image.Arch) bool { return !slices.Contains(c.Mirrored.Archs, arch) }
		variants = slices.DeleteFunc(variants, func(v eksami.Variant) bool { return lacks(c.pin().On(v).Arch) })
		if archs = slices.DeleteFunc(archs, lacks); len(archs) == 0 {
			archs = c.Mirrored.Archs[:1]
		}
	} else if len(archs) == 0 {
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

func (c Class) variantOf(nodeClaim *NodeClaim) eksami.Variant {
	return c.Alias().Family().Serving(nodeClaim.arch(), nodeClaim.flavor())
}
