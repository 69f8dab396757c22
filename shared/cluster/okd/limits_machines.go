package okd

import (
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

const (
	roleLabel = "machine.openshift.io/cluster-api-machine-role"
	typeLabel = "machine.openshift.io/cluster-api-machine-type"
	// masterProfiles matches the instance profiles that the installer and its CloudFormation templates give masters.
	masterProfiles = "-master-profile$|-masterinstanceprofile-"

	noMaster        = "amiferry may not delete a master"
	nodelessReplica = "variables.owners.exists(o, o.kind == 'MachineSet') && !variables.machine.?status.?nodeRef.hasValue()"
)

func machineLimits() []admission.Limit {
	mastersBy := func(label string) admission.Others {
		return admission.Others{Resource: Machines, Kind: "Machine", Labels: map[string]string{label: "master"}}
	}
	masterSet := admission.Others{Resource: ControlPlaneSets, Kind: "ControlPlaneMachineSet"}
	return []admission.Limit{
		deletionLimit(),
		creationLimit(),
		unlike("canary-masters", mastersBy(roleLabel), "spec"),
		unlike("canary-masters-by-type", mastersBy(typeLabel), "spec"),
		unlike("canary-control-plane", masterSet, "spec.?template.?machines_v1beta1_machine_openshift_io.?spec"),
	}
}

// machineVariables describe a Machine.
func machineVariables(machine string) []admission.Variable {
	return []admission.Variable{
		{Name: "machine", Expression: "dyn(" + machine + ")"},
		{Name: "labels", Expression: "variables.machine.metadata.?labels.orValue({})"},
		{Name: "owners", Expression: "variables.machine.metadata.?ownerReferences.orValue([])"},
		{Name: "canary", Expression: cluster.IsCanary("variables.machine.metadata.name", "variables.labels", "variables.machine.metadata.?annotations.orValue({})")},
	}
}

func deletionLimit() admission.Limit {
	return admission.Limit{
		Name: "machine-deletion", Resource: Machines, Verb: admission.Delete, Variables: machineVariables("oldObject"),
		Checks: []admission.Check{{
			Expression: "!" + admission.List(roleLabel, typeLabel) + ".exists(k, k in variables.labels && variables.labels[k] == 'master')",
			Message:    noMaster,
		}, {
			Expression: "variables.canary || " + nodelessReplica,
			Message:    "amiferry may delete only a canary, or a MachineSet's Machine that has no node",
		}},
	}
}

func creationLimit() admission.Limit {
	const spec, node = "variables.machine.spec", "variables.machine.spec.?metadata"
	return admission.Limit{
		Name: "canary", Resource: Machines, Verb: admission.Create,
		Variables: append(machineVariables("object"), providerVariables("own", spec)...),
		Checks: []admission.Check{{
			Expression: "variables.canary && " + spec + ".?taints.orValue([]).exists(t, t.key == '" + LabelCanary + "' && t.effect == 'NoExecute')",
			Message:    "amiferry may create only a canary, with its name, marks and taint",
		}, {
			// A set that took the canary for a replica would delete a real worker.
			Expression: "size(variables.owners) == 0 && variables.labels.all(k, " + admission.IsMark + " || k == '" + labelCluster + "')",
			Message:    "a canary may have no owner, and no label of a set or role",
		}, {
			// With another Machine's providerID, deleting the canary would delete that one's Node.
			Expression: admission.All(
				spec+".?providerID.orValue('') == ''",
				spec+".?authoritativeAPI.orValue('MachineAPI') == 'MachineAPI'",
				spec+".?lifecycleHooks.orValue({}) == {}",
				"variables.machine.metadata.?finalizers.orValue([]) == []",
			),
			Message: "a canary may have no providerID, other authority, lifecycle hook or finalizer",
		}, {
			Expression: admission.All(
				node+".?labels.orValue({}).all(k, "+admission.IsMark+" || k == '"+rollout.LabelNoTraffic+"')",
				node+".?annotations.orValue({}).all(k, "+admission.IsMark+")",
				"!has(variables.own.loadBalancers)",
			),
			Message: "a canary's node may have no role, and join no load balancer",
		}, {
			Expression: admission.All(
				spelled("variables.own", "iamInstanceProfile", "userDataSecret", "loadBalancers"),
				spelled("variables.ownProfile", "id", "arn"),
				spelled("variables.ownSecret", "name"),
			),
			Message: "a canary's provider spec must spell its keys as the API does",
		}, {
			// Masters that were installed by hand have no objects to compare with.
			Expression: "variables.ownUserData != 'master-user-data' && !variables.ownProfiles.exists(p, p.matches('" + masterProfiles + "'))",
			Message:    likeControlPlane,
		}},
	}
}

const likeControlPlane = "a canary may not have the control plane's instance profile or user data; if the workers share those, set canary: false"

// unlike keeps a canary from the credentials of each of the others, whose Machine spec is at a path.
func unlike(name string, others admission.Others, spec string) admission.Limit {
	others.OnlyWith = LabelCanary
	return admission.Limit{
		Name: name, Resource: Machines, Verb: admission.Create, Against: &others,
		Variables: append(providerVariables("own", "dyn(object).spec"), providerVariables("their", "dyn(params).?"+spec)...),
		Checks: []admission.Check{{
			Expression: admission.All(
				"!variables.ownProfiles.exists(p, p in variables.theirProfiles)",
				"(variables.ownUserData == '' || variables.ownUserData != variables.theirUserData)",
			),
			Message: likeControlPlane,
		}},
	}
}

// providerVariables give the provider spec in a Machine spec, and one spelling to its instance
// profile and user data. IAM ignores letter case, and the MCO keeps a twin of each secret as NAME-managed.
func providerVariables(name, spec string) []admission.Variable {
	value := "variables." + name
	return []admission.Variable{
		{Name: name, Expression: spec + ".?providerSpec.?value.orValue({})"},
		{Name: name + "Profile", Expression: orElse(value+".?iamInstanceProfile", "{}")},
		{Name: name + "Secret", Expression: orElse(value+".?userDataSecret", "{}")},
		{Name: name + "Profiles", Expression: "['id', 'arn'].map(k, " + orElse(value+"Profile[?k]", "''") + ".trim().lowerAscii().find('[^/]*$')).filter(p, p != '')"},
		{Name: name + "UserData", Expression: orElse(value+"Secret.?name", "''") + ".replace('-managed', '')"},
	}
}

// orElse is CEL's orValue, but takes a null for no value. A provider spec keeps its nulls.
func orElse(optional, empty string) string {
	return fmt.Sprintf("(%[1]s.orValue(null) == null ? dyn(%[2]s) : %[1]s.value())", optional, empty)
}

// spelled refuses a map that has one of the keys in other letter case. The provider
// would read that as the key, and the other checks would not.
func spelled(value string, keys ...string) string {
	return fmt.Sprintf("%s.all(k, k in %s || !k.matches('(?i)^(%s)$'))", value, admission.List(keys...), strings.Join(keys, "|"))
}
