package okd

import (
	"fmt"

	"github.com/amiferry/amiferry/shared/finding"
)

// controlPlane warns of a ControlPlaneMachineSet that could not replace a
// master, and repairs it only if asked to and if that replaces no machine.
func (p *planner) controlPlane() {
	set := p.ControlPlane
	if set == nil || set.Skip != "" || set.Invalid != "" {
		return
	}
	ami := set.Spec.AMI
	current := p.trace(ami.ID, p.want(*set), set.Marks)
	if current.launches() {
		p.claim(current.ID)
		if issues := p.misfit(*set, current); len(issues) > 0 {
			f := p.misfitFinding(*set, current, issues)
			f.State = finding.Warning
			p.add(f)
		}
		return
	}
	if p.repairsControlPlane() {
		p.reconcile(*set)
		return
	}

	message := fmt.Sprintf("The ControlPlaneMachineSet has no image id, only %s", ami)
	if ami.ID != "" {
		message = fmt.Sprintf("The ControlPlaneMachineSet names %s, which %s", ami.ID, p.whyNoLaunch(current))
	}
	message += ", so the cluster cannot replace a master. "
	next := "Set controlPlane: true on the cluster in amiferry.yaml, to let amiferry repair it."
	switch {
	case p.controlPlaneEditIsSafe():
		message += fmt.Sprintf("On %s an edit of its image replaces no machine.", p.Version.Running)
	case set.Inactive:
		message += fmt.Sprintf("The set is Inactive, and on %s its generator would undo an edit of its image, so amiferry makes none.", p.Version.Running)
		next = "Upgrade to 4.21 and set controlPlane: true."
	default:
		message += fmt.Sprintf("On %s an edit of its image replaces every control plane machine, so amiferry refuses to make it.", p.Version.Running)
		next = "Upgrade to 4.21 and set controlPlane: true, or edit it by hand when a roll of the masters is acceptable."
	}
	p.say(set.Object(), finding.Warning, finding.ControlPlaneAtRisk, message, next)
}
