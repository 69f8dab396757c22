package okd

import (
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/client/admission"
)

func clusterAPILimits() []admission.Limit {
	repoint := admission.PatchOnly(ClusterAPISets, "spec."+strings.Join(templatePath, "."))
	repoint.Name = "cluster-api-machinesets"
	limits := []admission.Limit{
		repoint,
		{
			Name: "cluster-api-machine-deletion", Resource: ClusterAPIMachines, Verb: admission.Delete, Variables: machineVariables("oldObject"),
			Checks: []admission.Check{
				{Expression: "!" + admission.List(controlPlaneLabels...) + ".exists(k, k in variables.labels)", Message: noMaster},
				{Expression: nodelessReplica, Message: "amiferry may delete only a MachineSet's Machine that has no node"},
			},
		},
		{
			Name: "template-deletion", Resource: AWSMachineTemplates, Verb: admission.Delete, Variables: templateVariables("oldObject"),
			Checks: []admission.Check{{Expression: "variables.ours", Message: "amiferry may delete only its own copies of templates"}},
		},
		copyLimit(),
		trueCopyLimit(),
	}
	for i := range limits {
		limits[i].Needs = withClusterAPI
	}
	return limits
}

func templateVariables(template string) []admission.Variable {
	return []admission.Variable{
		{Name: "meta", Expression: "dyn(" + template + ").metadata"},
		{Name: "labels", Expression: "variables.meta.?labels.orValue({})"},
		{Name: "original", Expression: "variables.meta.?annotations[?'" + AnnotationCopiedFrom + "'].orValue('')"},
		{Name: "ours", Expression: admission.All(
			"'"+LabelCopy+"' in variables.labels",
			"variables.meta.name.startsWith('"+copyPrefix+"')",
			"variables.meta.name.endsWith('-' + variables.labels['"+LabelCopy+"'])",
		)},
	}
}

func copyLimit() admission.Limit {
	return admission.Limit{
		Name: "template", Resource: AWSMachineTemplates, Verb: admission.Create, Variables: templateVariables("object"),
		Checks: []admission.Check{{
			Expression: "variables.ours && variables.original != ''",
			Message:    "amiferry may create only a copy of a template, with a copy's name and marks",
		}, {
			Expression: admission.All(
				"!('"+labelOperators+"' in variables.labels)",
				"variables.meta.?ownerReferences.orValue([]) == []",
				"variables.meta.?finalizers.orValue([]) == []",
			),
			Message: "a copy may have no owner or finalizer, and not the operator's label",
		}, {
			// No policy can demand that the original exists, so this holds for a copy that names none.
			Expression: "!dyn(object).spec.template.spec.?iamInstanceProfile.orValue('').trim().lowerAscii().matches('" + masterProfiles + "')",
			Message:    "a copy may not have the control plane's instance profile",
		}},
	}
}

// trueCopyLimit compares a copy with each template, of which one is its original.
func trueCopyLimit() admission.Limit {
	var same []string
	copied, original := "dyn(object)", "dyn(params)"
	for _, step := range []struct{ key, free string }{{"spec", "template"}, {"template", "spec"}, {"spec", "ami"}} {
		copied, original = copied+"."+step.key, original+"."+step.key
		same = append(same, admission.SameBut(original, copied, fmt.Sprintf("k == '%s'", step.free)))
	}
	return admission.Limit{
		Name: "template-copy", Resource: AWSMachineTemplates, Verb: admission.Create, Variables: templateVariables("object"),
		Against: &admission.Others{Resource: AWSMachineTemplates, Kind: templateKind, OnlyWith: LabelCopy},
		Checks: []admission.Check{{
			Expression: "dyn(params).metadata.name != variables.original || " + admission.All(same...),
			Message:    "a copy may differ from its original only in spec.template.spec.ami",
		}},
	}
}
