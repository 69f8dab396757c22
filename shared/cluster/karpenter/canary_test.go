package karpenter_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// canaries lists the classes and the claims that amiferry has made.
func (w *world) canaries() (classes []ks.NodeClass, claims []ks.NodeClaim) {
	classes, classesErr := kube.List[ks.NodeClass](w.T.Context(), w.shop.Client, ks.Classes)
	claims, claimsErr := w.shop.Claims(w.T.Context())
	w.must(errors.Join(classesErr, claimsErr))
	return slices.DeleteFunc(classes, func(c ks.NodeClass) bool { return !strings.HasPrefix(c.Name, "amiferry-") }),
		slices.DeleteFunc(claims, func(c ks.NodeClaim) bool { return !strings.HasPrefix(c.Name, "amiferry-") })
}

func (w *world) hasCanaries(want int) {
	w.T.Helper()
	classes, claims := w.canaries()
	rigtest.Equal(w.T, "canaries' classes and claims", []int{len(classes), len(claims)}, []int{want, want})
}

func (w *world) canariesMade() int {
	return len(slices.DeleteFunc(w.shop.API.TakeRequests(), func(r kubesim.Request) bool { return r.Method != http.MethodPost || r.Plural != ks.Claims.Plural }))
}

func TestAGoodReleasePassesACanaryForEachVariant(t *testing.T) {
	w := following(t, defaultCanary)
	w.must(w.shop.AddPool(t.Context(), ks.Pool{Name: "gpu", Class: "default", Variant: ks.ArmNvidia, Nodes: 1}))
	w.must(w.shop.AddPool(t.Context(), ks.Pool{Name: "idle", Class: "default", Variant: ks.X86Neuron}))
	w.says(w.release(r2), "waiting CanaryStarting", "2 on-demand instances (arm64 nvidia, x86_64 standard)")
	w.sweeps(1)
	w.hasCanaries(2)
	classes, claims := w.canaries()
	var booted []string
	for i, claim := range claims {
		booted = append(booted, claim.Status.ImageID)
		onDemand := slices.ContainsFunc(claim.Spec.Requirements, func(r ks.Requirement) bool { return slices.Equal(r.Values, []string{"on-demand"}) })
		got := fmt.Sprint(onDemand, claim.Labels[ks.LabelPool], claim.Spec.Taints, claim.Spec.ExpireAfter, classes[i].Spec.Role, " ", classes[i].Spec.Profile)
		rigtest.Equal(t, "the canary", got, "true[{amiferry/canary NoSchedule}]12h shop_node")
	}
	slices.Sort(booted)
	rigtest.Equal(t, "images", booted, slices.Sorted(slices.Values([]string{w.aws.Image(r2, "1.34", ks.X86).ID, w.aws.Image(r2, "1.34", ks.ArmNvidia).ID})))
	rigtest.Equal(t, "claims on it", len(w.claimsOn(r2)), 2)
	w.isOn(r1)

	w.says(w.sweeps(1), "changed NewRelease")
	w.hasCanaries(0)
}

func TestABadReleaseReachesNoClass(t *testing.T) {
	for name, fate := range badFates {
		for _, queue := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				w := following(t, defaultCanary)
				w.spoil(w.shop.Cluster, fate)
				w.shop.InterruptionQueue = queue
				w.release(r2)
				w.sweeps(6)
				w.loseLedger()
				w.saysOnly(w.sweeps(8), "ok NodeJoined", "attention ImageFailed")
				w.hasCanaries(0)
				rigtest.Equal(t, "canaries", w.canariesMade(), map[bool]int{false: 1}[fate == ks.Denied])
				rigtest.Equal(t, "the class's generation", w.class("default").Generation, 1)
			})
		}
	}
}

func TestACanaryWithNoCapacitySaysNothingOfTheRelease(t *testing.T) {
	w := following(t, defaultCanary)
	w.spoil(w.shop.Cluster, ks.NoCapacity)
	w.release(r2)
	w.says(w.sweeps(24), "attention CanaryBlocked", "3 canaries gave no verdict", "no capacity")
	rigtest.Equal(t, "canaries", w.canariesMade(), 3)
	w.hasCanaries(0)
	w.shop.Fate = nil
	w.says(w.command(rollout.Retry, "", "default"), "changed FailureCleared")
	w.sweeps(3)
	w.isOn(r2)
}

func TestACanaryThatExpiredHasNotFailed(t *testing.T) {
	w := following(t, defaultCanary)
	w.shop.JoinTime = 7 * time.Minute
	w.release(r2)
	w.sweeps(2)
	w.step(day)
	w.sweeps(6)
	w.isOn(r2)
}

func TestClassesShareACanaryOnlyIfTheyAreAlike(t *testing.T) {
	w := following(t, defaultCanary)
	for i := range 14 {
		name := fmt.Sprint("class-", i)
		w.add(ks.Class{Name: name, Alias: r1, Labels: map[string]string{"argocd.argoproj.io/instance": "nodes"}})
		w.must(w.shop.Client.Patch(t.Context(), ks.Classes, name, okdsim.Object(`spec: {userData: "%d"}`, min(i, 11))))
	}
	w.release(r2)
	w.sweeps(1)
	w.hasCanaries(10)
	classes, _ := w.canaries()
	rigtest.Equal(t, "the copy's labels", classes[0].Labels, map[string]string{rollout.MarkCanary: "true"})
	gists := rigtest.Gist(w.sweeps(6))
	rigtest.Equal(t, "proposals", len(slices.DeleteFunc(gists, func(g string) bool { return g != "warning EditProposed" })), 14)
	rigtest.Equal(t, "canaries", w.canariesMade(), 13)
}

func TestAPinIsUndoneThoughItsCanaryPassed(t *testing.T) {
	w := following(t, defaultCanary)
	w.release(r2)
	w.sweeps(1)
	w.spoil(w.shop.Cluster, ks.NeverRegisters)
	w.says(w.sweeps(1), "changed NewRelease")
	w.saysOnly(w.sweeps(12), "ok NodeJoined", "warning ImageFailed")
	w.isOn(r1)

	// A job that is run again must not pass on the nodes of the earlier pin.
	waiter := wait.Waiter{Clock: w.Clock, ForNodes: true}
	w.says(wait.Findings(waiter.Outcomes(t.Context(), w.Fleet(), fleet.Visits(w.Config.Clusters[:1], false))), "attention NodeNotJoined", "was rolled back")
}

func TestAnIdleClusterBootsACanaryForALaterOne(t *testing.T) {
	w := following(t, "after: [staging]", entry("staging", "mode: follow, "+defaultCanary))
	w.all[1].Scale("general", 0)
	w.aws.Release(r2, "1.34")
	w.must(w.all[1].SetAlias(t.Context(), "default", r2))
	w.sweeps(5)
	w.isOn(r2)
}

func TestWithTheEarlierRightsItGoesOnAndAsksOnceForConnect(t *testing.T) {
	w := following(t, defaultCanary)
	w.shop.API.Before = func(r kubesim.Request) error {
		if r.Manager == kube.Manager && (r.Plural == "nodes" || r.Method == http.MethodPost || r.Method == http.MethodDelete) {
			return apierrors.NewForbidden(schema.GroupResource{Resource: r.Plural}, "", errors.New(`User "amiferry" cannot do that`))
		}
		return nil
	}
	w.release(r2)
	found := w.sweeps(12)
	w.saysOnly(found, "ok NodeJoined", "waiting CanaryStarting", "warning NodesUnreadable")
	w.says(found, "warning NodesUnreadable", "amiferry connect")
	rigtest.Equal(t, "told", w.Told(), []string{"warning NodesUnreadable"})
	w.says(w.visit(fleet.Visit{SkipGates: true}), "changed GatesSkipped")
}

func TestACopyAloneGetsNoClaimUnderAFreeze(t *testing.T) {
	w := following(t, defaultCanary)
	w.shop.API.Before = func(r kubesim.Request) error {
		if r.Method == http.MethodPost && r.Plural == ks.Claims.Plural {
			return apierrors.NewServiceUnavailable("down")
		}
		return nil
	}
	w.release(r2)
	w.sweeps(1)
	classes, claims := w.canaries()
	rigtest.Equal(t, "canaries' classes and claims", []int{len(classes), len(claims)}, []int{1, 0})

	w.shop.API.Before = nil
	_, err := w.Book().Give(t.Context(), control.Control{Kind: control.Freeze}, time.Hour)
	w.must(err)
	w.sweeps(2)
	rigtest.Equal(t, "canaries", w.canariesMade(), 0)
	w.hasCanaries(0)
	w.sweeps(16)
	w.isOn(r2)
}

func TestEachReleaseWhoseCanaryFailsIsSent(t *testing.T) {
	w := following(t, defaultCanary)
	w.shop.Fate = func(img image.Image) ks.Fate {
		return map[bool]ks.Fate{true: ks.DiesAtLaunch}[w.aws.AliasOf(img.ID) != r1]
	}
	for _, release := range []string{r2, r3} {
		w.release(release)
		w.sweeps(6)
		var sent []finding.Finding
		for _, m := range w.TakeMessages() {
			sent = append(sent, m.Findings...)
		}
		w.says(sent, "attention ImageFailed", release+" is held")
	}
}
