package okd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster"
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
)

// keeper is the set that holds the cluster's records of canaries.
func (p *planner) keeper() (MachineSet, bool) {
	writable := slices.DeleteFunc(slices.Clone(p.Sets), func(set MachineSet) bool { return !p.mayWrite(set) || set.Spec.AMI.ID == "" })
	if len(writable) == 0 || p.Paused {
		return MachineSet{}, false
	}
	return writable[0], true
}

func (p *planner) makesCanaries() bool {
	return p.Settings.Canary && slices.ContainsFunc(p.Sets, p.mayWrite)
}

// awaitsCanary reports whether a canary must boot an image before a set advances to it.
func (p *planner) awaitsCanary(id string) bool { return p.makesCanaries() && !p.Trials[id].Joined }

// noteGated is told of each set that a gate keeps from an image, and decides whether that calls for a canary.
func (p *planner) noteGated(set MachineSet, id string, hold cluster.Hold) {
	p.gated[id] = true
	// A lost ledger closes `after` again for a while, which must not cost a canary that is booting.
	booting := hold.Stage == cluster.After && hold.Finding.Reason != finding.FailedEarlier && p.awaitsCanary(id) && p.liveCanary(id) >= 0
	if hold.Stage == cluster.Canary || booting {
		p.needCanary[id] = append(p.needCanary[id], set)
	}
}

// proveForLater boots the wanted release even if the sets have it already, where
// they are idle and a later cluster waits for a node.
func (p *planner) proveForLater() {
	if !p.Gates.Followed || !p.makesCanaries() {
		return
	}
	for _, set := range p.Sets {
		id, v := set.Spec.AMI.ID, p.judge(set)
		l, t := v.current, p.Trials[id]
		idle := p.nodes(set) == 0
		if v.action != skip && !v.broken() && idle && l.isDefault() && l.version == v.want.source.Release && !l.denied && !t.Joined && !t.failed() && !p.misfit(set, l).Fails() {
			p.needCanary[id] = append(p.needCanary[id], set)
			p.noteStage(l, cluster.Progress{Stage: cluster.Canary})
		}
	}
}

// runCanaries takes each image's canary one step further. Only a run that has
// seen every set can tell that a canary is not needed.
func (p *planner) runCanaries(sawAll bool) {
	for _, id := range slices.Sorted(maps.Keys(p.needCanary)) {
		if !p.Trials[id].failed() {
			p.runCanary(id)
		}
	}
	for _, m := range p.Machines {
		t := p.Trials[m.AMI.ID]
		if !m.Canary || p.handled[m.Object()] || !sawAll && !t.Joined && !t.failed() && p.needCanary[m.AMI.ID] == nil {
			continue
		}
		// The verdict goes on a set first: it would be lost with the Machine. But a
		// set that takes no patch must not keep the canary running.
		if p.recordOnKeeper(m.AMI.ID) && !m.Deleting && p.Now.Sub(m.Created) <= longestLife {
			p.plan.Canary = true
		} else {
			p.deleteCanary(m)
		}
	}
	// A canary that went in a pause has left its verdict in the ledger alone.
	for _, set := range p.Sets {
		for _, id := range slices.Sorted(maps.Keys(set.Marks.attempts())) {
			if p.gated[id] || p.keptOff[id] != nil {
				p.recordOnKeeper(id)
			}
		}
	}
}

// recordOnKeeper reports whether an image's verdict is still to be written on a set, and plans that if it can.
func (p *planner) recordOnKeeper(id string) (pending bool) {
	keeper, ok := p.keeper()
	if !ok || !p.unrecorded(id) {
		return false
	}
	if !p.patched[keeper.Object()] && p.once("verdict "+id) {
		p.do(markStep(keeper, keeper.Marks.with(id, p.Trials[id]), planned(keeper.Object(), finding.CanaryDeleted, "The verdict of the canary of "+id+" will be recorded here."), ""))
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
	if m.Deleting {
		if p.Now.Sub(m.Deleted) > deleteTime {
			p.say(m.Object(), finding.Attention, finding.CanaryDeleted, fmt.Sprintf("This canary was deleted at %s, and is still there. Its instance may be running.", m.Deleted.UTC().Format(time.RFC3339)),
				"Find the hook or the error that holds it:\n"+oc("describe", m.Object()))
		}
		return
	}
	if !p.Settings.Mode.Writes() {
		p.say(m.Object(), finding.Attention, finding.CanaryDeleted, fmt.Sprintf("This canary still runs, and in %s mode amiferry deletes nothing.", p.Settings.Mode),
			oc("delete", m.Object()))
		return
	}
	p.do(Step{
		Finding:  planned(m.Object(), finding.CanaryDeleted, "This canary is no longer needed, and will be deleted."),
		Resource: Machines, Name: m.Name, Delete: &metav1.Preconditions{UID: new(types.UID(m.UID))},
	})
}

// lastAttempt looks on every set, since the keeper may have changed.
func (p *planner) lastAttempt(id string) (last attempt) {
	for _, set := range p.Sets {
		if a := set.Marks.attempts()[id]; a.At.After(last.At) && !a.At.Before(p.Trials[id].Since) {
			last = a
		}
	}
	return last
}

// liveCanary is the index in p.Machines of the canary whose verdict on an image would count, or -1.
func (p *planner) liveCanary(id string) int {
	since := p.Trials[id].Since.Truncate(time.Second)
	return slices.IndexFunc(p.Machines, func(m Machine) bool { return m.Canary && m.AMI.ID == id && !m.Deleting && !m.Created.Before(since) })
}

func (p *planner) runCanary(id string) {
	object, last := "canary/"+id, p.lastAttempt(id)
	var names []string
	for _, set := range p.needCanary[id] {
		names = append(names, set.Name)
	}
	live, name := p.liveCanary(id), canaryName(last.ticket(id))
	switch adopter := p.wouldAdopt(); {
	case adopter != "":
		p.say(object, finding.Attention, finding.CanaryBlocked, "No canary is made: the selector of "+adopter+" would match it, and that set would then delete a worker.",
			"Replace that set with one whose selector has a label of its own, or set canary: false.")
	case live >= 0:
		p.watchCanary(p.Machines[live], last)
	case p.Reserved[name]:
		p.plan.Canary = true
		p.do(Step{
			Finding:  planned(object, finding.CanaryStarting, "A canary will boot "+id+"."),
			Resource: Machines, Name: name, Create: p.canaryMachine(p.template(id, last), id, last),
		})
	case p.Forbidden[name] != "":
		p.recordAttempt(id, attempt{Number: last.Number - 1, At: p.Now, Blocked: fmt.Sprintf("%.600s", p.Forbidden[name]), Forbidden: true}, p.Forbidden[name])
	case last.Forbidden && p.Now.Sub(last.At) < canaryPause:
		p.say(object, finding.Attention, finding.ClusterForbidden, fmt.Sprintf("No canary could be made: %s. The next try is at %s.", last.Blocked, last.At.Add(canaryPause).UTC().Format(time.RFC3339)),
			"Grant a canary's rights with: "+amiferry("connect"))
	case last.Number >= maxCanaries:
		p.say(object, finding.Attention, finding.CanaryBlocked, fmt.Sprintf("%d canaries gave no verdict. %s", last.Number, last.why()), tryAgain(names...))
	case last.Number > 0 && p.Now.Sub(last.At) < canaryPause:
		p.say(object, finding.Waiting, finding.CanaryBlocked, fmt.Sprintf("%s The next is made at %s.", last.why(), last.At.Add(canaryPause).UTC().Format(time.RFC3339)), "")
	default:
		next := attempt{Number: last.Number + 1, At: p.Now}
		p.plan.Canary = true
		p.recordAttempt(id, next, fmt.Sprintf("A canary will boot %s, from the template of %s.", id, p.template(id, next).Name))
	}
}

func (a attempt) why() string {
	return cmp.Or(a.Blocked, "The last canary was not made, or was removed.")
}

// watchCanary keeps a canary that may yet give a verdict.
func (p *planner) watchCanary(m Machine, last attempt) {
	id, age := m.AMI.ID, p.Now.Sub(m.Created)
	var blocked string
	switch {
	case m.Failed && p.InstancesErr == nil, m.Error != "" && !m.Launched && age >= launchTime:
		blocked = p.whatFailed(m)
	case !m.Launched && age >= joinTime:
		blocked = m.Name + " was never launched."
	case age > launchTime+joinTime+event.SweepInterval:
		blocked = fmt.Sprintf("What came of %s could not be read: %v.", m.Name, cmp.Or(m.NodeErr, p.InstancesErr))
	}
	if blocked != "" && (last.Blocked != "" || age > longestLife) {
		p.say("canary/"+id, finding.Waiting, finding.CanaryBlocked, blocked, "")
		return // it is deleted with the others that are not needed
	}
	p.handled[m.Object()], p.plan.Canary = true, true
	switch {
	case blocked != "":
		p.recordAttempt(id, attempt{Number: max(last.Number, 1), At: p.Now, Blocked: fmt.Sprintf("%.600s", blocked)}, blocked+" That canary will be deleted.")
	case m.NodeErr != nil:
		p.add(finding.FromError("canary/"+id, m.NodeErr))
	default:
		p.say("canary/"+id, finding.Waiting, finding.CanaryStarting, fmt.Sprintf("%s has been booting since %s.", m.Name, m.Created.UTC().Format(time.RFC3339)),
			"Nothing, if the stack is deployed. Otherwise run this until the canary is gone:\n"+amiferry("apply"))
	}
}

func (p *planner) recordAttempt(id string, a attempt, message string) {
	keeper, ok := p.keeper()
	if !ok || p.patched[keeper.Object()] {
		return // the next round does
	}
	attempts := map[string]attempt{id: a}
	for other, earlier := range keeper.Marks.attempts() {
		if other != id && (p.needCanary[other] != nil || p.Now.Sub(earlier.At) < maxCanaries*canaryPause) {
			attempts[other] = earlier
		}
	}
	keeper.Marks.Canary = string(nest(nil, attempts))
	step := markStep(keeper, keeper.Marks, planned("canary/"+id, finding.CanaryStarting, message), "")
	if a.Blocked == "" {
		step.Reserves = canaryName(a.ticket(id))
	}
	p.do(step)
	p.patched[keeper.Object()] = true
}

// template is the set that an attempt's canary is made from. It spares one with
// accelerators, or a large type. Equals take turns, since one zone may lack capacity.
func (p *planner) template(id string, a attempt) MachineSet {
	cost := func(set MachineSet) int {
		t := p.Types[set.Spec.InstanceType]
		if t.Accelerated {
			return t.VCPUs + 1<<20 // more than any type without
		}
		return t.VCPUs
	}
	least := cost(slices.MinFunc(p.needCanary[id], func(a, b MachineSet) int { return cmp.Compare(cost(a), cost(b)) }))
	cheapest := slices.DeleteFunc(slices.Clone(p.needCanary[id]), func(set MachineSet) bool { return cost(set) > least })
	return cheapest[max(a.Number-1, 0)%len(cheapest)]
}
