package eksa

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// These edits add a line to one spec of the example.
func onCluster(line string) []string {
	return []string{"  datacenterRef", "  " + line + "\n  datacenterRef"}
}
func onCP(line string) []string      { return []string{"    endpoint:", "    " + line + "\n    endpoint:"} }
func onWorkers(line string) []string { return []string{"- name: md-0", "- name: md-0\n      " + line} }
func onDatacenter(line string) []string {
	return []string{"  tinkerbellIP", "  " + line + "\n  tinkerbellIP"}
}
func onWorkerConfig(line string) []string {
	return []string{"  name: prod-workers\nspec:", "  name: prod-workers\nspec:\n  " + line}
}

func document(kind, name, spec string) []string {
	return []string{"---\n", fmt.Sprintf("---\napiVersion: %s/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: %s\n---\n", apiGroup, kind, name, spec)}
}

func workerAffinity(text string) []string {
	return []string{"hardwareSelector: {type: worker}", "hardwareAffinity: " + text}
}

const (
	anyWorker = "{labelSelector: {matchLabels: {type: worker}}}"
	inRackA   = "{labelSelector: {matchLabels: {type: worker}, matchExpressions: [{key: rack, operator: In, values: [a]}]}}"
)

var (
	v25       = onCluster("eksaVersion: v0.25.0")
	toV26     = []string{"v0.25.0", "v0.26.0"}
	useOIDC   = onCluster("identityProviderRefs: [{kind: OIDCConfig, name: sso}]")
	oidc      = and(useOIDC, document(kindOIDC, "sso", "{clientId: one}"))
	iam       = and(onCluster("identityProviderRefs: [{kind: AWSIamConfig, name: iam}]"), document(kindIAM, "iam", "{awsRegion: eu-west-1}"))
	ntp       = onWorkerConfig("hostOSConfiguration: {ntpConfiguration: {servers: [a, b]}}")
	kubelet   = onWorkers("kubeletConfiguration: {maxPods: 200}")
	mirror    = onCluster("registryMirrorConfiguration: {endpoint: mirror.example.com}")
	isoBoot   = onDatacenter("isoBoot: true")
	autoscale = onWorkers("autoscalingConfiguration: {minCount: 1, maxCount: 3}")
	sshKey    = onWorkerConfig("users: [{name: ops, sshAuthorizedKeys: [ssh-ed25519 AAAAfirst, ssh-ed25519 AAAAsecond]}]")
)

func undo(edit []string) []string { return []string{edit[1], edit[0]} }

// Each roll is judged with no spare for the control plane, and two for workers.
func TestWhatRolls(t *testing.T) {
	const cp, workers, all, none = "control plane", "md-0", "control plane, md-0", ""
	tested := map[string]bool{}
	for _, tc := range []struct {
		name         string
		base, edit   []string
		rolls, cause string
	}{
		{"URL", nil, newImage, all, "image URL"},
		{"version, with pinned workers", and(perGroup, onWorkers("kubernetesVersion: '1.31'")), upgrade[:2], cp, "Kubernetes version"},
		{"release", v25, toV26, all, newRelease},
		{"bundle", onCluster("bundlesRef: {name: bundles-1}"), []string{"bundles-1", "bundles-2"}, all, newRelease},
		{"isoBoot", nil, isoBoot, all, "isoBoot"},
		{"another template", and(templated, document(kindTemplate, "other", `{template: {tasks: [{actions: [{environment: {IMG_URL: "https://images.example.com/old/custom.gz"}}]}]}}`)),
			[]string{"TemplateConfig, name: prod-disk", "TemplateConfig, name: other"}, cp, "template"},
		{"a template's action", templated, []string{"{environment:", "{timeout: 90, environment:"}, cp, "template"},
		{"a template's image", templated, []string{"old/custom", "other/custom"}, cp, "image URL"},
		{"an expression", nil, workerAffinity("{required: [{labelSelector: {matchLabels: {type: worker}, matchExpressions: [{key: broken, operator: DoesNotExist}]}}]}"), workers, "hardware selector"},
		{"a preferred term", nil, workerAffinity("{required: [" + anyWorker + "], preferred: [{weight: 5, hardwareAffinityTerm: " + inRackA + "}]}"), workers, "hardware selector"},
		{"NTP", nil, ntp, workers, "hostOSConfiguration"},
		{"a removal, to be safe", ntp, []string{"[a, b]", "[a]"}, workers, "hostOSConfiguration"},
		{"certificates", nil, onWorkerConfig("hostOSConfiguration: {certBundles: [{name: a, data: b}]}"), workers, "hostOSConfiguration"},
		{"Bottlerocket settings", nil, onWorkerConfig("hostOSConfiguration: {bottlerocketConfiguration: {kubernetes: {cpuCFSQuota: false}}}"), workers, "hostOSConfiguration"},
		{"workers' kubelet", nil, kubelet, workers, "kubeletConfiguration"},
		{"a kubelet's false", nil, onCP("kubeletConfiguration: {failSwapOn: false}"), cp, "kubeletConfiguration"},
		{"registry mirror", nil, mirror, all, "registryMirrorConfiguration"},
		{"certSans", nil, onCP("certSans: [api.example.com]"), cp, "certSans"},
		{"API server", nil, onCP("apiServerExtraArgs: {profiling: 'false'}"), cp, "apiServerExtraArgs"},
		{"audit", nil, onCP("auditPolicyContent: 'kind: Policy'"), cp, "auditPolicyContent"},
		{"admission", nil, onCP("skipAdmissionForSystemResources: true"), cp, "skipAdmissionForSystemResources"},
		{"kube-vip", nil, onCP("skipLoadBalancerDeployment: true"), cp, "skipLoadBalancerDeployment"},
		{"OIDC", oidc, []string{"clientId: one", "clientId: two"}, cp, "OIDC settings"},
		{"a new identity provider", nil, iam, cp, "identity providers"},
		{"no more identity provider", oidc, undo(useOIDC), cp, "identity providers"},
		{"pod IAM", nil, onCluster("podIamConfig: {serviceAccountIssuer: https://example.com}"), cp, "podIamConfig"},
		{"the last worker group", nil, noWorkers, cp, firstOrLastWorkers},
		{"the first worker group", noWorkers, onCluster("workerNodeGroupConfigurations: [{count: 1, machineGroupRef: {name: prod-workers}}]"), cp, firstOrLastWorkers},

		{"hookIsoURL", isoBoot, onDatacenter("hookIsoURL: https://example.com/hook.iso"), none, ""},
		{"strategy", nil, workerStrategy(surge(2, 1)), none, ""},
		{"autoscaling limits", autoscale, []string{"maxCount: 3", "maxCount: 9"}, none, ""},
		{"count", nil, scale, none, ""},
		{"a selector as a term", v25, workerAffinity("{required: [" + anyWorker + "]}"), none, ""},
		{"a key's comment", sshKey, []string{"AAAAfirst", "AAAAfirst me@laptop"}, none, ""},
		{"a second key", sshKey, []string{"AAAAsecond", "AAAAthird"}, none, ""},
		{"defaults spelled out", mirror, and(onDatacenter("isoBoot: no"), onWorkers("labels: {}"), []string{"{endpoint:", "{port: '443', endpoint:", "  managementCluster: {name: prod}\n", ""}), none, ""},
		{"groups in another order", and(secondGroup, kubelet), []string{
			"\n    - {name: md-1, count: 1, machineGroupRef: {name: prod-workers}}", "", "    - name: md-0", "    - {name: md-1, count: 1, machineGroupRef: {name: prod-workers}}\n    - name: md-0"}, none, ""},
	} {
		tested[tc.cause] = true
		t.Run(tc.name, func(t *testing.T) {
			e, err := offline(t, tc.base, tc.edit, nil)
			must(t, err)
			var rolled []string
			for _, row := range filter(e.Rows(), func(r Row) bool { return len(r.Rolls) > 0 }) {
				rolled = append(rolled, row.Group)
				if diff := cmp.Diff([]string{tc.cause}, row.Rolls); diff != "" || row.Needed != 1 {
					t.Errorf("%s needs %d spares: %s", row.Group, row.Needed, diff)
				}
			}
			if got := strings.Join(rolled, ", "); got != tc.rolls {
				t.Errorf("%q rolls, want %q", got, tc.rolls)
			}
			if left := e.clusters[0].unexamined(); len(left) > 0 {
				t.Errorf("not examined: %v", left)
			}
			if tc.rolls == none {
				expect(t, judge(t, e), passes)
			}
		})
	}
	for _, rule := range rollRules {
		if !tested[rule.name] {
			t.Errorf("no edit here rolls for %s", rule.name)
		}
	}
}

func TestSparesForRolls(t *testing.T) {
	const short = "attention SpareMissing"
	// Two more workers run, so the example's spares are gone.
	full := []string{"count: 1", "count: 3"}
	rackA, rackB := "type=worker|rack=a", "type=worker|rack=b"
	twoRacks := workerAffinity("{required: [{labelSelector: {matchLabels: {rack: a}}}, {labelSelector: {matchLabels: {rack: b}}}]}")
	versioned := and(templated, []string{"old/custom", "old/custom-1-31"})
	checkVerdicts(t, []verdict{
		{name: "a roll that nothing upstream guards", base: full, edit: ntp, want: short + ", " + reimaged, says: []string{"counts no spares for this roll"}},
		{name: "a guarded roll", edit: isoBoot, want: short + ", " + reimaged, says: []string{"!counts no spares"}},
		{name: "scaling takes the roll's spare", edit: and(kubelet, scale), want: short + ", warning ScaleWithRoll, " + reimaged, says: []string{"has 2 spares and needs 3"}},
		{name: "scaling leaves the roll a spare", edit: and(kubelet, []string{"count: 1", "count: 2"}), want: "warning ScaleWithRoll, " + rolls},
		{name: "the last group cannot go without a roll", edit: noWorkers, hosts: spare, want: "warning NodeGroupRemoved, " + rolls},
		{name: "an empty group with an upgrade", edit: and(upgrade, secondGroup, []string{"md-1, count: 1", "md-1, count: 0"}), hosts: spare, want: "attention ScaleWithRoll, " + reimaged},
		{name: "an autoscaled group's count is still checked", base: and(autoscale, []string{"maxCount: 3", "maxCount: 9"}), edit: []string{"count: 1", "count: 4"}, want: short},
		{name: "InPlace and a release", base: and(inPlaceUp, v25), edit: toV26, want: passes},
		{name: "InPlace, a release and a machine template", base: and(inPlaceUp, v25), edit: and(toV26, isoBoot), want: short},
		{name: "InPlace from this edit on", base: v25, edit: and(inPlaceUp, toV26), want: passes},

		{name: "an expression rules out the spares", base: workerAffinity("{required: [" + inRackA + "]}"), edit: ntp, hosts: []string{rackA, rackB},
			want: short + ", " + reimaged, says: []string{"rack in (a),type=worker has 0 spares"}},
		{name: "expressions alone", base: workerAffinity("{required: [{labelSelector: {matchExpressions: [{key: type, operator: NotIn, values: [cp]}]}}]}"), edit: scale, want: passes},
		{name: "any term serves an unguarded roll", base: twoRacks, edit: ntp, hosts: []string{rackA, rackA}, want: rolls},
		{name: "each term is counted for a guarded one", base: twoRacks, edit: newImage, hosts: []string{rackA, rackA, "type=cp"},
			want: short + ", " + reimaged, says: []string{"rack=b has 0 spares", "each required term"}},
		{name: "another group may take the only spare that fits", hosts: []string{rackA, rackA},
			base: and(document(kindMachineConfig, "prod-rack", "{osFamily: ubuntu, hardwareAffinity: {required: ["+inRackA+"]}}"),
				[]string{"name: prod-workers}", "name: prod-workers}\n    - {name: md-1, count: 1, machineGroupRef: {name: prod-rack}}"}),
			edit: []string{"      count: 1", "      count: 2", "md-1, count: 1", "md-1, count: 2"}, want: short, says: []string{"rack in (a),type=worker has 1 spare and needs 2"}},
		{name: "machines that still fit are used again", base: and(v25, full), edit: workerAffinity("{required: [{labelSelector: {matchExpressions: [{key: type, operator: NotIn, values: [cp]}]}}]}"),
			hosts: []string{"type=new"}, want: rolls},

		{name: "IMG_URL left behind", base: versioned, edit: upgrade, hosts: spare,
			want: "attention TemplateOverridesURL, " + reimaged, says: []string{"/old/custom-1-31.gz"}},
		{name: "IMG_URL follows", base: versioned, edit: and(upgrade, []string{"old/custom-1-31", "other/ubuntu-1-32"}), hosts: spare, want: rolls},
		{name: "only IMG_URL is behind", base: and(versioned, []string{"ubuntu-1-31", "ubuntu-1-31-1-32"}), edit: upgrade[:2], hosts: spare,
			want: "attention TemplateImageStale, " + reimaged, says: []string{"/old/custom-1-31.gz"}},
		{name: "IMG_URL moves and names no version", base: versioned, edit: []string{"old/custom-1-31", "other/custom"}, hosts: spare, want: "warning ImageURLVersionUnclear, " + rolls},
		{name: "a new templateRef to nothing", edit: onWorkerConfig("templateRef: {name: typo}"), want: invalid + ", " + reimaged},
		{name: "a template that is in neither file", base: onWorkerConfig("templateRef: {name: disk}"), want: "warning BareMetalSpecInvalid, " + passes, says: []string{"TinkerbellTemplateConfig/disk and live status not checked"}},
	})
}
