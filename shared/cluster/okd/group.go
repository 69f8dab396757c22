package okd

import (
	"cmp"
	"iter"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// input is what the engine needs of the whole cluster.
func (p *planner) input() rollout.Input {
	in := p.Gates.Input(p.Settings, p.Scope, p.Earlier, p.Wall)
	in.Now, in.Objects, in.Newer, in.LedgerErr = p.Now, objects, release.Newer, cmp.Or(p.LedgerErr, p.ClusterAPI.outage())
	in.Canary, in.UndoesFailures = p.needsCanaries(), p.Settings.RollsBack()
	for _, set := range p.Sets {
		in.Rollbacks.AddMarks(set.Name, p.marks(set))
	}
	for _, t := range p.Trials {
		if in.Rollbacks.AddRetry(t.Release, t.Since); t.Abandoned {
			in.Rollbacks.AddAbandoned(t.Release)
		}
	}
	return in
}

func (s MachineSet) object() rollout.Object {
	return rollout.Object{Name: s.Name, Ref: s.Object(), Effect: rollout.NewNodesOnly, Owner: s.Tracker, Marks: s.Marks, Marked: s.Marked || s.optedOut()}
}

// objectFor is object for the change that a ruling calls for. Leaving a denied release is no advance.
func (s MachineSet) objectFor(v ruling) rollout.Object {
	o := s.object()
	o.Preview = s.Authority == clusterAPI && v.need() == rollout.Advance
	return o
}

// noSource is the pin of a set for which the stream has no image. It shows that the rollback is done.
const noSource = "none"

// group is a set as the engine sees it, but for its offers.
func (p *planner) group(set MachineSet, v ruling) rollout.Group {
	w, id := v.want, set.Spec.AMI.ID
	if v.needsID {
		id = v.current.ID
	}
	g := rollout.Group{
		Object: set.objectFor(v), Need: v.need(), Reason: v.reason, Current: p.offer(set, id, v.current), Stored: cmp.Or(string(set.RawAMI), "{}"),
		Previous: set.previous().ID, Pin: noSource, Floor: releaseKey(w.source.Release, w.arch),
		Return: func(id string) rollout.Offer {
			l := p.trace(id, w, rollout.Marks{})
			o := p.offer(set, id, l)
			if why := p.whyNoRollback(set, id, l); why != "" {
				o.Hold = rollout.NewHold(rollout.Unfit, finding.Attention, finding.RollbackRefused, why)
			}
			return o
		},
	}
	g.Marks = p.marks(set)
	if w.exists() {
		if g.Pin = w.source.String(); v.current.version == w.source.Release && v.current.isDefault() {
			g.Current.Source = g.Pin // a stream may have one release under several ids
		}
	}
	ranked := func(wanted func(release.Candidate) bool) iter.Seq[string] {
		return func(yield func(string) bool) {
			for _, c := range p.policy(w).Rank(p.candidates(set, w)) {
				if wanted(c) && !yield(c.ID) {
					return
				}
			}
		}
	}
	g.Others = ranked(func(c release.Candidate) bool { return release.Newer(v.current.version, c.Version) })
	g.Proven = func(yield func(string) bool) {
		if own := p.Trials[g.Previous].Joined && !p.identify(g.Previous, w, rollout.Marks{}).isDefault(); !own || yield(g.Previous) {
			ranked(func(c release.Candidate) bool { return p.Trials[c.ID].Joined })(yield)
		}
	}
	return g
}

func (v ruling) need() rollout.Need {
	switch {
	case v.action == help:
		return rollout.AskPerson
	case v.err != nil:
		return rollout.Keep
	case v.needsID:
		return rollout.Restate
	case v.action == repair:
		return rollout.Repair
	case v.action == advance && v.current.denied:
		return rollout.Leave
	case v.action == advance:
		return rollout.Advance
	}
	return rollout.Keep
}

// offer is an image that a set could be given.
func (p *planner) offer(set MachineSet, id string, l lineage) rollout.Offer {
	o := rollout.Offer{
		Value: id, Key: l.releaseKey(), Releases: []rollout.Release{coreOS(l.version, l.Arch)}, Booting: p.liveCanary(id) >= 0,
		Reverts: p.Writes.of(set, id).Count,
	}
	if set.Marks.NewlyOptedOut != "" {
		o.Reverts-- // the opt-out gets a try of its own
	}
	if l.isDefault() {
		o.Source = l.source.String()
	}
	if t := p.Trials[id]; t.Joined {
		o.Ready = o.Releases
	} else if p.avoids(id) {
		o.Failure = t.Failure
	}
	return o
}

// supply is what the cluster's stream has for one set.
type supply struct {
	release.Choice
	// target is the wanted release's image, if there is one.
	target string
	offers []rollout.Offer
}

// supply offers the wanted release and, while that is held, the release policy's
// fallback. It offers no other image, as pruning keeps no other for the purpose.
func (p *planner) supply(set MachineSet, v ruling) (s supply) {
	offerOf := func(id string) rollout.Offer { return p.offer(set, id, p.trace(id, v.want, rollout.Marks{})) }
	use, urgent := "", v.action == repair || v.current.denied
	if need := v.need(); need == rollout.Keep || need == rollout.AskPerson {
		return s
	} else if v.action != leave {
		policy, options := p.policy(v.want), p.options(set, v.want, need)
		s.Choice, s.target = policy.Choose(options, p.candidate(v.current), urgent), options.Target.ID
		if use = s.Use.ID; s.Hold == 0 && use == "" {
			s.Hold = release.Missing
		}
		if need == rollout.Repair && use == "" && !p.copying(s, v.want) { // the engine takes it as a last resort
			use = policy.Choose(p.options(set, v.want, anyRelease), p.candidate(v.current), urgent).Use.ID
		}
		wanted := rollout.Offer{Releases: []rollout.Release{coreOS(v.want.source.Release, v.want.arch)}}
		switch s.Hold {
		case release.Denied:
			wanted.Hold.Stage = rollout.Denied
		case release.Soaking:
			wanted.Hold.Stage, wanted.Hold.Until = rollout.Soaking, policy.SoakEnds(s.Soaking).UTC()
		case release.Missing:
			if wanted.Hold.Stage = rollout.Copying; p.Scope.ReportsOnly() {
				wanted.Hold.Stage = rollout.Behind
			}
		case release.Failed:
			wanted = offerOf(s.target)
		}
		if s.Hold != 0 {
			s.offers = append(s.offers, wanted)
		}
	}

	if s.Hold != 0 && p.adopting && !urgent || v.need() == rollout.Leave && p.mayBeDenied(p.trace(use, v.want, rollout.Marks{})) {
		use = ""
	}
	if use == "" && v.needsID {
		use = v.current.ID
	}
	// A person would have to commit the fallback, and minutes later the target.
	if use == "" || p.copying(s, v.want) && p.Scope.Proposes(set.objectFor(v)) != 0 {
		return s
	}
	offer := offerOf(use)
	if use != set.Spec.AMI.ID && p.misfit(set, p.trace(use, v.want, rollout.Marks{})).Fails() {
		offer.Hold.Stage = rollout.Unfit
	}
	s.offers = append(s.offers, offer)
	return s
}

// copying reports whether the wanted release is on its way.
func (p *planner) copying(s supply, w want) bool {
	return s.Hold == release.Missing && p.Copies[w.source.Ref].State != copies.Failed
}

// needsEarlier reports whether the plan depends on the earlier clusters.
func (p *planner) needsEarlier(cmd rollout.Command) bool {
	return cmd.Verb == rollout.Adopt || cmd.Verb == "" && (p.needsTargets() || p.Scope.ForEdit)
}
