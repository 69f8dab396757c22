package okd

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	maxCanaries = 3
	// canaryPause is the time between two attempts, and launchTime how long one may wait for capacity.
	canaryPause = 30 * time.Minute
	launchTime  = 10 * time.Minute
	// longestLife is under the hour after which the cluster alerts on a Machine with no node.
	longestLife = launchTime + 2*joinTime
	// deleteTime is ample for an instance to end.
	deleteTime = 30 * time.Minute
	// createTime is ample for a run to get from recording an attempt to making its Machine.
	createTime = time.Minute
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
func (p *planner) needsCanaries() bool { return p.Settings.BootsCanary() && p.Settings.Mode.Writes() }

// noteGated is told of each set that a gate keeps from an image, and decides whether that calls for a canary.
func (p *planner) noteGated(set MachineSet, id string, hold rollout.Hold) {
	p.gated[id] = true
	// A ledger that is lost or down closes an earlier gate for a while, which must not cost a canary that is booting.
	booting := !hold.Rejected && p.liveCanary(id) >= 0 && !p.Trials[id].Joined && (p.needsCanaries() || p.Scope.ForEdit)
	if hold.Stage == rollout.Canary || booting {
		p.needCanary[id] = append(p.needCanary[id], set)
	}
}

// proveForLater boots the wanted release even if the sets have it already, where
// they are idle and a later cluster waits for a node.
func (p *planner) proveForLater() {
	if !p.Gates.Followed || !p.needsCanaries() || p.Scope.ForEdit || p.LedgerErr != nil || p.Scope.DenyInDoubt {
		return
	}
	for _, set := range p.Sets {
		id, v := set.Spec.AMI.ID, p.judge(set)
		l, t := v.current, p.Trials[id]
		idle := p.nodes(set) == 0
		if v.action != skip && !v.broken() && idle && l.isDefault() && l.version == v.want.source.Release && !l.denied && !t.Joined && !t.Failed() && !p.misfit(set, l).Fails() &&
			(p.liveCanary(id) >= 0 || p.Scope.MayTry(p.offer(set, id, l))) {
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
		// The verdict is recorded first: it would be lost with the Machine. But a
		// set that takes no patch must not keep the canary running.
		if p.recordVerdict(m.AMI.ID) && !m.Deleting && p.Now.Sub(m.Created) <= longestLife {
			p.plan.Canary = true
		} else {
			p.deleteCanary(m)
		}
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
		return !p.TrialsStored && p.Scope.Writes()
	}
	if !p.patched[recordSet.Object()] && p.once("verdict "+id) {
		p.do(markStep(recordSet, withVerdict(recordSet.Marks, id, p.Trials[id]), planned(recordSet.Object(), finding.CanaryDeleted, "The verdict of the canary of "+id+" will be recorded here."), ""))
	}
	return true
}

// clearCanaries is for a run that needs none.
func (p *planner) clearCanaries() {
	for _, m := range p.Machines {
		if m.Canary {
			p.deleteCanary(m)
		}
	}
}

func (p *planner) deleteCanary(m Machine) {
	if p.Scope.ForEdit {
		return // the run that made it deletes it
	}
	if m.Deleting {
		if p.Now.Sub(m.Deleted) > deleteTime {
			p.say(m.Object(), finding.Attention, finding.CanaryDeleted, fmt.Sprintf("This canary was deleted at %s, and is still there. Its instance may be running.", m.Deleted.UTC().Format(time.RFC3339)),
				"Find the hook or the error that holds it:\n"+oc("describe", m.Object()))
		}
		return
	}
	if !p.Scope.Writes() {
		p.say(m.Object(), finding.Attention, finding.CanaryDeleted, fmt.Sprintf("This canary still runs, and in %s mode amiferry deletes nothing.", p.Settings.Mode),
			oc("delete", m.Object()))
		return
	}
	p.do(deleteStep(m, planned(m.Object(), finding.CanaryDeleted, "This canary is no longer needed, and will be deleted."), ""))
}
