package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func flowSet(ami, instanceType string) string {
	return fmt.Sprintf(`{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: "${NAME}"}, spec: {replicas: "${{N}}",
  template: {spec: {providerSpec: {value: {ami: {id: %q}, instanceType: %q, placement: {availabilityZone: eu-west-1a}}}}}}}`, ami, instanceType)
}

func controlPlaneSet(placement, domains string) string {
	return `{apiVersion: machine.openshift.io/v1, kind: ControlPlaneMachineSet, metadata: {name: cluster}, spec: {template: {machines_v1beta1_machine_openshift_io: {
  failureDomains: {aws: [` + domains + `]},
  spec: {providerSpec: {value: {ami: {id: ami-0000000e}, instanceType: m6i.xlarge, placement: {` + placement + `}}}}}}}}`
}

func TestCheckSaysWhatItDidNotRead(t *testing.T) {
	const zoneA, zoneC = "{placement: {availabilityZone: eu-west-1a}}", "{placement: {availabilityZone: eu-west-1c}}"
	fine, broken := flowSet("ami-0000000e", "m5.large")+"\n---\n", flowSet("ami-0000000e", "c6g.large")
	template := func(object string) string {
		return "{apiVersion: template.openshift.io/v1, kind: Template, objects: [" + object + "]}"
	}
	policy := func(spec string) string {
		const group = "apiVersion: policy.open-cluster-management.io/v1"
		return "{" + group + ", kind: Policy, spec: {policy-templates: [{objectDefinition: {" + group + ", kind: ConfigurationPolicy, spec: {" + spec + "}}}]}}"
	}
	must := func(compliance, object string) string {
		return policy("object-templates: [{complianceType: " + compliance + ", objectDefinition: " + object + "}]")
	}
	for _, tc := range []struct {
		name, text      string
		exit            int
		reasons, phrase string
	}{
		{"a Template beside a set", fine + template(broken), exitRemains, "ImageFits ArchitectureMismatch", "standard input:5: "},
		{"a Template in a List", "{kind: List, items: [{kind: List, items: [" + template(broken) + "]}]}", exitRemains, "ArchitectureMismatch", ""},
		{"a parameter", fine + template(flowSet("${AMI}", "m5.large")), exitDone, "DocumentSkipped ImageFits", "oc process --local"},
		{"a parameter for the whole spec", fine + template(`{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, spec: "${{SPEC}}"}`), exitDone, "DocumentSkipped ImageFits", ""},
		{"nothing but parameters", template(flowSet("ami-0000000e", "${TYPE}")), exitError, "error", "oc process --local"},
		{"a policy", must("musthave", broken), exitRemains, "ArchitectureMismatch", ""},
		{"a policy that forbids the set", fine + must("mustnothave", broken), exitDone, "DocumentSkipped ImageFits", ""},
		{"a policy with part of a set", fine + must("musthave", flowSet("ami-0000000e", "")), exitDone, "DocumentSkipped ImageFits", ""},
		{"a policy with a look-up", fine + must("musthave", flowSet("{{ fromClusterClaim `ami` }}", "m5.large")), exitDone, "DocumentSkipped ImageFits", "oc get machinesets"},
		{"a raw policy", fine + policy("object-templates-raw: text"), exitDone, "DocumentSkipped ImageFits", "ConfigurationPolicy leaves open"},
		{"a SyncSet", "{apiVersion: hive.openshift.io/v1, kind: SyncSet, spec: {resources: [" + broken + "]}}", exitRemains, "ArchitectureMismatch", ""},
		{"a ManifestWork", "{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, spec: {workload: {manifests: [" + broken + "]}}}", exitRemains, "ArchitectureMismatch", ""},
		{"an unknown wrapper", fine + "{apiVersion: example.com/v1, kind: Bundle, metadata: {name: b}, parts: [" + broken + "]}", exitDone, "DocumentSkipped ImageFits", "bundle/b"},
		{"a set for another cloud", fine + kopsMachineSet("kind: AzureMachineProviderSpec"), exitDone, "DocumentSkipped ImageFits", "machineset/workers"},
		{"an unknown kops version", fine + strings.Replace(kopsGroup("image: good"), "v1alpha2", "v1", 1), exitDone, "DocumentSkipped ImageFits", `"kops.k8s.io/v1"`},
		{"kops get all, with an addon", kopsCluster + kopsGroup("image: good") + "{apiVersion: v1, kind: ConfigMap}", exitDone, "DocumentSkipped ImageFits", "configmap"},
		{"no image anywhere", kopsCluster + kopsGroup("imgae: good"), exitRemains, "NothingChecked FieldDropped UpgradeReplacesImage", `"image"?`},

		{"each failure domain", controlPlaneSet("", zoneA+","+zoneC), exitRemains, "ZoneNotOffered", "not offered in eu-west-1c"},
		{"a failure domain outranks the placement", controlPlaneSet("availabilityZone: eu-west-1c", zoneA), exitDone, "ImageFits", ""},
		{"a failure domain with only a subnet", controlPlaneSet("", zoneA+", {subnet: {id: subnet-1}}"), exitDone, "ImageFits", "zone was not checked"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a := zonedApp(t)
			a.stdin = strings.NewReader(tc.text)
			result, err := a.checkFiles(t.Context(), []string{"-"}, eksaFlags{}, awsCheckFlags{})
			kopsWant(t, result.Findings, err, tc.reasons, tc.phrase)
			if remains := errors.Is(outcome(result.Findings), errRemains); remains != (tc.exit == exitRemains) || (err != nil) != (tc.exit == exitError) {
				t.Errorf("work remains: %t, error: %v; want exit status %d", remains, err, tc.exit)
			}
		})
	}
}
