package nodegroup_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestSmallestGoesFirstAndProductionFollowsItsBake(t *testing.T) {
	w := newWorld(t, group{Name: "web", Nodes: 3})
	staging := w.withStaging("bake: 2h", group{Name: "a-big", Nodes: 5}, group{Name: "b-small", Nodes: 2}, group{Name: "c-empty"}, group{Name: "d-minimal", Nodes: 1, Minimal: true})
	staging.Add(group{Name: "unadopted", Release: old, Nodes: 1})
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(20), "waiting Baking", "")
	w.updated(staging, "b-small c-empty d-minimal a-big")
	w.updated(w.prod, "")
	ft.Says(t, w.sweeps(12), "ok ImageInOrder", next)
	w.updated(w.prod, "web")
}

func TestAReleaseWhoseNodesNeverJoinCostsOneUpdate(t *testing.T) {
	w := newWorld(t, group{Name: "web", Nodes: 3})
	staging := w.withStaging("", group{Name: "big", Nodes: 5}, group{Name: "small", Nodes: 1}, group{Name: "empty"})
	staging.Fate = always(groupsim.NeverJoins)
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(30), "warning FailedEarlier", "new nodes are not joining")
	ft.Says(t, w.visit(staging, fleet.Visit{DryRun: true}).Findings, "attention UpdateFailed", "NodeCreationFailure")

	// EKS's list of updates tells the failure again. The adoptions are lost, which moves nothing.
	w.Ledger.Wipe()
	ft.Says(t, w.sweeps(3), "warning FailedEarlier", "")
	w.updated(staging, "small:failed")
	w.updated(w.prod, "")
}

func TestLackOfCapacityIsTriedThreeTimes(t *testing.T) {
	w := newWorld(t, group{Name: "big", Nodes: 5}, group{Name: "small", Nodes: 1})
	w.prod.Fate = always(groupsim.NoCapacity)
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(6), "warning UpdateFailed", "InsufficientInstanceCapacity")
	ft.Says(t, w.sweeps(50), "attention CanaryBlocked", "adopt nodegroup/small --retry")
	w.updated(w.prod, "small:failed small:failed small:failed")
	w.prod.Fate = nil
	w.do(rollout.Retry, "small")
	w.sweeps(6)
	w.updated(w.prod, "small:failed small:failed small:failed small big")
}

func TestPodsThatStayHaltTheCluster(t *testing.T) {
	w := newWorld(t, group{Name: "small", Nodes: 2}, group{Name: "arm", Nodes: 5, AMIType: "AL2023_ARM_64_STANDARD"})
	w.prod.Fate = always(groupsim.PodsStay)
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(20), "attention UpdateFailed", "more than one image")
	for _, p := range w.visit(w.prod, fleet.Visit{SkipGates: true}).Releases {
		if p.GivenUp() || p.Version == nextAlias && p.Joined {
			t.Errorf("it says nothing of the image, and got %+v", p)
		}
	}
	w.prod.Fate = nil
	w.do(rollout.Adopt, "arm")
	ft.Says(t, w.do(rollout.Retry), "attention NotDone", "must be named")
	w.sweeps(3)
	w.updated(w.prod, "small:failed")
	w.do(rollout.Retry, "small")
	w.sweeps(6)
	w.updated(w.prod, "small:failed small arm")
}

func TestAnEmptyOrMinimalGroupNeedsAnotherToVouch(t *testing.T) {
	const gpu = "AL2023_x86_64_NVIDIA"
	for name, g := range map[string]group{"empty": {Name: "gpu", AMIType: gpu}, "minimal": {Name: "gpu", AMIType: gpu, Nodes: 2, Minimal: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, g, group{Name: "plain", Nodes: 3})
			w.eks.Release(nextAlias)
			ft.Says(t, w.sweeps(8), "waiting GateStuck", "x86_64 nvidia")
			staging := w.withStaging("", group{Name: "plain", Nodes: 1})
			ft.Says(t, w.sweeps(8), "waiting GateStuck", "x86_64 nvidia")
			w.updated(w.prod, "plain")
			w.adopt(staging, group{Name: "gpu", AMIType: gpu, Nodes: 1})
			w.sweeps(8)
			w.updated(w.prod, "plain gpu")
		})
	}
}

func TestAGroupThatWasUpdatedEmptyProvesNothing(t *testing.T) {
	w := newWorld(t, group{Name: "web", Nodes: 3})
	staging := w.withStaging("", group{Name: "empty"})
	w.eks.Release(nextAlias)
	w.visit(staging, fleet.Visit{SkipGates: true})
	w.Clock.Advance(time.Hour)
	staging.Edit("empty", func(g *group) { g.Nodes = 1 })
	ft.Says(t, w.sweeps(6), "waiting GateStuck", "staging")
	w.updated(staging, "empty")
	w.updated(w.prod, "")
}

func TestAnUpdateWaitsForHealthAndForOthers(t *testing.T) {
	w := newWorld(t, group{Name: "small", Nodes: 1, Issues: map[string]string{"InstanceLimitExceeded": "Over the limit."}}, group{Name: "big", Nodes: 4})
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(3), "attention GroupUnhealthy", "Over the limit")
	w.prod.Edit("small", func(g *group) { g.Issues = nil })
	w.prod.Add(group{Name: "theirs", Release: old, Nodes: 1})
	ft.Must(t, w.prod.Update("theirs", groupsim.Request{Version: "1.34", Release: old}))
	ft.Says(t, w.sweeps(1), "waiting GroupUpdating", "for that of nodegroup/theirs")
	w.updated(w.prod, "theirs")
	w.sweeps(4)
	w.updated(w.prod, "theirs small big")
}

func TestEachKindOfGroupKeepsItsVersionOfKubernetes(t *testing.T) {
	w := newWorld(t)
	w.eks.Release(oldAlias, "1.33")
	w.eks.Release("bottlerocket@v1.9.0")
	w.adopt(w.prod, group{Name: "behind", Version: "1.33", Release: "1.33.1-20260801", Nodes: 1},
		group{Name: "fips", AMIType: "BOTTLEROCKET_ARM_64_NVIDIA_FIPS", Release: "1.9.0-431fe75a", Nodes: 2},
		group{Name: "rocket", AMIType: "BOTTLEROCKET_x86_64", Release: "1.9.0-431fe75a", Nodes: 3},
		group{Name: "fips-empty", AMIType: "BOTTLEROCKET_x86_64_FIPS", Release: "1.9.0-431fe75a"})
	w.eks.Release(nextAlias, "1.33", "1.34")
	w.eks.Release("bottlerocket@v1.10.0")
	ft.Says(t, w.sweeps(10), "waiting GateStuck", "x86_64 fips")
	w.updated(w.prod, "behind fips rocket")
	ft.Equal(t, "releases", []string{w.prod.Group("behind").Release, w.prod.Group("fips").Release}, []string{"1.33.8-20260808", "1.10.0-431fe75a"})
}

func TestAfterARevertItOnlyProposes(t *testing.T) {
	for name, sweepsBetween := range map[string]int{"after a look": 4, "between two looks": 1} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, group{Name: "a", Nodes: 1})
			w.eks.Release(nextAlias)
			w.sweeps(sweepsBetween)
			w.Clock.Advance(time.Minute)
			ft.Must(t, w.prod.Put("a", old))
			ft.Says(t, w.sweeps(1), "attention PatchUndone", next)
			w.eks.Release(lastAlias)
			ft.Says(t, w.sweeps(3), "warning EditProposed", "undid")
			w.updated(w.prod, "a a")
			w.do(rollout.Adopt, "a")
			w.sweeps(3)
			ft.Equal(t, "release", w.prod.Group("a").Release, last)
		})
	}
}

func TestAdoptionIsOfOneGroup(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.prod.Add(group{Name: "a", Release: old, Nodes: 1})
	ft.Says(t, w.do(rollout.Adopt), "attention NotDone", "adopt nodegroup/a")
	ft.Says(t, w.visit(w.prod, fleet.Visit{Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"a"}}}).Findings, "attention NoSuchObject", "nodegroup/a")
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(2), "warning EditProposed", "has not been adopted")
	w.updated(w.prod, "")
}

func TestWantOfRightsOnATemplateIsProposed(t *testing.T) {
	w := newWorld(t, group{Name: "small", Nodes: 1, HasTemplate: true}, group{Name: "big", Nodes: 2})
	w.prod.ChecksTemplates = true
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(4), "warning EditProposed", "ec2:RunInstances")
	w.updated(w.prod, "big")
	w.prod.ChecksTemplates = false
	w.do(rollout.Adopt, "small")
	w.sweeps(1)
	w.updated(w.prod, "big small")
}

func TestRollback(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1}, group{Name: "b", Nodes: 2})
	w.eks.Release(nextAlias)
	w.sweeps(1)
	ft.Says(t, w.do(rollout.Rollback, "a"), "attention RollbackRefused", "amiferry deny "+nextAlias)
	w.sweeps(6)
	ft.Says(t, w.do(rollout.Rollback), "attention RollbackRefused", "must be named")
	ft.Says(t, w.command(w.prod, rollout.Command{Verb: rollout.Rollback, To: "v20260101"}, "a"), "attention RollbackRefused", "has no image")
	w.prod.RefusesGoingBack = true
	ft.Says(t, w.do(rollout.Rollback, "a"), "attention RollbackRefused", "Allowed release version")
	w.updated(w.prod, "a b")

	w.prod.RefusesGoingBack, w.Config.Clusters[0].Mode = false, config.Report
	found := w.do(rollout.Rollback, "a", "b")
	ft.Says(t, found, "changed RolledBack", "cannot be stopped")
	ft.Says(t, found, "attention RollbackRefused", "one group is updated at a time")
	w.Config.Clusters[0].Mode = config.Follow
	w.sweeps(6)
	w.updated(w.prod, "a b a")
}

func TestTwoRunsAtOnceStartOneUpdate(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1}, group{Name: "arm", Nodes: 2, AMIType: "AL2023_ARM_64_STANDARD"})
	w.eks.Release(nextAlias)
	// The second run comes when the first has read everything. By then the other group is the smaller.
	w.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if err := run(); err != nil || call.Action != "DescribeInstances" || len(w.eks.TakeCalls()) == 0 || w.prod.Group("a").Nodes > 1 {
			return err
		}
		w.prod.Edit("a", func(g *group) { g.Nodes = 3 })
		w.visit(w.prod, fleet.Visit{})
		return nil
	}
	w.eks.TakeCalls()
	w.visit(w.prod, fleet.Visit{})
	w.updated(w.prod, "arm")
}

func TestARunThatDiesAtItsCallIsFinishedByTheNext(t *testing.T) {
	for name, arrives := range map[string]bool{"after it": true, "before it": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, group{Name: "a", Nodes: 1})
			w.eks.Release(nextAlias)
			ctx, die := context.WithCancel(t.Context())
			w.eks.Around = func(call groupsim.Call, run func() error) error {
				if call.Action != groupsim.UpdateVersion {
					return run()
				} else if die(); arrives {
					ft.Must(t, run())
				}
				return errors.New("no answer")
			}
			w.Fleet().Run(ctx, fleet.Visit{Cluster: w.Config.Clusters[0]})
			w.eks.Around = nil
			w.sweeps(4)
			w.updated(w.prod, "a")
			ft.Equal(t, "applied", w.visit(w.prod, fleet.Visit{DryRun: true}).Applied, map[string]string{"nodegroup/a": next})
		})
	}
}

func TestALapsedIntentDoesNotClaimAnOwnersUpdate(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.eks.Release(nextAlias)
	ctx, die := context.WithCancel(t.Context())
	w.eks.Around = func(call groupsim.Call, run func() error) error {
		if call.Action != groupsim.UpdateVersion {
			return run()
		}
		die()
		return errors.New("no answer")
	}
	w.Fleet().Run(ctx, fleet.Visit{Cluster: w.Config.Clusters[0]})
	w.eks.Around = nil
	w.Clock.Advance(4 * time.Minute)
	ft.Must(t, w.prod.Update("a", groupsim.Request{Version: "1.34", Release: next}))
	w.sweeps(4)
	ft.Equal(t, "amiferry's writes", len(w.visit(w.prod, fleet.Visit{DryRun: true}).Writes), 0)
}

func TestADamagedRecordMovesNothing(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	item, err := w.Ledger.Get(t.Context(), "nodegroups", "eu-west-1/prod")
	ft.Must(t, errors.Join(err, w.Ledger.Put(t.Context(), ledger.Item{Kind: item.Kind, Name: item.Name, Version: item.Version + 1, Body: []byte("[]")})))
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(1), "attention LedgerUnreadable", "")
	ft.Says(t, w.sweeps(1), "warning EditProposed", "has not been adopted")
	w.updated(w.prod, "")
}

func TestGoingFurtherBackUndoesNoRollback(t *testing.T) {
	for to, undone := range map[string]bool{old: false, last: true} {
		w := newWorld(t, group{Name: "a", Nodes: 1})
		for _, alias := range []string{nextAlias, lastAlias} {
			w.eks.Release(alias)
			w.sweeps(6)
		}
		ft.Says(t, w.do(rollout.Rollback, "a"), "changed RolledBack", next)
		w.sweeps(6)
		ft.Must(t, w.prod.Put("a", to))
		ft.Equal(t, "undone by "+to, slices.Contains(ft.Gist(w.sweeps(6)), "attention PatchUndone"), undone)
		w.updated(w.prod, "a a a a")
	}
}
