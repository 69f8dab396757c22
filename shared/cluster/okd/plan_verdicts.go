package okd

import (
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// recordVerdicts writes each verdict on one set that names its image, unless
// some set has it. Machines come and go, and the ledger may be lost.
func (p *planner) recordVerdicts() {
	for _, set := range p.Sets {
		id := set.Spec.AMI.ID
		if p.unrecorded(id) && p.Local[id].State == image.Available && p.mayWrite(set) && !p.patched[set.Object()] && p.once("verdict "+id) {
			p.do(markStep(set, withVerdict(set.Marks, id, p.Trials[id]), finding.Finding{Object: set.Object()}, ""))
		}
	}
}

// bindMarks adds the UID to an adoption or a verdict that an earlier release wrote without one,
// and a Cluster API set's own to the marks that came from its twin.
func (p *planner) bindMarks() {
	for _, set := range p.Sets {
		m := set.Marks
		worthIt := m.Adopted != "" || len(m.Joined)+len(m.Failed) > 0 || m.Applied != "" && set.twinned()
		if !set.Bound && worthIt && p.mayWrite(set) && set.Spec.AMI.ID != "" && !p.patched[set.Object()] {
			p.do(markStep(set, m, finding.Finding{Object: set.Object()}, ""))
		}
	}
}

// unrecorded reports whether an image has a verdict that no set holds.
func (p *planner) unrecorded(id string) bool {
	if p.onSets == nil {
		p.onSets = p.recorded(nil)
	}
	t := p.Trials[id]
	return t.Joined && !p.onSets[id].Joined || t.Failed() && p.onSets[id].Failure.Reason == ""
}

func (p *planner) mayWrite(set MachineSet) bool {
	return set.Skip == "" && set.Invalid == "" && p.Scope.MayMark(set.object())
}

// keepOff notes that a set does not get an image because that has failed.
func (p *planner) keepOff(set MachineSet, id string) {
	if p.Trials[id].Failed() {
		p.keptOff[id] = append(p.keptOff[id], set.Name)
	}
}

// warnOfFailedImages says once for each image what keeps sets behind the stream.
func (p *planner) warnOfFailedImages() {
	for _, id := range slices.Sorted(maps.Keys(p.keptOff)) {
		// A rollback has been told as a change. After a canary, this is all that is said.
		state := finding.Warning
		if p.Trials[id].Failure.ByCanary {
			state = finding.Attention
		}
		p.say("image/"+p.Region+"/"+id, state, finding.ImageFailed,
			id+" gave no node, so MachineSets are kept off it. "+p.Trials[id].Failure.Cause, p.Trials[id].Failure.TryAgain(p.keptOff[id]...)+"\nOr give it up everywhere:\n"+rollout.Amiferry("deny", id, "--comment", "gave no node"))
	}
}
