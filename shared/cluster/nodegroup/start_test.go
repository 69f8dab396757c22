package nodegroup_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const armType = "AL2023_ARM_64_STANDARD"

// afterTheLook visits prod, and makes a change once the run has read its groups.
func (w *world) afterTheLook(change func()) {
	w.eks.TakeCalls()
	w.EC2.Around = func(call ec2sim.Call, run func() error) error {
		err := run()
		if call.Action == "DescribeInstances" && change != nil && len(w.eks.TakeCalls()) > 0 {
			once := change
			change = nil
			once()
		}
		return err
	}
	w.visit(w.prod, fleet.Visit{})
	w.EC2.Around = nil
}

func TestAGroupThatChangedSinceTheLookIsNotUpdated(t *testing.T) {
	t.Run("a new one of its name", func(t *testing.T) {
		w := newWorld(t, group{Name: "a", Nodes: 1})
		w.eks.Release(nextAlias)
		w.afterTheLook(func() { w.prod.Add(group{Name: "a", Release: old, Nodes: 9}) })
		w.updated(w.prod, "")
	})
	t.Run("another version of Kubernetes", func(t *testing.T) {
		w := newWorld(t, group{Name: "a", Nodes: 1})
		w.eks.Release(nextAlias, "1.34", "1.35")
		w.afterTheLook(func() {
			w.prod.Edit("a", func(g *group) { g.Version, g.Release = "1.35", groupsim.ReleaseVersion(nextAlias, "1.35") })
		})
		w.updated(w.prod, "")
	})
}

// Its intent would have lapsed for other runs, and the window may have closed.
func TestASlowRunLooksAgainBeforeItUpdates(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.prod.Add(group{Name: "theirs", Release: old, Nodes: 1})
	w.eks.Release(nextAlias)
	w.afterTheLook(func() {
		ft.Must(t, w.prod.Update("theirs", groupsim.Request{Version: "1.34", Release: old}))
		w.Clock.Advance(4 * time.Minute)
	})
	w.updated(w.prod, "theirs")
}

func TestAFreezeHoldsTheGroupsThatAreLeft(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1}, group{Name: "b", Nodes: 2})
	w.eks.Release(nextAlias)
	w.sweeps(1)
	_, err := w.Give(t.Context(), control.Control{Kind: control.Freeze, Comment: "sale"}, 24*time.Hour)
	ft.Must(t, err)
	ft.Says(t, w.sweeps(5), "waiting Frozen", "sale")
	w.updated(w.prod, "a")
}

func TestOnlyARetryOfItsArchitectureClearsAFailure(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1}, group{Name: "arm", Nodes: 2, AMIType: armType})
	w.prod.Fate = always(groupsim.NeverJoins)
	w.eks.Release(nextAlias)
	w.sweeps(12)
	w.adopt(w.prod, group{Name: "new", Nodes: 5})
	w.sweeps(6)
	w.updated(w.prod, "a:failed arm:failed")
	w.do(rollout.Retry, "a")
	w.sweeps(12)
	w.updated(w.prod, "a:failed arm:failed a:failed")
}

// rollbackFrom is the command of that name, for the next release.
func (w *world) rollbackFrom() []finding.Finding {
	rel := controls.Release{Name: nextAlias}
	resolver := w.Resolver()
	visits, found := controls.Rollbacks(rel, resolver.Uses(w.T.Context(), rel))
	for _, v := range visits {
		v.Command.At = w.Clock.Now()
		found = append(found, w.Fleet().Run(w.T.Context(), v).Findings...)
	}
	return found
}

func TestRollbackFromFailsUntilEveryGroupIsOnItsWay(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1}, group{Name: "b", Nodes: 2})
	w.eks.Release(nextAlias)
	w.sweeps(6)
	ft.Equal(t, "the first run", ft.Gist(w.rollbackFrom()), []string{"changed RolledBack", "attention RollbackRefused"})
	ft.Equal(t, "one too soon", ft.Gist(w.rollbackFrom()), []string{"attention RollbackRefused"})
	w.sweeps(3)
	ft.Equal(t, "the last", ft.Gist(w.rollbackFrom()), []string{"changed RolledBack"})
	w.sweeps(6)
	w.updated(w.prod, "a b a b")
}

func TestRollbackFromUpdatesNoGroupThatNobodyNamed(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.do(rollout.Unmark, "a")
	w.eks.Release(nextAlias)
	ft.Must(t, w.prod.Put("a", next))
	w.sweeps(1)
	ft.Says(t, w.rollbackFrom(), "attention RollbackRefused", "rollback nodegroup/a")
	w.updated(w.prod, "a")
	ft.Says(t, w.do(rollout.Rollback, "a"), "changed RolledBack", old)
}

func TestRollbackFromSeesAGroupThatIsPartlyOnTheRelease(t *testing.T) {
	w := newWorld(t)
	w.prod.Add(group{Name: "a", Release: old, Nodes: 3})
	w.prod.Fate = always(groupsim.PodsStay)
	w.eks.Release(nextAlias)
	ft.Must(t, w.prod.Update("a", groupsim.Request{Version: "1.34", Release: next}))
	ft.Says(t, w.rollbackFrom(), "attention RollbackRefused", "cannot be stopped")
	w.sweeps(6)
	ft.Says(t, w.rollbackFrom(), "attention RollbackRefused", "some of its nodes")
}

func TestAMembersGroupIsNotTheHubsOfTheSameName(t *testing.T) {
	const account = "222233334444"
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.Configure("accounts: [{id: %[1]q}]\nclusters: ["+entry+"prod, eksCluster: prod}, "+entry+"theirs, eksCluster: prod, account: %[1]q}]", account)
	theirs := w.eks.Add(groupsim.Cluster{Name: "prod", Account: account})
	theirs.Add(group{Name: "a", Release: old, Nodes: 1})
	w.eks.Release(nextAlias)
	w.sweeps(4)
	w.updated(w.prod, "a")
	w.updated(theirs, "")
	ft.Says(t, w.command(&groupsim.Cluster{Name: "theirs"}, rollout.Command{Verb: rollout.Adopt}, "a"), "changed Adopted", "")
	w.sweeps(4)
	w.updated(theirs, "a")
}

func TestARevertThatStartedBeforeTheNextLookIsNotFought(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.eks.Release(nextAlias)
	w.sweeps(1)
	w.Clock.Advance(w.eks.UpdateTime)
	ft.Must(t, w.prod.Update("a", groupsim.Request{Version: "1.34", Release: old}))
	w.visit(w.prod, fleet.Visit{})
	ft.Says(t, w.sweeps(4), "attention PatchUndone", next)
	w.updated(w.prod, "a a")
}

func TestNodesThatAFailedUpdateLeftOnADeniedReleaseAreToldOf(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 3})
	w.prod.Fate = always(groupsim.PodsStay)
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(8), "attention UpdateFailed", "PodEvictionFailure")
	w.Config.Clusters[0].Deny = []string{nextAlias}
	w.do(rollout.Retry, "a")
	ft.Says(t, w.sweeps(1), "warning ImageDenied", "some of its nodes on "+next)
	w.updated(w.prod, "a:failed")
}

func TestARollbackDoesNotSeemUndoneOnceItsRecordIsUnreadable(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.eks.Release(nextAlias)
	w.sweeps(6)
	w.eks.Around = func(_ groupsim.Call, call func() error) error {
		err := call()
		if len(w.prod.Group("a").Updates) == 2 {
			item, _ := w.Ledger.Get(t.Context(), "nodegroups", "eu-west-1/prod")
			item.Version, item.Body = item.Version+1, []byte("[]")
			_ = w.Ledger.Put(t.Context(), item) // it loses only to another of these
		}
		return err
	}
	ft.Equal(t, "findings", ft.Gist(w.do(rollout.Rollback, "a")), []string{"changed RolledBack", "attention LedgerUnreadable"})
}
