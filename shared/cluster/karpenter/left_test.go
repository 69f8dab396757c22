package karpenter_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestRollbackSkipsWhatTheClassLeft(t *testing.T) {
	w := following(t, "")
	w.add(ks.Class{Name: "b", Alias: r1}, ks.Pool{Name: "b", Nodes: 1})
	w.command(rollout.Adopt, "", "b")
	w.sweeps(2)
	w.release(r2)
	w.sweeps(6)
	w.command(rollout.Rollback, "", "default")
	w.isOn(r1)
	w.sweeps(6)
	w.release(r3)
	w.sweeps(6)
	w.isOn(r3)
	w.command(rollout.Rollback, "", "default")
	w.isOn(r1)
}

func TestEditDoesNotWriteARevertedReleaseBack(t *testing.T) {
	w := newWorld(t, "mode: propose")
	w.release(r2)
	w.pin(r2)
	w.sweeps(6)
	w.pin(r1)
	w.sweeps(6)
	out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0], ForEdit: true})
	if len(out.Proposals) > 0 {
		t.Errorf("%+v is proposed while the stages are %+v", out.Proposals, out.Releases)
	}
}

// A person need not wait the 20 minutes before they roll back.
func TestAnEarlyRollbackSendsNoOtherClassThere(t *testing.T) {
	w := following(t, "")
	w.add(ks.Class{Name: "next", Alias: r1}, ks.Pool{Name: "next", Nodes: 1})
	w.spoil(w.shop.Cluster, ks.NeverRegisters)
	w.release(r2)
	w.sweeps(2)
	w.command(rollout.Rollback, "", "default")
	w.isOn(r1)
	w.command(rollout.Adopt, "", "next")
	w.sweeps(2)
	rigtest.Equal(t, "the next class", w.class("next").Alias(), r1)
}

func TestRollbackAllTellsOfAClassThatCannotGoBack(t *testing.T) {
	w := following(t, "")
	w.add(ks.Class{Name: "gpu", Alias: r1}, ks.Pool{Name: "gpu", Variant: ks.X86Nvidia})
	w.command(rollout.Adopt, "", "gpu")
	w.release(r2)
	w.sweeps(4)
	w.command(rollout.Rollback, "", "default")
	w.release(r3)
	w.sweeps(4)
	rigtest.Equal(t, "gpu", w.class("gpu").Alias(), r3)
	found := w.command(rollout.Rollback, "")
	if w.class("gpu").Alias() == r3 && !finding.Any(found, finding.Attention) {
		t.Error("gpu stays on r3, and nothing needs attention")
	}
}

func TestAnIgnoredClassHidesNoRevertInStaging(t *testing.T) {
	w := following(t, "after: [staging], window: {from: '03:00', to: '04:00'}", entry("staging", "mode: follow"))
	s := w.all[1]
	w.release(r2)
	w.sweeps(4)
	w.must(s.SetAlias(t.Context(), "default", r1))
	w.must(s.AddClass(t.Context(), ks.Class{Name: "spare", Alias: r2}))
	w.must(s.Client.Patch(t.Context(), ks.Classes, "spare", okdsim.Object(`metadata: {annotations: {amiferry/ignore: "true"}}`)))
	w.sweeps(4)
	w.Config.Clusters[0].Window = nil
	w.sweeps(2)
	w.isOn(r1)
}

func TestARollbackThatIsUndoneStillTellsOfTheOthers(t *testing.T) {
	w := following(t, "")
	w.add(ks.Class{Name: "stays", Alias: r1}, ks.Pool{Name: "stays"})
	w.release(r2)
	w.sweeps(3)
	w.Clock.OnAdvance(func() { w.pin(r2) })
	found := w.command(rollout.Rollback, "", "default", "stays")
	w.says(found, "attention PatchUndone", "within seconds")
	w.says(found, "attention RollbackRefused", "stays was not rolled back")
}
