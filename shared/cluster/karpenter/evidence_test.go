package karpenter_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func (w *world) platform() karpenter.Platform {
	return karpenter.Platform{Account: w.Fleet().Jobs(w.Config.Clusters[0]).Account, Ledger: w.Ledger, Clock: w.Clock}
}

func (w *world) checkFile(kubernetes, text string) []finding.Finding {
	manifests, err := input.Manifests("nodes.yaml", []byte(text))
	w.must(err)
	found, err := w.platform().CheckManifests(w.T.Context(), manifests, cluster.Target{Region: rig.Region, Kubernetes: kubernetes})
	w.must(err)
	return found
}

// A webhook may rewrite the copy, and after an upgrade Karpenter resolves the last version's images for some minutes.
func TestACanaryOnAnotherImageProvesNothing(t *testing.T) {
	w := following(t, defaultCanary)
	w.spoil(w.shop.Cluster, ks.NeverReady)
	w.all = nil
	w.release(r2)
	classes, _ := w.canaries()
	w.must(w.shop.SetAlias(t.Context(), classes[0].Name, r1))
	w.all = append(w.all, w.shop)
	w.says(w.sweeps(3), "waiting CanaryBlocked", w.aws.Image(r1, "1.34", ks.X86).ID)
	w.says(w.sweeps(14), "attention ImageFailed")
	rigtest.Equal(t, "the class's generation", w.class("default").Generation, 1)
}

func TestAnIdlePoolsCanaryIsOfAKindThatThePoolLaunches(t *testing.T) {
	for families, want := range map[string][]string{
		"m7g, c6gn":  {"arm64", "gpu-count DoesNotExist"},
		"g5, m5":     {"amd64", "gpu-count DoesNotExist"},
		"g5, inf2":   {"amd64", "gpu-count Exists"},
		"g5g":        {"arm64", "gpu-count Exists"},
		"c7g, c7i":   {"amd64", "gpu-count DoesNotExist"},
		"trn1, inf2": {"amd64", "accelerator-count Exists"},
	} {
		w := following(t, defaultCanary)
		w.shop.Scale("general", 0)
		w.must(w.shop.Client.Patch(t.Context(), ks.Pools, "general",
			okdsim.Object(`spec: {template: {spec: {requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [%s]}]}}}`, families)))
		w.release(r2)
		w.sweeps(1)
		_, claims := w.canaries()
		if len(claims) != 1 || !slices.ContainsFunc(claims[0].Spec.Requirements, func(r ks.Requirement) bool { return slices.Equal(r.Values, want[:1]) }) ||
			!slices.ContainsFunc(claims[0].Spec.Requirements, func(r ks.Requirement) bool { return r.Key+" "+r.Operator == "karpenter.k8s.aws/instance-"+want[1] }) {
			t.Errorf("%s: want one claim with %q, got %+v", families, want, claims)
		}
	}
}

func TestAPoolsInstanceTypesSayWhichArchitectureItNeeds(t *testing.T) {
	w := newWorld(t, "")
	for requirement, want := range map[string]string{
		"karpenter.k8s.aws/instance-family, values: [m7g, im4gn, a1]":    "attention VariantMissing",
		"node.kubernetes.io/instance-type, values: [t4g.large]":          "attention VariantMissing",
		"karpenter.k8s.aws/instance-cpu-manufacturer, values: [aws]":     "attention VariantMissing",
		"karpenter.k8s.aws/instance-family, values: [m7g, m7i-flex]":     "ok ImageInOrder",
		"karpenter.k8s.aws/instance-cpu-manufacturer, values: [aws,amd]": "ok ImageInOrder",
	} {
		found := w.checkFile("1.34", `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a}, spec: {amiFamily: AL2023, amiSelectorTerms: [{id: `+w.aws.Image(r1, "1.34", ks.X86).ID+`}]}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, name: a}, requirements: [{operator: In, key: `+requirement+`}]}}}}`)
		rigtest.Equal(t, requirement, rigtest.Gist(found), []string{want})
	}
}

// The mark does not say with which user data, or on which version of Kubernetes.
func TestANodeThatAnotherClassOnceHadSparesNoCanary(t *testing.T) {
	w := following(t, defaultCanary)
	w.aws.Release(r2, "1.34")
	w.add(ks.Class{Name: "early", Alias: r2, Annotations: map[string]string{"amiferry/joined": r2 + "/x86_64"}})
	w.spoil(w.shop.Cluster, ks.NeverReady)
	w.sweeps(2)
	rigtest.Equal(t, "the class's generation", w.class("default").Generation, 1)
}

// A node that waits for its GPUs, or behind a startup taint, is Ready and runs pods while its claim is not initialized.
func TestAClaimWhoseNodeHasCeasedToBeReadyIsNotDeleted(t *testing.T) {
	w := following(t, "rollbackOnFailure: false")
	w.spoil(w.shop.Cluster, ks.NeverReady)
	w.release(r2)
	w.sweeps(1)
	claims := w.claimsOn(r2)
	for _, status := range []string{"True", "False"} {
		w.Clock.Advance(time.Minute)
		w.must(w.shop.Client.PatchStatus(t.Context(), ks.NodeObjects, "ip-"+claims[0],
			okdsim.Object(`status: {conditions: [{type: Ready, status: %q, lastTransitionTime: %q}]}`, status, w.Clock.Now().UTC().Format(time.RFC3339))))
	}
	w.command(rollout.Rollback, "", "default")
	w.says(w.sweeps(2), "attention NodesNotJoining", "kubectl delete nodeclaim/"+claims[0])
	rigtest.Equal(t, "claims", w.claimsOn(r2), claims[:1])
}

func TestNoWorkerIsReadyUnlessItsNodeSaysSo(t *testing.T) {
	w := following(t, "")
	ready := func() (n int) {
		for _, workers := range w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]}).Workers {
			if workers.Ready {
				n += workers.Count
			}
		}
		return n
	}
	w.must(w.shop.Lose(t.Context(), w.claimsOn(r1)[0]))
	rigtest.Equal(t, "ready workers", ready(), 3)
	w.shop.API.Before = func(r kubesim.Request) error {
		if r.Plural == "nodes" {
			return apierrors.NewForbidden(schema.GroupResource{Resource: r.Plural}, "", errors.New(`User "amiferry" cannot do that`))
		}
		return nil
	}
	rigtest.Equal(t, "ready workers, with no right to list Nodes", ready(), 0)
}

func TestCheckDoesNotCallAClassOKThatIsNotReady(t *testing.T) {
	w := newWorld(t, "")
	w.shop.Fate = func(image.Image) ks.Fate { return ks.Denied }
	w.karpenter()
	live, err := w.platform().CheckUpgrade(t.Context(), cluster.Request{Client: w.shop.Client, Settings: w.Config.Clusters[0]}, "1.34")
	w.must(err)
	w.says(live, "warning ClassNotReady", "ValidationSucceeded is False")

	for status, want := range map[string]string{"True": "ok ImageInOrder", "False": "warning ClassNotReady"} {
		w.saysOnly(w.checkFile("1.34", `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a, generation: 2}, spec: {amiSelectorTerms: [{alias: `+r1+`}]},
status: {conditions: [{type: Ready, status: "`+status+`", observedGeneration: 2, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`), want)
	}
}

func TestDriftThatGivesNoNodeOfOneArchitectureIsNotOKForDays(t *testing.T) {
	w := following(t, "")
	w.must(w.shop.AddPool(t.Context(), ks.Pool{Name: "arm", Class: "default", Variant: ks.Arm, Nodes: 1}))
	w.karpenter()
	w.shop.Fate = func(img image.Image) ks.Fate { return map[bool]ks.Fate{true: ks.NoCapacity}[img.Arch == image.Arm] }
	w.release(r2)
	w.sweeps(2)
	// A simulated pool launches one kind, so the other's node is handed to it.
	w.all = nil
	w.must(w.shop.Client.Patch(t.Context(), ks.Claims, w.claimsOn(r1)[0], okdsim.Object(`metadata: {labels: {%s: general}}`, ks.LabelPool)))
	w.saysOnly(w.step(2*time.Hour), "ok NodesDrifting")
	w.saysOnly(w.step(day), "warning NodesDrifting")
}

func TestCheckSaysThatItHadNoVersionOfKubernetes(t *testing.T) {
	w := newWorld(t, "")
	w.says(w.checkFile("", `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a}, spec: {amiFamily: AL2023, amiSelectorTerms: [{id: `+w.aws.Image(r1, "1.34", ks.X86).ID+`}]}}`),
		"ok ImageInOrder", "was not checked", "--kubernetes-version")
}
