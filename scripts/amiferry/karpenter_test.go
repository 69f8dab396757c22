package main

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

const olderPin, newerPin = "al2023@v20260818", "al2023@v20260828"

// pinnedLaptop has a Karpenter cluster as kubectl's current one, and a newer release than its pin.
type pinnedLaptop struct {
	*laptop
	eks rig.EKS
	// own is the flag that reaches it.
	own string
}

func newPinnedLaptop(t *testing.T) pinnedLaptop {
	l := pinnedLaptop{laptop: &laptop{Rig: rig.New(config.Config{}), t: t, account: ec2sim.Account}}
	aws := &karpentersim.AWS{EC2: l.EC2, Region: rig.Region}
	aws.Release(olderPin, "1.34")
	aws.Release(newerPin, "1.34", "1.35")
	var err error
	l.eks, err = l.InstallKarpenter(t.Context(), "shop", aws)
	programs.Must(t, err)
	programs.Must(t, l.eks.AddClass(t.Context(), karpentersim.Class{Name: "default", Alias: olderPin}))
	programs.Must(t, l.eks.AddPool(t.Context(), karpentersim.Pool{Name: "general", Class: "default", Nodes: 2}))
	programs.Must(t, l.eks.Run(t.Context()))
	l.Clock.OnAdvance(func() { programs.Must(t, l.eks.Run(t.Context())) })

	server := httptest.NewServer(l.eks.API)
	t.Cleanup(server.Close)
	file := programs.KubeconfigFile(t, &rest.Config{Host: server.URL})
	t.Setenv("KUBECONFIG", file)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	l.own = " --cluster shop --kubeconfig " + file
	return l
}

func (l pinnedLaptop) configure(settings string) {
	l.write("amiferry.yaml", "clusters: [{name: shop, kind: karpenter, region: eu-west-1, kubeconfigSecret: shop, "+settings+"}]")
}

func (l pinnedLaptop) isOn(want string) {
	l.t.Helper()
	if class, err := l.eks.Class(l.t.Context(), "default"); err != nil || class.Alias() != want {
		l.t.Fatalf("the class is %+v (%v), want %s", class.Spec, err, want)
	}
}

func classManifest(alias string) string {
	return "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: default}\nspec:\n  amiSelectorTerms: [{alias: " + alias + "}]\n"
}

func TestKarpenterFromAdoptToRelease(t *testing.T) {
	l := newPinnedLaptop(t)
	l.run(0, "apply", "EditProposed", "the mode is propose")
	l.run(2, "adopt default", "ModeForbids", "Set its mode to follow.")
	l.configure("mode: follow")
	l.run(2, "adopt --all"+l.own, "must be named")
	l.run(0, "adopt ec2nodeclass/default"+l.own, "Adopted", "1 on-demand instance", "2 nodes will drift")
	l.run(0, "adopt default"+l.own, "default is adopted") // the clock stands, so the mark is there already

	// With no config, nothing knows the cluster's soak or deny.
	programs.Must(t, os.Remove("amiferry.yaml"))
	l.run(0, "apply", "EditProposed")
	l.isOn(olderPin)
	l.run(2, "plan --mode follow", "planned", "one on-demand x86_64 standard instance")
	l.configure("mode: follow")

	l.run(0, "apply --wait-for-nodes"+l.own, olderPin+" -> "+newerPin, "The first node on "+newerPin)
	l.run(1, "rollback default --to ami-0123456789abcdef0"+l.own, "--to:", "not a version")
	l.run(0, "rollback default --to 20260818"+l.own, "RolledBack")
	l.run(0, "apply"+l.own)
	l.isOn(olderPin)
	l.run(0, "release --all"+l.own, "Released")
}

func TestEditMakesAProposedPinAndMendsADeadOne(t *testing.T) {
	for name, prepare := range map[string]func(pinnedLaptop){
		"proposed": func(l pinnedLaptop) {
			l.configure("mode: follow")
			l.run(0, "apply"+l.own, "EditProposed") // which boots the canary that an edit waits for
		},
		"dead and proposed": func(l pinnedLaptop) { l.configure(""); l.eks.API.SetVersion("1.35") },
		"dead, and soaking": func(l pinnedLaptop) { l.configure("soak: 5d"); l.eks.API.SetVersion("1.35") },
	} {
		t.Run(name, func(t *testing.T) {
			l := newPinnedLaptop(t)
			prepare(l)
			l.write("worker.yaml", classManifest(olderPin))
			status := map[bool]int{true: 2}[strings.Contains(name, "soaking")]
			l.run(status, "edit . -o json"+l.own, "worker.yaml:5 named "+olderPin, "Once that is synced, 2 nodes will drift: 2 in pool general (budget 10%).")
			l.wantManifest(classManifest(newerPin))
			l.isOn(olderPin)
		})
	}
}

func TestCheckPinsBeforeAnUpgrade(t *testing.T) {
	l := newPinnedLaptop(t)
	l.run(0, "check --kubernetes-version v1.34.2-eks-3025e55", "ImageInOrder")
	l.run(1, "check --kubernetes-version 135", "write it like 1.35")
	l.run(1, "check --kubernetes-version 1.35 --image x", "either")
	l.configure("")
	l.run(2, "check --kubernetes-version 1.35"+l.own, "PinUnresolved", "alias to "+newerPin)
	l.run(2, "check --kubernetes-version 1.99"+l.own, "found no release")

	newLaptop(t).run(1, "check --kubernetes-version 1.35", "is for a Karpenter cluster")
}

func TestCheckNodeClassFiles(t *testing.T) {
	l := newPinnedLaptop(t)
	l.write("old.yaml", classManifest(olderPin))
	l.write("new.yaml", classManifest(newerPin))
	l.run(2, "check -f old.yaml --kubernetes-version 1.35", "old.yaml:5", "PinUnresolved")
	l.run(0, "check -f new.yaml --kubernetes-version 1.35", "ImageInOrder")
	l.run(2, "check -f new.yaml --kubernetes-version 1.35 --region us-east-1", "PinUnresolved")
	l.run(2, "check -f new.yaml", "Give --kubernetes-version", "NothingChecked")
	l.configure("deny: [v20260818]")
	l.run(0, "check -f old.yaml"+l.own, "Kubernetes 1.34", "ImageDenied")

	const partial = "al2023@v20260801"
	l.eks.AWS.Publish(partial, "1.34", karpentersim.X86Nvidia)
	l.write("partial.yaml", classManifest(partial))
	l.write("pool.yaml", `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: gpu}, spec: {template: {spec: {
  nodeClassRef: {group: karpenter.k8s.aws, name: default}, requirements: [
    {key: kubernetes.io/arch, operator: NotIn, values: [arm64]}, {key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, p4d]}]}}}}`)
	l.run(0, "check -f partial.yaml --kubernetes-version 1.34")
	l.run(2, "check -f partial.yaml pool.yaml --kubernetes-version 1.34", "VariantMissing")
	l.run(2, "check -f pool.yaml", "NothingChecked", "pool.yaml:1: Skipped")

	for terms, fault := range map[string]string{
		"[]": "missing", "[{alias: al2023}]": "is not an alias", "[{alias: al2023@latest}, {id: ami-1}]": "only term",
		"[{id: ami-1, name: x}]": "no other key", "[{owner: self}]": "selects nothing", "{alias: [1]}": "amiSelectorTerms",
		`[{alias: "al2023@${ALIAS_VERSION}"}]`: "has a variable", `[{id: "{{ .Values.ami }}"}]`: "has a variable",
	} {
		l.write("bad.yaml", strings.Replace(classManifest("X"), "[{alias: X}]", terms, 1))
		l.run(1, "check -f bad.yaml --kubernetes-version 1.34", "bad.yaml:5", fault)
	}
	for family, status := range map[string]int{"AL2023": 0, "Custom": 0, "Bottlerocket": 1} {
		l.write("family.yaml", classManifest(newerPin)+"  amiFamily: "+family)
		l.run(status, "check -f family.yaml --kubernetes-version 1.34", map[int]string{0: "ImageInOrder", 1: "family.yaml:6"}[status])
	}
	l.write("bad.yaml", strings.Replace(classManifest(newerPin), "name: default", "", 1))
	l.run(1, "check -f bad.yaml --kubernetes-version 1.34", "metadata.name: missing")
}

func TestCheckLooksInTheRegionOfAClusterWithNoEntry(t *testing.T) {
	l := newPinnedLaptop(t)
	l.region = "us-east-1"
	l.write("new.yaml", classManifest(newerPin))
	l.run(0, "check -f new.yaml --kubeconfig "+os.Getenv("KUBECONFIG"), "ImageInOrder")
}

func TestCheckReadsUpstreamsExamples(t *testing.T) {
	var files []string
	if dir, ok := programs.Upstream(t, "karpenter/examples"); ok {
		files, _ = filepath.Glob(filepath.Join(dir, "*.yaml"))
	}
	l := newPinnedLaptop(t)
	l.write("own.yaml", classManifest("al2023@latest"))
	for _, file := range append(files, "own.yaml") {
		text, err := os.ReadFile(file)
		programs.Must(t, err)
		// Only that alias has images here.
		status := map[bool]int{false: 2}[strings.Contains(string(text), "alias: al2023@latest")]
		stdout := l.run(status, "check -o json --kubernetes-version 1.34 -f "+file)
		var result checkResult
		programs.Must(t, json.Unmarshal([]byte(stdout), &result))
		if len(result.Findings) != 1 || result.Findings[0].Kind() != "ec2nodeclass" {
			t.Errorf("%s gives %+v", file, result.Findings)
		}
	}
}
