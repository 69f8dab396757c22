package okd

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

const enrolmentObject = "machineconfiguration/" + singleton

// foreignFromMCO reports whether the MCO gave the set an id that is not in its region.
func (p *planner) foreignFromMCO(set MachineSet) bool {
	_, local := p.Local[set.Spec.AMI.ID]
	return set.ByMCO && set.Skip == "" && set.Spec.AMI.ID != "" && !local
}

func (p *planner) revertedByMCO(set MachineSet) bool {
	return p.foreignFromMCO(set) && set.Marks.Applied != "" && set.Marks.Applied != set.Spec.AMI.ID
}

// atRiskFromMCO reports whether a plain patch is known to be in vain. One
// revert in a cluster speaks for every set that its MCO has overwritten, and a
// run may have ended between labelling a set and opting out.
func (p *planner) atRiskFromMCO(set MachineSet) bool {
	_, local := p.Local[set.Spec.AMI.ID]
	return set.resource() == MachineSets && (p.revertSeen && p.foreignFromMCO(set) || set.optedOut() && !local)
}

// sawRevert reports whether this cluster's MCO has reverted a repair, now or earlier.
func (p *planner) sawRevert() bool {
	return slices.ContainsFunc(p.Sets, func(set MachineSet) bool { return set.optedOut() || p.revertedByMCO(set) })
}

// optOut takes a set out of the MCO's reach, and reports whether that is done.
// Patching sooner would be reverted again, and the fourth revert degrades the cluster.
func (p *planner) optOut(set MachineSet, writes Write) (outOfReach bool) {
	e := p.Enrolment
	why := fmt.Sprintf("The MCO puts %s back, which does not exist in %s.", set.Spec.AMI.ID, p.Region)
	next := "Upgrade the cluster, or exclude the set in spec.managedBootImages, after which amiferry repairs it:\n" + finding.Command("oc", "edit", enrolmentObject)
	stop := func(because string) bool {
		p.say(set.Object(), finding.Attention, finding.MCOReverted, why+" "+because, next)
		return false
	}
	if finding.IsTransient(e.Err) {
		p.add(finding.FromError(set.Object(), e.Err))
		return false
	}
	covered := e.asked(p.Version).covers(labels.Merge(set.Labels, labels.Set{LabelHeld: "true"}))
	switch {
	case e.Err != nil:
		return stop(fmt.Sprintf("The opt-out failed: %v.", e.Err))
	// The MCO has reverted a patch that was made under the opt-out.
	case set.ByMCO && set.optedOut() && writes.Count > 0 && set.Marks.NewlyOptedOut == "" && !covered && p.Version.Running == e.HeldVersion:
		next += "\nOr, to have amiferry try again:\n" + rollout.Amiferry("adopt", set.Name)
		return stop("The set was held already, so amiferry has stopped.")
	case e.spares(set.Labels, p.Version):
		return true
	case !p.Settings.OptsOut():
		return stop("optOutOnRevert is off.")
	case covered && e.SkewAutomatic:
		return stop("Skew enforcement is Automatic, which forbids an opt-out, and amiferry does not change that.")
	case covered && e.Previous != "":
		return stop("Someone has removed amiferry's opt-out.")
	}

	if covered && p.once(enrolmentObject) {
		p.do(p.enrolmentStep(e.optedOut(p.Version), string(nest(nil, e.Spec)), p.Version.Running,
			planned(enrolmentObject, finding.OptedOut, "Sets labelled "+LabelHeld+" will be excluded from the MCO's boot image updates."),
			"Sets labelled "+LabelHeld+" are now excluded from the MCO's boot image updates. All others stay enrolled."))
	}
	if !set.optedOut() {
		p.do(labelStep(set, why))
		p.clearMachines(set, "", false)
	} else if !covered {
		p.plan.Settling = true
		p.say(set.Object(), finding.Waiting, finding.OptedOut, why+" The set will be repaired once the MCO has taken in the opt-out.", "")
	}
	return false
}

func (p *planner) enrolmentStep(spec *BootImages, previous, version string, f finding.Finding, done string) Step {
	return Step{Change: converge.Change{Finding: f, Done: done}, Resource: MachineConfigurations, Name: singleton, Patch: &Patch{
		Metadata: PatchMetadata{
			ResourceVersion: p.Enrolment.ResourceVersion,
			Annotations:     rollout.Patch{rollout.AnnotationPrevious: previous, AnnotationHeldVersion: version},
		},
		Spec: nest([]string{"managedBootImages"}, spec),
	}}
}

func (p *planner) obsoleteOptOut() {
	words := []string{"release"}
	for _, set := range p.Sets {
		if set.optedOut() {
			words = append(words, set.Name)
		}
	}
	if since := p.Enrolment.HeldVersion; since != "" && since != p.Version.Running && len(words) > 1 {
		p.say(enrolmentObject, finding.Warning, finding.OptOutObsolete,
			fmt.Sprintf("amiferry opted out on %s, and the cluster now runs %s. The opt-out can probably go.", since, p.Version.Running), rollout.Amiferry(words...))
	}
}
