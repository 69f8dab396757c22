package okd

import (
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// adopt marks a set's present image as a default that amiferry wrote, after
// which the ordinary rules move it.
func (p *planner) adopt(set MachineSet) {
	d := p.command(set)
	if d.Action == rollout.Refuse {
		p.add(d.Finding)
		return
	}
	done := d.Why == rollout.Done
	p.adopting, p.retrying, set.Marks = true, !done, d.Marks
	if id := set.Spec.AMI.ID; id != "" {
		if id != set.Marks.Applied {
			set.Marks.Changed = set.Marks.Changed.Void() // it would pass for amiferry's write of this id
		}
		set.Marks.Applied, set.Marks.Source = id, image.Ref{Region: p.Region, ID: id}.String()
		if current := p.trace(id, p.want(set), rollout.Marks{}); current.isDefault() {
			set.Marks.Source = current.source.String()
		}
	}
	p.reconcile(set)
	// A set with no id takes no patch until it can be given one.
	if !done && !p.patched[set.Object()] && set.Skip == "" && set.Spec.AMI.ID != "" && p.proposes(set, ruling{}) == "" {
		const ahead = " That has amiferry look after its image."
		d.Finding.Message += ahead
		p.do(markStep(set, set.Marks, d.Finding, d.Done+ahead))
	}
}

// command decides on adopt, retry or release, none of which needs the set's offers.
func (p *planner) command(set MachineSet) rollout.Decision {
	g := p.group(set, ruling{want: p.want(set)})
	g.Current.Value, g.Against = set.Spec.AMI.String(), p.toRetry(set)
	return rollout.Decide(p.in(), g)
}

func (p *planner) retry(set MachineSet) {
	if set.Skip != "" {
		p.say(set.Object(), finding.OK, finding.Ignored, set.Skip, "")
		return
	}
	switch d := p.command(set); {
	case d.Action == rollout.Stay, d.Action == rollout.Refuse:
		p.add(d.Finding)
	case d.Action == rollout.Mark && set.Invalid == "" && set.Spec.AMI.ID != "": // the webhook refuses any other
		p.do(markStep(set, d.Marks, d.Finding, d.Done))
	default:
		p.do(Step{Change: converge.Change{Finding: d.Finding, Done: d.Done}, Note: &Note{Retried: p.toRetry(set), At: p.in().RetryTime()}})
	}
}

// toRetry lists the images that a set names or could move to, and against which something counts.
func (p *planner) toRetry(set MachineSet) []string {
	w := p.want(set)
	current := p.identify(set.Spec.AMI.ID, w, set.Marks)
	ids := append(p.imagesOf(w), set.Spec.AMI.ID)
	for _, c := range p.candidates(set, w) {
		if release.Newer(c.Version, current.version) {
			ids = append(ids, c.ID)
		}
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool {
		t := p.Trials[id]
		spent := p.lastAttempt(id).Number > 0 && p.liveCanary(id) < 0 // a canary that is booting goes on
		return t.Joined || !t.Failed() && !spent && len(t.Losses) == 0
	})
}

func (p *planner) unmark(sets []MachineSet) {
	released := map[string]bool{}
	for _, set := range sets {
		v, d := p.judge(set), p.command(set)
		switch {
		case d.Action == rollout.Stay:
			p.add(d.Finding)
			continue
		case v.broken():
			p.say(set.Object(), finding.Attention, finding.ReleaseUnsafe, set.Name+" was not released. "+v.why, "Repair it first:\n"+rollout.Amiferry("apply"))
			continue
		case set.optedOut() && v.want.regional == "" && p.Enrolment.HeldVersion == p.Version.Running:
			p.say(set.Object(), finding.Warning, finding.ReleaseUnsafe,
				"The cluster has not been upgraded since the MCO broke this set. Once released, the MCO will break it again.", "Upgrade the cluster first.")
		}
		released[set.Name] = true
		p.do(unmarkStep(set, d))
	}
	// The control plane's marks and the opt-out go with the last set's.
	if slices.ContainsFunc(p.Sets, func(set MachineSet) bool { return set.optedOut() && !released[set.Name] }) {
		return
	}
	if cp := p.ControlPlane; cp != nil && len(sets) == len(p.Sets) && cp.Marked {
		p.do(unmarkStep(*cp, p.command(*cp)))
	}
	if e := p.Enrolment; unlessAbsent(e.Err) != nil {
		p.add(finding.FromError(enrolmentObject, e.Err))
	} else if e.Previous != "" && len(sets) > 0 {
		f := planned(enrolmentObject, finding.Released, "amiferry's opt-out will be removed.")
		if slices.ContainsFunc(p.Sets, MachineSet.optedOut) {
			p.add(f) // in the next round, since a set whose patch fails still needs it
		} else {
			p.do(p.enrolmentStep(e.restored(), "", "", f, "amiferry's opt-out was removed."))
		}
	}
}

func unmarkStep(set MachineSet, d rollout.Decision) Step {
	step := markStep(set, d.Marks, d.Finding, d.Done)
	step.Patch.Metadata.Labels = rollout.Patch{LabelHeld: ""}
	return step
}
