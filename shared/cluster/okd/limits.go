package okd

import (
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/admission"
)

// Limits implements cluster.Confiner.
func (Platform) Limits() []admission.Limit {
	imageOf := func(set MachineSet) string { return "spec." + strings.Join(amiPath(set), ".") }
	return slices.Concat([]admission.Limit{
		admission.PatchOnly(MachineSets, imageOf(MachineSet{})),
		admission.PatchOnly(ControlPlaneSets, imageOf(MachineSet{ControlPlane: true})),
		optOutLimit(),
	}, machineLimits(), clusterAPILimits())
}

// optOutLimit lets the exclusion of held sets come and go. But for that, the MCO
// must update the same sets before and after, so one that is on stays on.
func optOutLimit() admission.Limit {
	const (
		forSets = "m.resource == 'machinesets' && m.apiGroup == 'machine.openshift.io'"
		others  = ".filter(m, !(" + forSets + "))"
		// The MCO has had a status since it began to update sets by default.
		status      = "variables.old0.?status.?managedBootImagesStatus"
		labels      = ".?partial.?machineResourceSelector.?matchLabels.orValue({})"
		expressions = ".?partial.?machineResourceSelector.?matchExpressions.orValue([])" +
			".filter(e, e.key != '" + LabelHeld + "' || e.operator != 'DoesNotExist' || size(e.?values.orValue([])) > 0)"
	)
	l := admission.PatchOnly(MachineConfigurations, "spec.managedBootImages.machineManagers")
	l.Variables = append(l.Variables, []admission.Variable{
		{Name: "oldManagers", Expression: "variables.old2.?machineManagers.orValue([])"},
		{Name: "newManagers", Expression: "variables.new2.?machineManagers.orValue([])"},
		{Name: "oldEntries", Expression: "(variables.oldManagers + " + status + ".?machineManagers.orValue([])).filter(m, " + forSets + ")"},
		{Name: "newEntries", Expression: "variables.newManagers.filter(m, " + forSets + ")"},
		// With no entry the default applies, but an empty list turns all updates off.
		{Name: "byDefault", Expression: status + ".hasValue() && (!has(variables.new2.machineManagers) || size(variables.newManagers) > 0)"},
		{Name: "before", Expression: "size(variables.oldEntries) > 0 ? variables.oldEntries[0].selection : dyn({'mode': 'None'})"},
		{Name: "after", Expression: "size(variables.newEntries) > 0 ? variables.newEntries[0].selection : dyn({'mode': variables.byDefault ? 'All' : 'None'})"},
	}...)
	same := func(field string) string { return "variables.before" + field + " == variables.after" + field }
	l.Checks = append(l.Checks, admission.Check{
		Expression: "variables.old2 == variables.new2 || " + admission.All(
			"variables.oldManagers"+others+" == variables.newManagers"+others,
			"size(variables.newEntries) <= 1",
			"[variables.before.mode, variables.after.mode].all(mode, mode in ['All', 'Partial'])",
			same(labels), same(expressions),
		),
		Message: "amiferry may only add or remove the exclusion of MachineSets labelled " + LabelHeld,
	})
	return l
}
