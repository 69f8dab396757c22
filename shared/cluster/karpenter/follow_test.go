package karpenter_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func (w *world) spoil(eks *ks.Cluster, fate ks.Fate) {
	eks.Fate = func(img image.Image) ks.Fate {
		if w.aws.AliasOf(img.ID) == r2 {
			return fate
		}
		return ks.Joins
	}
}

func TestAChangeIsFollowedToTheLastNode(t *testing.T) {
	w := following(t, "")
	w.shop.JoinTime = 7 * time.Minute
	w.saysOnly(w.release(r2), "changed NewRelease", "waiting AwaitingKarpenter")
	w.says(w.sweeps(1), "ok NodesDrifting", "1 node starting", "4 nodes still to replace: 4 in pool general (budget 50%)")
	w.says(w.sweeps(1), "changed NodeJoined", "first node on "+r2, "pool general")
	w.says(w.sweeps(1), "ok NodesDrifting", "1 ready node", "3 nodes still to replace")
	w.writes()
	w.says(w.sweeps(5), "ok NodeJoined", "4 ready nodes")
	rigtest.Equal(t, "later writes", w.writes(), 0)
	rigtest.Equal(t, "told", w.Told(), []string{"changed NewRelease", "waiting AwaitingKarpenter", "changed NodeJoined"})
}

func TestAChangeThatKarpenterNeverResolves(t *testing.T) {
	w := following(t, "")
	w.all = nil
	w.release(r2)
	w.saysOnly(w.sweeps(1), "waiting AwaitingKarpenter")
	w.says(w.sweeps(1), "attention ClassNotReady", "generation 2")
}

func TestAKarpenterWhoseConditionsNameNoGeneration(t *testing.T) {
	w := following(t, "")
	w.shop.NoGenerations = true
	w.saysOnly(w.sweeps(4), "ok NodeJoined")

	// Only the status's images show that a patch has yet to take effect.
	w.all = nil
	w.saysOnly(w.release(r2), "changed NewRelease", "waiting AwaitingKarpenter")
	out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]})
	rigtest.Equal(t, "nodes", out.Images[0].Nodes, cluster.NodesExpected)
	w.all = append(w.all, w.shop)
	w.says(w.sweeps(5), "ok NodeJoined", r2, "4 ready nodes")
}

func TestAdoptSaysTheCostThoughNothingIsDue(t *testing.T) {
	w := newWorld(t, "mode: follow, soak: 5d")
	w.says(w.command(rollout.Adopt, "", "default"), "changed Adopted", "no newer release", "At each move, 4 nodes will drift: 4 in pool general")
	w.release(r2)
	w.says(w.command(rollout.Adopt, "", "default"), "changed Adopted", "soaks until", "At each move, 4 nodes will drift")
}

func TestARollbackStaysUntilANewerRelease(t *testing.T) {
	w := following(t, "")
	w.release(r2)
	w.release(r3)
	w.sweeps(4)
	w.says(w.command(rollout.Rollback, "v20260825", "default"), "changed RolledBack", "4 nodes will drift")
	w.says(w.command(rollout.Rollback, "", "default"), "ok RolledBack")
	w.step(day)
	w.loseLedger()
	w.saysOnly(w.sweeps(3), "ok NodeJoined")
	w.isOn(r1)
	w.release(r4)
	w.isOn(r4)

	w.command(rollout.Rollback, "")
	w.isOn(r1)
	w.command(rollout.Adopt, "", "default")
	w.sweeps(1)
	w.isOn(r4)
}

func TestRollbacksThatAreRefused(t *testing.T) {
	w := newWorld(t, "deny: [v20260801]")
	w.aws.Publish("al2023@v20260802", "1.34", ks.X86)
	w.release("al2023@v20260803")
	w.aws.Recommend(r0)
	w.sweeps(1)
	w.release(r2)
	for to, why := range map[string]string{
		"": "knows of no earlier release", "v20260901": "not a release before", "v20260825": "not a release before", "v20250101": "no image for Kubernetes 1.34",
		"v20260801": "in deny", "v20260802": "no x86_64 standard image for pool general", "v20260803": "was recalled",
	} {
		w.says(w.command(rollout.Rollback, to, "default"), "attention RollbackRefused", why)
	}
	rigtest.Equal(t, "writes", w.writes(), 0)
}

func TestReleaseRemovesEveryMarkAndDriftsNothing(t *testing.T) {
	w := following(t, "")
	w.release(r2)
	w.sweeps(3)
	before := w.class("default").Generation
	w.EC2.Fail("", "", -1, ec2sim.ErrDenied)
	w.saysOnly(w.command(rollout.Unmark, ""), "changed Released")
	w.EC2.Heal()
	rigtest.Equal(t, "marks", w.class("default").Annotations, nil)
	rigtest.Equal(t, "generation", w.class("default").Generation, before)
	w.says(w.release(r3), "warning EditProposed", "not been adopted")
}

func TestAfterOneUndoItOnlyProposes(t *testing.T) {
	for name, undo := range map[string]func(w *world, before ks.NodeClass){
		"the alias":                         func(w *world, _ ks.NodeClass) { w.pin(r1) },
		"the alias, and the ledger is lost": func(w *world, _ ks.NodeClass) { w.pin(r1); w.loseLedger() },
		"the marks too": func(w *world, before ks.NodeClass) {
			w.must(w.shop.Client.Patch(t.Context(), ks.Classes, "default", json.RawMessage(`{"metadata": {"annotations": null}}`)))
			marks, _ := json.Marshal(before.Annotations)
			w.must(w.shop.Client.Patch(t.Context(), ks.Classes, "default", json.RawMessage(fmt.Sprintf(`{"metadata": {"annotations": %s}}`, marks))))
			w.pin(r1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := following(t, "")
			before := w.class("default")
			w.release(r2)
			undo(w, before)
			findings := w.sweeps(3)
			w.says(findings, "attention PatchUndone", "amiferry adopt default")
			w.says(findings, "ok RolledBack", r2)
			w.isOn(r1)

			// The person commits the edit. Whatever undid the last patch would undo the next.
			w.pin(r2)
			w.loseLedger()
			w.saysOnly(w.sweeps(3), "ok NodeJoined")
			w.says(w.release(r3), "warning EditProposed", "undid")
			w.command(rollout.Adopt, "", "default")
			w.sweeps(1)
			w.isOn(r3)
		})
	}
}

func TestAPersonsMoveForwardIsNoUndo(t *testing.T) {
	w := following(t, "soak: 1d")
	w.release(r2)
	w.step(day)
	w.release(r3)
	w.pin(r3)
	w.sweeps(2)
	w.release(r4)
	w.step(day)
	w.isOn(r4)
}

func TestAfter(t *testing.T) {
	start := func(t *testing.T, settings, staging string) (*world, *ks.Cluster) {
		w := following(t, "after: [staging], "+settings, entry("staging", staging))
		return w, w.all[1].Cluster
	}
	t.Run("waits for a node", func(t *testing.T) {
		w, staging := start(t, "", "mode: follow")
		staging.JoinTime = 9 * time.Minute
		w.release(r2)
		w.says(w.sweeps(1), "waiting AwaitingCluster", "staging")
		w.isOn(r1)
		w.sweeps(2)
		w.isOn(r2)
	})
	t.Run("holds a release that failed", func(t *testing.T) {
		w, staging := start(t, "", "mode: follow")
		w.spoil(staging, ks.NeverRegisters)
		w.release(r2)
		w.says(w.sweeps(12), "warning FailedEarlier", "fail to register", "--skip-gates")
		w.isOn(r1)
	})
	t.Run("holds a release that was rolled back though its nodes joined", func(t *testing.T) {
		w, _ := start(t, "soak: 2d", "mode: follow")
		w.release(r2)
		w.sweeps(3)
		w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[1], Command: rollout.Command{Verb: rollout.Rollback}})
		w.step(day)
		w.release(r3)
		w.sweeps(3)
		w.says(w.step(day), "warning FailedEarlier", "rolled back in staging")
		w.isOn(r1)
		w.step(day)
		w.isOn(r1) // staging has been silent for a day
		w.sweeps(1)
		w.isOn(r3)
	})
	t.Run("takes a release that staging has left behind", func(t *testing.T) {
		w, _ := start(t, "soak: 10d", "mode: follow")
		w.release(r2)
		w.step(7 * day)
		w.release(r3)
		w.sweeps(4)
		w.step(3 * day)
		w.sweeps(1)
		w.isOn(r2)
	})
	t.Run("goes by a staging on latest", func(t *testing.T) {
		w, staging := start(t, "", "")
		w.must(staging.SetAlias(t.Context(), "default", "al2023@latest"))
		w.sweeps(1)
		w.release(r2)
		w.isOn(r1)
		w.step(day)
		w.sweeps(1)
		w.isOn(r2)
	})
	for why, prepare := range map[string]func(*world, *ks.Cluster){
		"staging is idle": func(w *world, staging *ks.Cluster) {
			staging.Scale("general", 0)
			w.must(staging.SetAlias(t.Context(), "default", r2))
		},
		"staging has nothing that follows it": func(*world, *ks.Cluster) {},
		"staging runs no arm64 nodes": func(w *world, staging *ks.Cluster) {
			w.must(staging.SetAlias(t.Context(), "default", r2))
			w.must(w.shop.AddPool(t.Context(), ks.Pool{Name: "arm", Class: "default", Variant: ks.Arm}))
		},
	} {
		t.Run(why, func(t *testing.T) {
			w, staging := start(t, "", "")
			w.release(r2)
			prepare(w, staging)
			w.says(w.sweeps(3), "waiting GateStuck", why)
			w.isOn(r1)
		})
	}
}

func TestARollbackThatIsUndoneAtOnceIsNotMadeAgain(t *testing.T) {
	for _, to := range []string{"", "v20260825"} {
		w := following(t, "")
		w.release(r2)
		w.sweeps(3)
		w.Clock.OnAdvance(func() { w.pin(r2) })
		w.writes()
		w.says(w.command(rollout.Rollback, to, "default"), "attention PatchUndone", "within seconds")
		rigtest.Equal(t, "writes", w.writes(), 1)
	}
}

func TestAClassThatGoesBackAwaitsANewNode(t *testing.T) {
	w := following(t, "")
	w.shop.JoinTime = 7 * time.Minute
	w.release(r2)
	w.says(w.sweeps(3), "ok NodesDrifting", "3 nodes still to replace")
	w.command(rollout.Rollback, "", "default")
	nodes := func() cluster.Nodes {
		return w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]}).Images[0].Nodes
	}
	w.sweeps(1)
	rigtest.Equal(t, "beside its older nodes", nodes(), cluster.NodesExpected)
	w.sweeps(6)
	rigtest.Equal(t, "in the end", nodes(), 0)
}
