package okd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// lastAttempt looks in the ledger and on every set, since another may hold the records now.
func (p *planner) lastAttempt(id string) rollout.Attempt {
	records := []rollout.Attempt{p.Trials[id].Canary}
	for _, attempts := range p.attempts() {
		records = append(records, attempts[id])
	}
	return rollout.LastAttempt(p.Trials[id].Since, records...)
}

// markedAttempts reads the attempts of the few sets that have any.
func (s Snapshot) markedAttempts() (list []map[string]rollout.Attempt) {
	for _, set := range s.Sets {
		if set.Marks.Canary != "" {
			list = append(list, set.attempts())
		}
	}
	return list
}

// liveCanary is the index in p.Machines of the canary whose verdict on an image would count, or -1.
func (p *planner) liveCanary(id string) int {
	for _, i := range p.canaries() {
		if m := p.Machines[i]; m.AMI.ID == id && !m.Deleting && !m.predates(p.Trials[id].Since) {
			return i
		}
	}
	return -1
}

func (s Snapshot) canaryIndexes() (indexes []int) {
	for i := range s.Machines {
		if s.Machines[i].Canary {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// runCanary takes an image's canary one step further.
func (p *planner) runCanary(id string) {
	t := rollout.CanaryTrial{Ref: "canary/" + id, What: id, Last: p.lastAttempt(id), NodesErr: p.NodesErr, EvidenceErr: p.InstancesErr}
	if adopter := p.wouldAdopt(); adopter != "" {
		p.say(t.Ref, finding.Attention, finding.CanaryBlocked, "No canary is made: the selector of "+adopter+" would match it, and that set would then delete a worker.",
			"Replace that set with one whose selector has a label of its own, or set canary: false.")
		return
	}
	for _, set := range p.needCanary[id] {
		t.Waiting = append(t.Waiting, set.Name)
	}
	live, name := p.liveCanary(id), rollout.CanaryName(t.Last.Ticket(id))
	if t.CreateErr, t.Tried = p.Created[name]; live >= 0 {
		t.Live = p.readCanary(p.Machines[live])
	}

	s := p.in().NextCanary(t)
	p.plan.Findings, p.plan.Canary = append(p.plan.Findings, s.Findings...), p.plan.Canary || s.Busy
	if s.Keep {
		p.handled[p.Machines[live].Object()] = true
	}
	if s.Create != nil {
		p.do(Step{Change: converge.Change{Finding: *s.Create}, Resource: Machines, Name: name, Create: p.canaryMachine(p.template(id, t.Last), id, t.Last)})
	}
	if s.Start {
		s.Note = fmt.Sprintf("A canary will boot %s, from the template of %s.", id, p.template(id, *s.Record).Name)
	}
	if s.Record != nil {
		p.recordAttempt(id, *s.Record, s.Note)
	}
}

func (p *planner) readCanary(m Machine) *rollout.LiveCanary {
	c := &rollout.LiveCanary{Name: m.Name, Created: m.Created, Launched: m.Launched, Final: m.Failed && p.InstancesErr == nil}
	if c.Final || m.Error != "" {
		c.Trouble = p.whatFailed(m)
	}
	return c
}

// recordAttempt stores an image's last attempt. With no message, nothing waits for that.
func (p *planner) recordAttempt(id string, a rollout.Attempt, message string) {
	f := planned("canary/"+id, finding.CanaryStarting, message)
	if message == "" {
		f.Reason = ""
	}
	recordSet, ok := p.recordSet()
	if !ok {
		p.do(Step{Change: converge.Change{Finding: f}, Note: &Note{Image: id, Replaces: p.Trials[id].Canary, Attempt: a}})
		return
	}
	if p.patched[recordSet.Object()] {
		p.plan.Settling = p.plan.Settling || message != "" // the next round does
		return
	}
	attempts := map[string]rollout.Attempt{id: a}
	for other, earlier := range recordSet.attempts() {
		if other != id && (p.needCanary[other] != nil || earlier.Recent(p.Now)) {
			attempts[other] = earlier
		}
	}
	recordSet.Marks.Canary = string(nest(nil, attempts))
	p.do(markStep(recordSet, recordSet.Marks, f, ""))
	p.patched[recordSet.Object()] = true
}

// recordMade reports whether a canary with no verdict is still to be counted, and plans that. If it
// went while its attempt was pending, the attempt would be made again, under the same name.
func (p *planner) recordMade(m Machine) (pending bool) {
	id := m.AMI.ID
	last, t := p.lastAttempt(id), p.Trials[id]
	if !last.Pending || m.Name != rollout.CanaryName(last.Ticket(id)) || t.Joined || t.Failed() || !p.in().Canary || p.in().ForEdit {
		return false
	}
	message := m.Name + " is no longer needed, and will be counted as a try."
	if p.Paused { // which ends a canary at once, whether or not the ledger answers
		message = ""
	}
	p.recordAttempt(id, last.Made(), message)
	return true
}

// template is the set that an attempt's canary is made from. It spares one with
// accelerators, or a large type. Equals take turns, since one zone may lack capacity.
func (p *planner) template(id string, a rollout.Attempt) MachineSet {
	cost := func(set MachineSet) int {
		t := p.Types[set.Spec.InstanceType]
		if t.Accelerated {
			return t.VCPUs + 1<<20 // more than any type without
		}
		return t.VCPUs
	}
	sets := slices.DeleteFunc(slices.Clone(p.needCanary[id]), func(set MachineSet) bool { return set.Authority != machineAPI })
	if len(sets) == 0 {
		sets = slices.Clone(p.canaryMakers(p.needCanary[id][0], id))
	}
	least := cost(slices.MinFunc(sets, func(a, b MachineSet) int { return cmp.Compare(cost(a), cost(b)) }))
	cheapest := slices.DeleteFunc(sets, func(set MachineSet) bool { return cost(set) > least })
	return cheapest[max(a.Number-1, 0)%len(cheapest)]
}
