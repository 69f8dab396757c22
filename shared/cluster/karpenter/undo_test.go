package karpenter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

var badFates = map[string]ks.Fate{
	"dies at launch": ks.DiesAtLaunch, "never registers": ks.NeverRegisters, "never ready": ks.NeverReady, "denied": ks.Denied,
}

func (w *world) claimsOn(alias string) (names []string) {
	claims, err := w.shop.Claims(w.T.Context())
	w.must(err)
	for _, claim := range claims {
		if w.aws.AliasOf(claim.Status.ImageID) == alias {
			names = append(names, claim.Name)
		}
	}
	return names
}

func (w *world) pending() int {
	n, err := w.shop.Pending(w.T.Context(), "general")
	w.must(err)
	return n
}

func TestAPinThatGivesNoNodeIsUndone(t *testing.T) {
	for name, fate := range badFates {
		for _, queue := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				w := following(t, "")
				w.spoil(w.shop.Cluster, fate)
				w.shop.InterruptionQueue = queue
				w.release(r2)
				w.shop.Scale("general", 5)
				w.sweeps(7)
				w.isOn(r1)
				rigtest.Equal(t, "claims on the bad release", w.claimsOn(r2), nil)
				rigtest.Equal(t, "pending", w.pending(), 0)
				w.loseLedger()
				w.saysOnly(w.sweeps(6), "ok NodeJoined", "warning ImageFailed")
				w.says(w.command(rollout.Rollback, "", "default"), "ok RolledBack")
				w.isOn(r1)
			})
		}
	}
}

func TestAnOlderReleaseAtAGateHidesNoUndoneOne(t *testing.T) {
	w := following(t, "")
	w.shop.Fate = func(img image.Image) ks.Fate { return map[bool]ks.Fate{true: ks.Denied}[w.aws.AliasOf(img.ID) == r3] }
	_, err := w.Book().Give(t.Context(), control.Control{Kind: control.Freeze}, 0)
	w.must(err)
	w.release(r2)
	w.release(r3)
	_, err = w.Give(t.Context(), control.Control{Kind: control.Expedite, Target: r3, Comment: "test"}, 0)
	w.must(err)
	w.sweeps(4)
	w.isOn(r1)
	findings := w.sweeps(1)
	w.says(findings, "waiting Frozen")
	w.says(findings, "warning ImageFailed", r3+" is held")
}

func TestLaunchesThatFailAreUndone(t *testing.T) {
	w := following(t, "")
	w.spoil(w.shop.Cluster, ks.LaunchFails)
	w.release(r2)
	w.sweeps(4)
	w.isOn(r1)
}

func TestAReleaseThatWorksElsewhereIsNotGivenAgainToTheClassThatItFailed(t *testing.T) {
	w := following(t, "")
	w.aws.Release(r2, "1.34")
	w.add(ks.Class{Name: "other", Alias: r2}, ks.Pool{Name: "other", Nodes: 1})
	w.karpenter()
	w.spoil(w.shop.Cluster, ks.NeverReady)
	w.sweeps(8)
	w.shop.Fate = nil
	w.says(w.sweeps(8), "warning ImageFailed", "adopt default --retry")
	w.isOn(r1)
	w.command(rollout.Retry, "", "default")
	w.sweeps(1)
	w.isOn(r2)
}

func TestWhatIsNotUndoneIsToldAndClearedUpAfterARollback(t *testing.T) {
	for name, back := range map[string]func(*world){
		"the command": func(w *world) {
			w.says(w.command(rollout.Rollback, "", "default"), "changed RolledBack", "no node will drift")
		},
		"a revert": func(w *world) { w.pin(r1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := following(t, "rollbackOnFailure: false")
			w.spoil(w.shop.Cluster, ks.NeverReady)
			w.release(r2)
			w.shop.Scale("general", 6)
			w.says(w.sweeps(8), "attention NodesNotJoining", "rollbackOnFailure is off", "amiferry rollback default --to v20260825")
			back(w)
			w.says(w.sweeps(1), "changed FailedClaimDeleted")
			rigtest.Equal(t, "pending", w.pending(), 0)
		})
	}
}

func TestNoAllClearIsSentWhileAClaimOnTheBadReleaseIsLeft(t *testing.T) {
	w := newWorld(t, "mode: propose")
	w.spoil(w.shop.Cluster, ks.NeverReady)
	w.release(r2)
	w.pin(r2)
	w.sweeps(6)
	w.pin(r1)
	left := w.claimsOn(r2)[0]
	w.TakeMessages()
	w.says(w.sweeps(6), "attention NodesNotJoining", "kubectl delete nodeclaim/"+left)
	for _, m := range w.TakeMessages() {
		if slices.ContainsFunc(m.Findings, func(f finding.Finding) bool { return f.Object == "nodepool/general" && f.State == finding.OK }) {
			t.Errorf("an all-clear: %+v", m)
		}
	}
	rigtest.Equal(t, "writes", w.writes(), 0)
}

func TestANodeThatWasReadyAndIsLost(t *testing.T) {
	w := following(t, "")
	w.release(r2)
	lost := w.claimsOn(r2)
	w.all = nil
	for _, name := range lost {
		w.must(w.shop.Lose(t.Context(), name))
	}
	w.saysOnly(w.sweeps(1), "waiting NodesNotJoining")
	w.says(w.sweeps(2), "attention NodesNotJoining", "was Ready", "would replace them")
	w.isOn(r2)

	w.all = append(w.all, w.shop)
	w.command(rollout.Rollback, "", "default")
	w.says(w.sweeps(2), "attention NodesNotJoining", "uses up the budget", "kubectl delete nodeclaim/"+lost[0])
	rigtest.Equal(t, "claims", w.claimsOn(r2), lost)
}

func TestAClassThatIsNotReadyIsNeverOKAndKeepsItsPin(t *testing.T) {
	w := following(t, "")
	w.shop.Fate = func(img image.Image) ks.Fate { return map[bool]ks.Fate{true: ks.Denied}[w.aws.AliasOf(img.ID) == r1] }
	w.saysOnly(w.sweeps(1), "attention ClassNotReady")
	w.says(w.release(r2), "attention ClassNotReady", "ValidationSucceeded is False")
	w.isOn(r1)
	w.Config.Clusters[0].Deny = []string{r2}
	w.saysOnly(w.sweeps(1), "attention ClassNotReady")
}

func TestDriftThatGivesNoNodeIsNotOKForLong(t *testing.T) {
	w := following(t, "")
	w.spoil(w.shop.Cluster, ks.NoCapacity)
	w.release(r2)
	w.saysOnly(w.sweeps(2), "ok NodesDrifting")
	w.saysOnly(w.step(time.Hour), "warning NodesDrifting")
}

func TestTheLastPinsTimeOutsDoNotCountAgainstTheNext(t *testing.T) {
	w := newWorld(t, "mode: propose")
	w.spoil(w.shop.Cluster, ks.NeverRegisters)
	w.aws.Release(r2, "1.34")
	w.aws.Release(r3, "1.34")
	w.pin(r2)
	w.shop.Scale("general", 6)
	w.sweeps(3)
	w.shop.JoinTime = 12 * time.Minute
	w.pin(r3)
	for range 6 {
		for _, f := range w.sweeps(1) {
			if f.Reason == finding.NodesNotJoining {
				t.Errorf("%+v", f)
			}
		}
	}
}

func TestAnotherClustersDeadInstancesDoNotCount(t *testing.T) {
	w := following(t, "", entry("other", "mode: follow"))
	w.spoil(w.all[1].Cluster, ks.DiesAtLaunch)
	w.spoil(w.shop.Cluster, ks.NoCapacity)
	w.release(r2)
	w.saysOnly(w.sweeps(3), "ok NodesDrifting")
}

func TestTheCostOfAMove(t *testing.T) {
	w := newWorld(t, "mode: propose")
	w.must(w.shop.AddPool(t.Context(), ks.Pool{Name: "nights", Class: "default", Nodes: 2, Budgets: []ks.Budget{{Nodes: "0", Schedule: "0 9 * * *", Duration: "8h"}}}))
	w.must(w.shop.AddClaim(t.Context(), "alone", "default", ks.X86))
	w.says(w.release(r2), "warning EditProposed", "6 nodes will drift", "at other times no budget", "no pool never drifts, which leaves 1")
}

func TestItSaysThatAnUndoWaitsForTheControls(t *testing.T) {
	w := following(t, "")
	w.spoil(w.shop.Cluster, ks.NeverReady)
	w.release(r2)
	w.isOn(r2)
	w.must(w.Ledger.Put(t.Context(), ledger.Item{Kind: "controls", Name: "all", Body: []byte(`{"controls": 7}`), Version: 1, Lasting: true}))
	w.shop.Scale("general", 6)
	w.says(w.sweeps(8), "attention NodesNotJoining", "once the ledger shows what is denied")
	w.isOn(r2)
}

func TestAClaimThatNeverJoinedIsStillToldAfterAnUpgrade(t *testing.T) {
	w := newWorld(t, "")
	w.aws.Release(r1, "1.35")
	w.shop.Fate = func(image.Image) ks.Fate { return ks.NeverReady }
	w.shop.Scale("general", 5)
	w.says(w.sweeps(6), "warning NodesNotJoining")
	w.shop.API.SetVersion("1.35")
	w.says(w.sweeps(2), "attention NodesNotJoining", "an earlier image", "kubectl delete nodeclaim/")
}
