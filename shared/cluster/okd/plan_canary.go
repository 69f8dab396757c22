package okd

import (
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// recordSet is the set that holds the cluster's records of canaries. If Git owns every set, the ledger does.
func (p *planner) recordSet() (MachineSet, bool) {
	writable := slices.DeleteFunc(slices.Clone(p.Sets), func(set MachineSet) bool { return !p.mayWrite(set) || set.Spec.AMI.ID == "" })
	if len(writable) == 0 || p.Paused {
		return MachineSet{}, false
	}
	return writable[0], true
}

// needsCanaries reports whether advances wait for a canary, be it this run's or another's.
func (p *planner) needsCanaries() bool { return rollout.AwaitsCanary(p.Settings) }

// noteGated is told of each set that a gate keeps from an image.
func (p *planner) noteGated(set MachineSet, o rollout.Offer) {
	p.gated[o.Value] = true
	if p.in().CanaryDue(o) && len(p.canaryMakers(set, o.Value)) > 0 {
		p.needCanary[o.Value] = append(p.needCanary[o.Value], set)
	}
}

// proveForLater boots the wanted release even if the sets have it already, where
// they are idle and a later cluster waits for a node.
func (p *planner) proveForLater() {
	if !p.Gates.Followed || !p.needsCanaries() {
		return
	}
	for _, set := range p.Sets {
		id, v := set.Spec.AMI.ID, p.judge(set)
		l := v.current
		idle := v.action != skip && !v.broken() && p.idle(set)
		wanted := l.isDefault() && l.version == v.want.source.Release && !l.denied && !p.Trials[id].Failed()
		if idle && wanted && p.in().ProofDue(p.offer(set, id, l), p.Gates.Followed) && !p.misfit(set, l).Fails() && len(p.canaryMakers(set, id)) > 0 {
			p.needCanary[id] = append(p.needCanary[id], set)
			p.stages.At(rollout.Canary, coreOS(l.version, l.Arch))
		}
	}
}

// runCanaries takes each image's canary one step further. Only a run that has
// seen every set can tell that a canary is not needed.
func (p *planner) runCanaries(sawAll bool) {
	for _, id := range slices.Sorted(maps.Keys(p.needCanary)) {
		if !p.Trials[id].Failed() {
			p.runCanary(id)
		}
	}
	for _, m := range p.Machines {
		t := p.Trials[m.AMI.ID]
		if !m.Canary || p.handled[m.Object()] || !sawAll && !t.Joined && !t.Failed() && p.needCanary[m.AMI.ID] == nil {
			continue
		}
		p.retire(m, p.recordVerdict(m.AMI.ID) || p.recordMade(m))
	}
	// A canary that went in a pause has left its verdict in the ledger alone.
	for _, set := range p.Sets {
		for _, id := range slices.Sorted(maps.Keys(set.attempts())) {
			if p.gated[id] || p.keptOff[id] != nil {
				p.recordVerdict(id)
			}
		}
	}
}

// recordVerdict reports whether an image's verdict is still to be stored, and plans that if it can.
func (p *planner) recordVerdict(id string) (pending bool) {
	recordSet, ok := p.recordSet()
	switch {
	case !p.unrecorded(id):
		return false
	case !ok:
		return !p.TrialsStored && p.in().TendsCanaries()
	}
	if !p.patched[recordSet.Object()] && p.once("verdict "+id) {
		p.do(markStep(recordSet, withVerdict(recordSet.Marks, id, p.Trials[id]), planned(recordSet.Object(), finding.CanaryDeleted, "The verdict of the canary of "+id+" will be recorded here."), ""))
	}
	return true
}

// clearCanaries is for a run that needs none.
func (p *planner) clearCanaries() {
	for _, m := range p.Machines {
		if !m.Canary {
			continue
		}
		if p.retire(m, false); p.Paused {
			p.recordMade(m)
		}
	}
}

func (p *planner) retire(m Machine, unrecorded bool) {
	switch remove, wait, f := p.in().Retire(rollout.SpentCanary{
		Ref: m.Object(), Describe: p.oc("describe", Machines, m.Name), Delete: p.oc("delete", Machines, m.Name), Created: m.Created, Deleted: m.Deleted, Unrecorded: unrecorded,
	}); {
	case wait:
		p.plan.Canary = true
	case remove:
		p.do(deleteStep(m, f, ""))
	case f.Reason != "":
		p.add(f)
	}
}
