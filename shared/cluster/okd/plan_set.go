package okd

import (
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/compat"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

func (p *planner) reconcile(set MachineSet) {
	if p.unread(set) { // warnOfUnreadSets speaks for it
		return
	} else if set.Suspended {
		p.watchSuspended(set)
		return
	}
	v := p.judge(set)
	if v.broken() {
		p.plan.Broken[set.Object()] = true
		p.plan.Repairs = append(p.plan.Repairs, set.Object())
	}
	if step, lost := p.lostCopy(set); lost {
		p.do(step)
		return
	}
	if v.action == skip {
		p.say(set.Object(), finding.OK, v.reason, v.why, "")
		return
	}
	p.claim(v.current.ID)
	g, s := p.group(set, v), p.supply(set, v)
	g.Offers = slices.Values(s.offers)
	in := p.in().Sweep()
	in.Canary = in.Canary && p.hasCanaryMaker(set, s.offers)
	d := rollout.Decide(in, g)
	if d.Reason == finding.RolledBack {
		p.undo(set, v, d)
		return
	}
	if p.Scope.ReportsOnly() {
		p.stages.Decided(rollout.Decision{Held: d.Held})
	} else {
		p.stages.Decided(d)
	}
	first := len(p.plan.Findings)
	switch {
	case v.err != nil:
		f := finding.FromError(set.Object(), v.err)
		f.Message = v.why + " " + f.Message
		p.add(f)
	case v.action == help:
		p.say(set.Object(), finding.Attention, v.reason, v.why, p.adviceFor(set, v))
	case g.Need == rollout.Keep:
		p.stay(set, v)
	default:
		p.move(set, v, s, d)
	}
	if !v.broken() && !set.ControlPlane {
		p.checkNodes(set, v, first, g.WhyNoUndo(d.NoUndo, "set"))
	}
}

func (p *planner) adviceFor(set MachineSet, v ruling) string {
	byHand := p.oc("edit", set.resource(), set.Name)
	if (v.reason == finding.NoWantedSource || v.reason == finding.MachineSetInvalid) && set.Spec.AMI.ID == "" && set.resource() == MachineSets {
		return "Give it an image id. The admission webhook refuses any other edit until it has one:\n" + byHand
	}
	if v.reason == finding.MachineSetInvalid || v.reason == finding.NoWantedSource || set.ControlPlane {
		return "Correct it, or annotate it with " + rollout.AnnotationIgnore + "=true:\n" + byHand
	}
	return "Give it a working id, or let amiferry choose one:\n" + rollout.Amiferry("adopt", set.Name)
}

// stay reports on a set whose image launches and is not about to change.
func (p *planner) stay(set MachineSet, v ruling) {
	issues := compat.Check(v.current.Image, set.Spec.Launch(), p.Types)
	if len(issues) > 0 {
		p.add(p.misfitFinding(set, v.current, issues))
	}
	if issues.Fails() {
		p.plan.Broken[set.Object()] = true
		return
	}
	p.checkSource(v)
	switch {
	case v.current.denied:
		state := finding.Warning
		if p.Scope.ForEdit { // which was asked to leave the files right
			state = finding.Attention
		}
		p.say(set.Object(), state, finding.ImageDenied, fmt.Sprintf("%s boots %s, which is denied.", set.Name, v.current.ID), p.wayOff(set, v))
	case v.reason == finding.BootImageBehind:
		p.say(set.Object(), finding.Warning, v.reason, v.why, "To have amiferry keep it on the release of the cluster's OKD version:\n"+rollout.Amiferry("adopt", set.Name))
	case len(issues) == 0 && v.why != "":
		p.say(set.Object(), finding.OK, v.reason, v.why, "")
	}
	if v.reason == finding.RolledBack {
		p.keepOff(set, set.previous().ID)
	}
	p.clearMachines(set, v.current.ID, true)
}

// misfit is what keeps an image from a set. A zone without the instance type
// does not: no other image would do better.
func (p *planner) misfit(set MachineSet, l lineage) compat.Issues {
	return compat.Check(l.Image, set.Spec.Launch(), p.Types).Without(finding.ZoneNotOffered)
}

func (p *planner) misfitFinding(set MachineSet, l lineage, issues compat.Issues) finding.Finding {
	f := issues.Finding(set.Object())
	if f.Next = p.oc("edit", set.resource(), set.Name); set.Template != "" {
		f.Related.Template = set.Template
		f.Next = "Correct a copy of the template " + set.Template + ", and name the copy in the set:\n" + f.Next
	}
	if launch := set.Spec.Launch(); issues.Fails() {
		p.plan.Misfits = append(p.plan.Misfits, bootcheck.Subject{
			Object: f.Object, Region: p.Region, Image: bootcheck.Source{ID: l.ID}, Steps: f.Next,
			Types: []bootcheck.Choice{{Name: launch.InstanceType}}, Zones: launch.Zones, RootGiB: launch.RootGiB, VolumeGiB: launch.VolumeGiB,
		})
	}
	return f
}
