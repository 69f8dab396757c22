package okd

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/amiferry/amiferry/shared/finding"
)

// clearFailedMachines deletes the Machines that died of an earlier image: they
// never retry, and still count as replicas. Until the set has been seen with its
// working id (inPlace), the deletions are only foretold.
func (p *planner) clearFailedMachines(set MachineSet, id string, inPlace bool) {
	for _, m := range p.machines[set.UID] {
		if !m.ImageFault || m.Deleting || set.UID == "" {
			continue
		}
		why := fmt.Sprintf("It failed on %s and never retries.", m.AMI)
		keep := func(state finding.State, because string) {
			p.say(m.Object(), state, finding.FailedMachineKept, why+" "+because, finding.Command("oc", "delete", m.Object(), "-n", Namespace))
		}
		f := planned(m.Object(), finding.FailedMachineDeleted, why+" It will be deleted, so that its set makes another.")
		switch {
		case m.Launched || m.Guarded:
			keep(finding.Attention, "It has an instance or a lifecycle hook, or is a master.")
		case m.AMI.ID == id:
			keep(finding.Attention, "Its set names the same image, so a new Machine might fail too.")
		case !p.Settings.DeletesFailedMachines():
			keep(finding.Warning, "deleteFailedMachines is off.")
		case p.proposes(set) != "":
			keep(finding.Warning, "Its set is repaired, and amiferry only proposes changes to it.")
		case !inPlace:
			p.add(f)
		default:
			p.plan.Steps = append(p.plan.Steps, Step{
				Finding: f, Done: why + " It was deleted, so that its set makes another.", Resource: Machines, Name: m.Name,
				Delete: &metav1.Preconditions{UID: new(types.UID(m.UID)), ResourceVersion: &m.ResourceVersion},
			})
		}
	}
}

// joinTime is how long a Machine may take to become a node.
const joinTime = 20 * time.Minute

// watchJoin says whether the image that amiferry wrote has given a node, since
// an image can launch and still never join. It reports false if it is too early to say.
func (p *planner) watchJoin(set MachineSet) bool {
	id := set.Spec.AMI.ID
	if set.Marks.Applied != id || set.UID == "" {
		return false
	}
	var overdue *Machine
	for _, m := range p.machines[set.UID] {
		switch {
		case m.AMI.ID != id:
		case m.HasNode:
			p.say(set.Object(), finding.OK, finding.NodeJoined, fmt.Sprintf("%s booted %s and is a node.", m.Name, id), "")
			return true
		case m.Deleting, m.Failed && !m.Launched: // the image never ran
		case overdue == nil && p.Now.Sub(m.Created) >= joinTime:
			overdue = &m
		}
	}
	if overdue != nil {
		p.say(set.Object(), finding.Attention, finding.NodeNotJoined,
			fmt.Sprintf("%s was made from %s over %.0f minutes ago, and no Machine on that image has become a node.", overdue.Name, id, joinTime.Minutes()),
			"Check the instance's console and pending CSRs. If the image is at fault:\n"+p.command("rollback", set.Name))
	}
	return overdue != nil
}
