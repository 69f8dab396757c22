package karpenter

import (
	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// Limits implements cluster.Confiner. No policy can demand that a canary's class is a copy of another: a
// policy sees other objects one at a time. So its user data and instance profile are the token holder's choice.
func (Platform) Limits() []admission.Limit {
	const spec = "variables.it.spec"
	onlyCanary := admission.Check{Expression: "variables.canary", Message: "amiferry may create only a canary, with its name and marks"}
	bare := admission.Check{
		Expression: admission.All(
			"variables.labels.all(k, "+admission.IsMark+" || k == '"+rollout.LabelNoTraffic+"')",
			"variables.annotations.all(k, "+admission.IsMark+")",
			"variables.it.metadata.?ownerReferences.orValue([]) == []",
			"variables.it.metadata.?finalizers.orValue([]) == []",
		),
		Message: "a canary may have no pool, owner or finalizer, and no label or annotation but amiferry's",
	}
	return []admission.Limit{
		admission.PatchOnly(Classes, "spec.amiSelectorTerms"),
		{Name: "canary-class", Resource: Classes, Verb: admission.Create, Variables: describing("object"), Checks: []admission.Check{onlyCanary, bare}},
		{Name: "canary-claim", Resource: NodeClaims, Verb: admission.Create, Variables: describing("object"), Checks: []admission.Check{onlyCanary, bare, {
			Expression: admission.All(
				spec+".nodeClassRef.group == '"+Classes.Group+"' && "+spec+".nodeClassRef.name == variables.it.metadata.name",
				spec+".?taints.orValue([]).exists(t, t.key == '"+rollout.MarkCanary+"' && t.effect == 'NoSchedule')",
				spec+".?startupTaints.orValue([]) == []",
				spec+".?expireAfter.orValue('') == '"+canaryLife+"'",
				// A requirement with one value becomes a label.
				"!"+spec+".requirements.exists(r, r.key == '"+cloud.TagNodePool+"')",
			),
			Message: "a canary's claim must name the class of its own name, have the taint, expire, and join no pool",
		}}},
		{Name: "class-deletion", Resource: Classes, Verb: admission.Delete, Variables: describing("oldObject"), Checks: []admission.Check{{
			Expression: "variables.canary", Message: "amiferry may delete no class but a canary's",
		}}},
		{Name: "claim-deletion", Resource: NodeClaims, Verb: admission.Delete, Variables: describing("oldObject"), Checks: []admission.Check{{
			Expression: "variables.canary || '" + cloud.TagNodePool + "' in variables.labels && " +
				"!variables.it.?status.?conditions.orValue([]).exists(c, c.type == '" + initialized + "' && c.status == 'True')",
			Message: "amiferry may delete only a canary, or a pool's claim that was never initialized",
		}}},
	}
}

// describing gives the variables of a class or a NodeClaim.
func describing(object string) []admission.Variable {
	return []admission.Variable{
		{Name: "it", Expression: "dyn(" + object + ")"},
		{Name: "labels", Expression: "variables.it.metadata.?labels.orValue({})"},
		{Name: "annotations", Expression: "variables.it.metadata.?annotations.orValue({})"},
		{Name: "canary", Expression: cluster.IsCanary("variables.it.metadata.name", "variables.labels", "variables.annotations")},
	}
}
