package okd

import (
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// clearMachines deletes the Machines that an earlier image left dead: they still
// count as replicas. Until the set has been seen with its working id (inPlace),
// the deletions are only foretold, and id may not be known yet.
func (p *planner) clearMachines(set MachineSet, id string, inPlace bool) {
	for _, m := range p.machines[set.UID] {
		why := p.whyDead(m, id)
		if why == "" || m.Deleting || set.UID == "" {
			continue
		}
		p.handled[m.Object()] = true
		f := planned(m.Object(), finding.FailedMachineDeleted, why+" amiferry will delete it, so that its set makes another.")
		f.Owner = set.Object()
		switch state, because := p.whyKept(m, id); {
		case because != "" && id == "":
		case because != "":
			f.State, f.Reason, f.Message = state, finding.FailedMachineKept, why+" "+because+" It counts as a replica until it is deleted."
			if f.Next = p.oc("delete", m.resource(), m.Name); m.Launched && state == finding.Attention {
				f.Next = "Check that its instance runs no node with pods that you need, since deleting the Machine terminates it:\n" + f.Next
			}
			p.add(f)
		case !inPlace:
			p.add(f)
		default:
			step := deleteStep(m, f, why+" amiferry deleted it, so that its set makes another.")
			step.Delete.ResourceVersion = new(m.ResourceVersion)
			p.makeRoomForDeletions()
			p.do(step)
		}
	}
}

// makeRoomForDeletions grows the steps once. A large repair has thousands, and growing as they come would hold them twice.
func (p *planner) makeRoomForDeletions() {
	if !p.once("deletions") {
		return
	}
	dead := 0
	for _, m := range p.Machines {
		if m.ImageFault || m.Frozen {
			dead++
		}
	}
	p.plan.Steps = slices.Grow(p.plan.Steps, dead)
}

// whyDead says how an image has left a Machine useless to a set that names id, or is "".
func (p *planner) whyDead(m Machine, id string) string {
	same, imageFailed := id != "" && m.AMI.ID == id, p.Trials[m.AMI.ID].Failed()
	switch {
	case same && imageFailed: // the set's own finding says so
		return ""
	case m.Frozen:
		return m.Name + " was made with no image id, so the admission webhook froze it."
	case m.ImageFault && !m.Failed:
		return fmt.Sprintf("%s cannot launch, and would retry for ever with %s.", m.Name, m.AMI)
	case m.ImageFault, !same && m.Failed && m.InstanceID != "" && !m.registered():
		return fmt.Sprintf("%s failed on %s, and a failed Machine never retries.", m.Name, m.AMI)
	case !same && imageFailed && m.starting():
		return fmt.Sprintf("%s did not become a node, nor has any other Machine on its image, %s.", m.Name, m.AMI)
	}
	return ""
}

func (p *planner) whyKept(m Machine, id string) (finding.State, string) {
	// EC2 may not list an instance for a moment after its launch.
	const visibleWithin = 5 * time.Minute
	instance, listed := p.Instances[m.InstanceID]
	ended := m.Failed && m.InstanceID != "" && (instance.Terminated || !listed && p.Now.Sub(m.LaunchedAt) >= visibleWithin)
	switch {
	case m.Guarded || m.registered():
		return finding.Attention, "The Machine has a node or a lifecycle hook, or is a master."
	case m.Suspended:
		return finding.Attention, "The Machine is paused or migrating, or its Cluster API twin was not seen."
	case m.Failed && m.InstanceID != "" && p.InstancesErr != nil:
		return finding.Waiting, fmt.Sprintf("Whether its instance lives is not known: %v.", p.InstancesErr)
	case m.Launched && !ended:
		return finding.Attention, "amiferry keeps it, since its instance may still be running."
	case m.AMI.ID == id && id != "":
		return finding.Attention, "The set names the same image, so a new Machine might fail too."
	case !p.Settings.DeletesFailedMachines():
		return finding.Warning, "deleteFailedMachines is off."
	case p.Scope.ForEdit:
		return finding.Warning, "The set is repaired, and edit deletes nothing."
	case p.Settings.Mode == config.Propose: // a tracker is no reason: the set is in Git, and its Machines are not
		return finding.Warning, "The set is repaired, and in propose mode amiferry deletes nothing."
	}
	return "", ""
}
