package okd

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// checkNodes says what has come of the image of a set that can launch. first is the index
// of the set's first finding. Its "ok" gets the evidence added, or is replaced if nodes fail.
func (p *planner) checkNodes(set MachineSet, v ruling, first int, whyNotRolledBack string) {
	id, t := set.Spec.AMI.ID, p.Trials[set.Spec.AMI.ID]
	isOK := func(f finding.Finding) bool { return f.Object == set.Object() && f.State == finding.OK }
	trouble := finding.Finding{Object: set.Object()}
	shortage, short := t.Short[set.UID]
	m, blocked := p.blocked(set, p.plan.Findings[first:])
	if blocked && !t.Failed() {
		trouble.Related = m.related()
	}
	switch {
	case t.Failed():
		p.plan.Broken[set.Object()] = true
		trouble.State, trouble.Reason, trouble.Next = finding.Attention, t.Failure.Reason, p.afterFailure(set, v, t.Failure)
		trouble.Message = strings.TrimSpace(fmt.Sprintf("%s has given no node. %s %s", id, t.Failure.Cause, whyNotRolledBack))
		defer p.proposeWayBack(set, v)
	case blocked && m.Node == nodeLost && !m.Failed:
		trouble.State, trouble.Reason, trouble.Next = finding.Warning, finding.LaunchBlocked, finding.Command("oc", "describe", "node/"+m.NodeName)
		trouble.Message = fmt.Sprintf("The node of %s has not been Ready since %s.", m.Name, m.LostAt.UTC().Format(time.RFC3339))
	case blocked && m.starting():
		trouble.State, trouble.Reason, trouble.Next = finding.Warning, finding.LaunchBlocked, checkConsole
		trouble.Message = fmt.Sprintf("%s launched over %.0f minutes ago, and has not become a Ready node.", m.Name, rollout.JoinTime.Minutes())
	case blocked:
		trouble.State, trouble.Reason, trouble.Message, trouble.Next = finding.Warning, finding.LaunchBlocked, p.whatFailed(m), "Remove the cause."
		if m.Failed {
			trouble.Next += " A Failed Machine never retries, so then delete it:\n" + p.oc("delete", m.resource(), m.Name)
		}
	case t.Losses[set.UID].overdue(p.Now):
		trouble.State, trouble.Reason, trouble.Next = finding.Warning, finding.LaunchBlocked, "When the next Machine launches, check its instance's console and pending CSRs."
		trouble.Message = fmt.Sprintf("%s gets no node from %s. %s", set.Name, id, t.Losses[set.UID])
	case short && p.Now.Sub(shortage.Since) >= rollout.JoinTime && !slices.ContainsFunc(p.machines[set.UID], func(m Machine) bool { return p.explains(m) }):
		trouble.State, trouble.Reason, trouble.Next = finding.Warning, finding.LaunchBlocked, "Its Machines may be replaced as soon as they fail. Look for the cause in its events:\n"+finding.Command("oc", "get", "events", "-n", set.resource().Namespace)
		trouble.Message = fmt.Sprintf("%s has had too few Ready nodes, and no new one, since %s.", set.Name, shortage.Since.Format(time.RFC3339))
	case p.ClusterAPI.Err != nil && slices.ContainsFunc(p.machines[set.UID], func(m Machine) bool { return m.Authority != machineAPI }):
		// Only the mirrors of its Machines were read. warnOfUnreadSets speaks for it.
		p.plan.Findings = append(p.plan.Findings[:first], slices.DeleteFunc(p.plan.Findings[first:], isOK)...)
		return
	default:
		if i := slices.IndexFunc(p.plan.Findings[first:], isOK); i >= 0 {
			f := &p.plan.Findings[first+i]
			if v.action == advance {
				f.Message += " The set stays on " + id + "."
			}
			f.Message += " " + p.evidence(set, t)
			if t.Joined && (f.Reason == finding.ImageInOrder || set.Marks.Applied == id && v.action == leave) {
				f.Reason = finding.NodeJoined
			}
		}
		return
	}
	p.plan.Findings = append(p.plan.Findings[:first], slices.DeleteFunc(p.plan.Findings[first:], isOK)...)
	p.add(trouble)
}

const checkConsole = "Check the instance's console and pending CSRs."

// explains reports whether a Machine accounts for its set's lack of nodes: it has a finding
// of its own, or it waited for capacity and has only just launched.
func (p *planner) explains(m Machine) bool {
	return p.handled[m.Object()] || m.starting() && m.LaunchedAt.Sub(m.Created) >= rollout.LaunchTime
}

// warnOfUnreadNodes says once why no image gets a verdict from its nodes.
func (p *planner) warnOfUnreadNodes() {
	if p.NodesErr == nil {
		return
	}
	f := finding.FromError("nodes", p.NodesErr)
	if f.Reason == finding.ClusterForbidden {
		f.Reason, f.State = finding.NodesUnreadable, finding.Warning
	}
	f.Message = "Whether a node is Ready cannot be told: " + f.Message
	p.add(f)
}

// evidence says what an ok rests on.
func (p *planner) evidence(set MachineSet, t Trial) string {
	if t.Joined {
		return "A node has booted it."
	}
	if slices.ContainsFunc(p.machinesOn(set), Machine.pastStart) {
		return "A node has registered from it, and has not been seen Ready."
	}
	young := slices.DeleteFunc(p.machinesOn(set), func(m Machine) bool { return m.Failed })
	if len(young) == 0 {
		return "No node has booted it yet."
	}
	first := slices.MinFunc(young, func(a, b Machine) int { return a.Created.Compare(b.Created) })
	return fmt.Sprintf("No node has booted it yet. Machines starting: %d, since %s.", len(young), first.Created.UTC().Format(time.RFC3339))
}

// machinesOn lists a set's Machines that have its present image.
func (p *planner) machinesOn(set MachineSet) []Machine {
	return slices.DeleteFunc(slices.Clone(p.machines[set.UID]), func(m Machine) bool { return m.AMI.ID != set.Spec.AMI.ID || m.Deleting })
}

// blocked finds a set's newest Machine that is not becoming a node. A later node makes
// up for it only if the set is not short. It passes over those that said tells of.
func (p *planner) blocked(set MachineSet, said []finding.Finding) (newest Machine, found bool) {
	var lastNode time.Time
	for _, m := range p.machines[set.UID] {
		if m.working() && m.Created.After(lastNode) {
			lastNode = m.Created
		}
	}
	short := p.short(set)
	for _, m := range p.machines[set.UID] {
		stuck := m.Failed || m.Error != "" && !m.Launched || m.starting() && p.Now.Sub(m.LaunchedAt) >= rollout.JoinTime ||
			m.Node == nodeLost && p.Now.Sub(m.LostAt) >= rollout.JoinTime
		madeUpFor := !short && (m.registered() || m.Created.Before(lastNode))
		if stuck && !madeUpFor && !m.Deleting && (!found || m.Created.After(newest.Created)) && !p.toldOf(m, said) {
			newest, found = m, true
		}
	}
	return newest, found
}

// toldOf reports whether a Machine has a finding of its own. In report mode a planned
// deletion is not notified, so there the dead Machine is reported on its set.
func (p *planner) toldOf(m Machine, said []finding.Finding) bool {
	kept := func(f finding.Finding) bool { return f.Object == m.Object() && f.Reason == finding.FailedMachineKept }
	return p.handled[m.Object()] && (!p.Scope.ReportsOnly() || slices.ContainsFunc(said, kept))
}

// short reports whether a set has fewer Ready nodes than replicas.
func (p *planner) short(set MachineSet) bool {
	working := 0
	for _, m := range p.machines[set.UID] {
		if m.working() {
			working++
		}
	}
	return working < set.Replicas
}

func (p *planner) afterFailure(set MachineSet, v ruling, failure rollout.Failure) string {
	advice := "If the cause is the image's key, let the machine API's role use that key."
	if failure.Reason == finding.NodeNotJoined {
		advice = checkConsole
	}
	advice += " Then delete the set's Machines that have no node: one that joins clears the image."
	return advice + " Or give the set another image:\n" + p.wayOff(set, v)
}

// nodes says whether a set is still to get nodes. One that is short gets no credit for having some
// on its image: a repair often returns it to the image that its older nodes run.
func (p *planner) nodes(set MachineSet) cluster.Nodes {
	changed, _ := set.Marks.Changed.Write("", "")
	own, trial, working, lost := p.machinesOn(set), p.Trials[set.Spec.AMI.ID], 0, 0
	// No change of the image was meant to bring these back.
	wasLost := func(m Machine) bool { return m.Node == nodeLost || m.Node == nodeGone && m.predates(changed.At) }
	for _, m := range p.machines[set.UID] {
		switch {
		case m.Deleting:
		case m.mayBeReady():
			working++
		case wasLost(m):
			lost++
		}
	}
	unread := func(m Machine) bool { return m.Node == nodeUnread && (!trial.Joined || !m.predates(changed.At)) }
	failed := func(m Machine) bool { return m.Failed && !wasLost(m) }
	coming := func(m Machine) bool { return !m.Failed && !m.pastStart() && !wasLost(m) }
	switch {
	case slices.ContainsFunc(own, unread):
		if p.nodesForbidden() {
			return cluster.NodesUnread
		}
	case working >= set.Replicas, working+lost >= set.Replicas && slices.ContainsFunc(own, Machine.mayBeReady):
		return 0
	case trial.Failed(), slices.ContainsFunc(own, failed) && !slices.ContainsFunc(own, coming):
		return cluster.NodesFailed
	}
	return cluster.NodesExpected
}

// idle reports whether a set is not about to show whether its image gives a node.
func (p *planner) idle(set MachineSet) bool {
	own := p.machinesOn(set)
	if slices.ContainsFunc(own, func(m Machine) bool { return m.Node == nodeUnread }) {
		return p.Trials[set.Spec.AMI.ID].Joined
	}
	return slices.ContainsFunc(own, Machine.mayBeReady) || p.nodes(set) == 0
}

// rolledBack reports whether a set is where an automatic rollback put it, and nobody has given up the image that failed.
func (p *planner) rolledBack(set MachineSet) bool {
	failed := set.previous().ID
	return set.pinnedUnasked() && p.Trials[failed].Failed() && !slices.Contains(p.Settings.Deny, failed)
}
