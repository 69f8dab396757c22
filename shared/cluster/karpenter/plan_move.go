package karpenter

import (
	"cmp"
	"fmt"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// advance moves a pin forward, proposes that, or says what holds it.
func (p *planner) advance(c Class, wayOut eksami.Alias) {
	if !c.movable() {
		return
	} else if c.readsParameters() {
		p.prepare(c)
		return
	}
	g, rejected, steps := p.group(c), p.warnOfPin(c), len(p.Steps)
	if p.noteRevert(c); len(p.Steps) == steps && p.in.Proposes(g.Object) == 0 {
		p.recordVerdicts(c)
	}
	d := rollout.Decide(p.in, g)
	p.stages.Decided(d)
	if hold := p.holdOf(c, d, d.Nearest); hold.Holds() {
		p.add(p.in.About(g.Object, hold))
	}
	// An older release that waits at a gate must not hide the newest one's failure.
	if len(d.Held) > 0 && d.Held[0].Hold.Stage == rollout.Failed && d.Action == rollout.Stay && d.Nearest.Hold.Stage != rollout.Failed {
		p.add(p.in.About(g.Object, p.holdOf(c, d, d.Held[0])))
	}
	p.demandCanaries(c, g, d)
	urgent := rejected || g.Current.Failed()
	switch {
	case d.Action == rollout.Propose:
		p.propose(c, d.To, urgent || wayOut != "")
	case d.Action == rollout.Write && len(p.Steps) > steps:
		// A class takes one patch in a round, and the record of its nodes must come before their replacement.
		p.add(p.moveStep(c, g, d).Finding)
	case d.Action == rollout.Write:
		p.Steps = append(p.Steps, p.moveStep(c, g, d))
	case wayOut != "":
		p.Proposals = append(p.Proposals, p.proposal(c, string(wayOut), true))
	case urgent && p.in.InGit(g.Object):
		p.proposeWayOff(c, g)
	}
}

func (p *planner) demandCanaries(c Class, g rollout.Group, d rollout.Decision) {
	if p.in.CanaryDue(d.Nearest) {
		p.demand(c, d.Nearest, d.Nearest.Hold.Stage != rollout.Canary)
	} else if p.Gates.Followed && d.Action == rollout.Stay {
		p.proveForLater(c, g)
	}
}

func failedByCanary(d rollout.Decision, o rollout.Offer) bool {
	return o.Hold.Stage == rollout.Failed && o.Failure.ByCanary && d.Action == rollout.Stay
}

// holdOf is what keeps a class from a newer release. A window's and a canary's also say what they will cost.
func (p *planner) holdOf(c Class, d rollout.Decision, o rollout.Offer) rollout.Hold {
	hold, release := o.Hold, eksami.Alias(o.Key)
	switch {
	case hold.Stage == rollout.Canary:
		hold.Finding.Message += " " + p.canaryCost(c, release)
	case failedByCanary(d, o):
		// A rollback is told as a change, and after a canary this is all that is said. With To, another release's failure is sent too.
		hold.Finding.State, hold.Finding.To = finding.Attention, o.Value
	case hold.Stage == rollout.Window:
		hold.Finding.Message = fmt.Sprintf("%s will move to %s, and then %s %s", c.Meta.Name, release, p.driftTo(c, release), hold.Finding.Message)
	}
	return hold
}

func (p *planner) propose(c Class, to rollout.Offer, urgent bool) {
	why := p.in.Proposes(p.object(c))
	since := map[rollout.Why]string{
		rollout.Owned: c.tracker() + " owns the class", rollout.Editing: "its manifest is to be edited", rollout.ModeForbids: "the mode is " + string(p.Scope.Mode),
		rollout.NotAdopted: "the class has not been adopted", rollout.WasReverted: "something undid its earlier patch",
	}[why]
	f := finding.Finding{
		Object: c.Object(), State: finding.Warning, Reason: finding.EditProposed, From: c.value(), To: to.Value,
		Message: fmt.Sprintf("%s names %s, and can move to %s. Then %s amiferry only proposes this, since %s.", c.Meta.Name, c.word(c.value()), c.word(to.Value), p.driftTo(c, eksami.Alias(to.Key)), since),
		Next:    rollout.OrEdit(editFor(c.Meta.Name, to.Value)),
	}
	if why == rollout.NotAdopted {
		f.Next += "\nOr let amiferry move it from now on:\n" + rollout.Amiferry("adopt", c.Meta.Name)
	}
	p.add(f)
	p.Proposals = append(p.Proposals, p.proposal(c, to.Value, urgent))
}

// proposeWayOff is for a class in Git whose release is denied, recalled or has failed, and that has no newer one to go to.
func (p *planner) proposeWayOff(c Class, g rollout.Group) {
	if to := p.in.WayOff(g); to.Value != "" {
		p.propose(c, to, true)
	} else if p.Scope.ForEdit {
		p.say(c.Object(), finding.Attention, finding.RollbackRefused, rollout.NoWayOff(c.Meta.Name, c.word(c.value())), p.chooseEarlier(c))
	}
}

func (p *planner) proposal(c Class, to string, urgent bool) cluster.Proposal {
	release := c.releaseFor(to)
	replaced, _ := c.drifting(p.imagesOf(c, release).IDs())
	return cluster.Proposal{
		Object: c.Object(), From: c.value(), To: to, FromRelease: string(c.running()), ToRelease: string(release), Urgent: urgent,
		Built: p.imagesOf(c, release).Created(), Replaces: len(replaced), Cost: p.driftTo(c, release),
		RanIn: p.in.RanIn(p.offer(c, release), p.Settings.Name),
	}
}

// moveStep is an advance, or the undoing of one.
func (p *planner) moveStep(c Class, g rollout.Group, d rollout.Decision) Step {
	if d.Reason != finding.RolledBack {
		return p.pinStep(c, d, "to")
	}
	step := p.pinStep(c, d, "back to")
	why := fmt.Sprintf("%s gave no node. %s ", c.word(c.value()), g.Current.Failure.Cause)
	step.Finding.Message, step.Done, step.Finding.Next = why+step.Finding.Message, why+step.Done, g.Current.Failure.TryAgain(c.Meta.Name)
	return step
}

// pinStep writes a value, and the marks that say so, in one patch.
func (p *planner) pinStep(c Class, d rollout.Decision, direction string) Step {
	from, rest := c.word(c.value()), fmt.Sprintf("%s %s, and %s", direction, c.word(d.To.Value), p.driftTo(c, eksami.Alias(d.To.Key)))+d.SkipNote()
	step := markStep(c, p.withVerdicts(c, d.Marks), finding.Finding{
		State: finding.Planned, Reason: d.Reason, From: c.value(), To: d.To.Value,
		Message: fmt.Sprintf("%s names %s. amiferry will move it %s", c.Meta.Name, from, rest),
	}, fmt.Sprintf("%s named %s. amiferry moved it %s", c.Meta.Name, from, rest))
	step.Then = converge.Settle
	if losing := p.Memory.Losing[c.Meta.Name]; losing.Alias == d.To.Value {
		step.Losing = losing.Since
	}
	return step
}

// warnOfPin tells of a pin that should not stay. amiferry never moves one backwards unasked.
// It reports whether the pin is known to be rejected, and not only ahead of its time.
func (p *planner) warnOfPin(c Class) (rejected bool) {
	pin, recommended := c.pin(), p.Recommended[c.Alias().Family()]
	f := finding.Finding{Object: c.Object(), State: finding.Warning, Reason: finding.PinNotRecommended, Message: fmt.Sprintf("%s names %s, ", c.Meta.Name, c.word(c.value()))}
	switch {
	case len(p.pinned(c)) == 0:
		return c.Mirrored != nil // which is said already, and for an alias with its own way out
	case c.Mirrored != nil && p.recalled(c, pin):
		f.Reason, f.Message = finding.ReleaseRecalled, f.Message+"which upstream has taken back."
	case p.recalled(c, pin):
		f.Message += "which AWS recommended and then went back from, as it does in a recall."
	case pin.Newer(recommended.Current()):
		f.Message += fmt.Sprintf("which is ahead of %s, the release that AWS recommends. It may have been recalled.", recommended.Current().Version())
	case p.denies(c, pin):
		f.Reason, f.Message = finding.ImageDenied, f.Message+"which is in deny."
	default:
		return false
	}
	f.Next = cmp.Or(p.goBack(c), p.chooseEarlier(c))
	p.add(f)
	return p.recalled(c, pin) || p.denies(c, pin)
}
