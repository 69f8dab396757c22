package karpenter_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// failed has moved the class default to r2, whose nodes never register.
func failed(t *testing.T) *world {
	w := following(t, "rollbackOnFailure: false")
	w.spoil(w.shop.Cluster, ks.NeverRegisters)
	w.release(r2)
	w.says(w.sweeps(10), "attention NodesNotJoining")
	return w
}

func TestARollbackSendsNoOtherClassToTheFailedRelease(t *testing.T) {
	w := failed(t)
	w.add(ks.Class{Name: "next", Alias: r1}, ks.Pool{Name: "next"})
	w.command(rollout.Rollback, "", "default")
	w.loseLedger()
	w.sweeps(1)
	w.says(w.sweeps(5), "warning ImageFailed", "amiferry adopt next --retry")
	rigtest.Equal(t, "the next class", w.class("next").Alias(), r1)

	w.says(w.command(rollout.Retry, "", "next"), "changed FailureCleared")
	w.says(w.sweeps(1), "warning EditProposed")
}

func TestARevertedReleaseThatFailedIsNotProposedAgain(t *testing.T) {
	for name, clear := range map[string]func(*world){
		"adopt --retry": func(w *world) { w.says(w.command(rollout.Retry, "", "default"), "changed FailureCleared") },
		"a Ready node": func(w *world) {
			w.shop.Fate = nil
			w.add(ks.Class{Name: "trial", Alias: r2}, ks.Pool{Name: "trial", Nodes: 1})
			w.sweeps(2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "mode: propose")
			w.spoil(w.shop.Cluster, ks.NeverRegisters)
			w.release(r2)
			w.pin(r2)
			w.sweeps(10)
			w.pin(r1)
			w.saysOnly(w.sweeps(8), "ok NodeJoined", "warning ImageFailed")

			// A run with no config finds the same record.
			w.Config.Clusters[0].Name, w.Config.Clusters[0].Mode = "", config.Propose
			w.Alias("", "shop")
			w.says(w.visit(fleet.Visit{DryRun: true}), "warning ImageFailed")
			w.Config.Clusters[0].Name = "shop"

			clear(w)
			w.says(w.sweeps(1), "warning EditProposed")
			rigtest.Equal(t, "writes to the cluster", w.writes(), 0)
		})
	}
}

func TestRollbackPassesOverAFailedRelease(t *testing.T) {
	w := failed(t)
	w.release(r3)
	w.sweeps(6)
	w.isOn(r3)
	w.command(rollout.Rollback, "", "default")
	w.isOn(r1)
}

func TestCommandsAgreeWithOKDs(t *testing.T) {
	w := following(t, "")
	w.add(ks.Class{Name: "b", Alias: r1})
	w.must(w.shop.Client.Patch(t.Context(), ks.Classes, "b", okdsim.Object(`metadata: {annotations: {amiferry/ignore: " True"}}`)))
	w.release(r2)
	w.saysOnly(w.command(rollout.Rollback, "", "default", "typo"), "attention NoSuchNodeClass")
	w.isOn(r2)
	w.says(w.command(rollout.Rollback, "", "default", "b"), "attention Ignored")
	w.isOn(r1)
}

func TestAClassThatTerraformManagesIsNotAdopted(t *testing.T) {
	for _, manager := range []string{"Terraform", "HashiCorp", "terraform-provider-kubectl"} {
		w := newWorld(t, "mode: follow")
		api := rest.CopyConfig(w.shop.API.Config())
		api.UserAgent = manager
		terraform, err := kube.New(api)
		w.must(err)
		w.must(terraform.Patch(t.Context(), ks.Classes, "default", okdsim.Object(`spec: {detailedMonitoring: true}`)))
		w.says(w.command(rollout.Adopt, "", "default"), "attention NotDone", "Terraform")
	}
}

func TestNodesThatNeverRegisterAreSeenWithoutThePoolsHealth(t *testing.T) {
	for fate, want := range map[ks.Fate]string{ks.NeverRegisters: r1, ks.Joins: r2} {
		w := newWorld(t, "mode: follow")
		w.shop.NoRegistrationHealth, w.shop.JoinTime = true, 7*time.Minute
		w.add(ks.Class{Name: "old", Alias: r1}, ks.Pool{Name: "old", Nodes: 1})
		w.sweeps(4)
		w.command(rollout.Adopt, "", "old")
		w.spoil(w.shop.Cluster, fate)
		w.release(r2)
		w.sweeps(1)
		rigtest.Equal(t, "the pin at first", w.class("old").Alias(), r2)
		for i := range 12 {
			if fate == ks.Joins { // its nodes come and go with their work
				w.shop.Scale("old", min(1, (i+1)%3))
			}
			w.sweeps(1)
		}
		rigtest.Equal(t, "the pin an hour later", w.class("old").Alias(), want)
	}
}

func TestNodesThatNeverRegisterGetNoAllClearBetweenTwoTries(t *testing.T) {
	w := newWorld(t, "mode: follow, rollbackOnFailure: false")
	w.shop.NoRegistrationHealth = true
	w.add(ks.Class{Name: "old", Alias: r1}, ks.Pool{Name: "old", Nodes: 1})
	w.sweeps(4)
	w.command(rollout.Adopt, "", "old")
	w.spoil(w.shop.Cluster, ks.NeverRegisters)
	w.release(r2)
	w.sweeps(13)
	for range 4 {
		found := w.sweeps(1)
		if !slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Object == "nodepool/old" && f.Reason == finding.NodesNotJoining }) {
			t.Errorf("the pool seems well in %q", rigtest.Gist(found))
		}
	}
}
