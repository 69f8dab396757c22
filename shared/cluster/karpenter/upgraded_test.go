package karpenter_test

import (
	"testing"

	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAnUpgradeHidesNoFailedAdvance(t *testing.T) {
	w := following(t, "")
	w.aws.Release(r1, "1.35")
	w.spoil(w.shop.Cluster, ks.NeverReady)
	w.release(r2)
	w.aws.Release(r2, "1.35")
	w.shop.Scale("general", 5)
	w.sweeps(1)
	w.isOn(r2)
	w.shop.API.SetVersion("1.35")
	w.sweeps(7)
	w.isOn(r1)
	rigtest.Equal(t, "claims on the bad release", w.claimsOn(r2), nil)
	rigtest.Equal(t, "pending", w.pending(), 0)
}

func TestALostNodeThatStopsDriftIsTold(t *testing.T) {
	w := newWorld(t, "mode: propose")
	w.sweeps(1)
	lost := w.claimsOn(r1)[:2] // the whole budget
	for _, name := range lost {
		w.must(w.shop.Lose(t.Context(), name))
	}
	w.release(r2)
	w.pin(r2)
	w.says(w.sweeps(6), "attention NodesNotJoining", "uses up the budget", "kubectl delete nodeclaim/"+lost[0])
}
