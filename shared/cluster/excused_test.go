package cluster_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func (e *estate) notHeld(found []finding.Finding) {
	e.T.Helper()
	for _, f := range found {
		if f.Reason == finding.RolledBack && f.State == finding.OK {
			e.T.Errorf("held: %s", f.Message)
		}
	}
}

func (e *estate) putBack() {
	switch s := e.prod.(type) {
	case okdSite:
		rigtest.Must(e.T, s.c.SetAMI(e.T.Context(), "a", okd.AMI{ID: s.installed}))
	case eksSite:
		rigtest.Must(e.T, s.c.SetAlias(e.T.Context(), "a", s.aliases[0]))
	}
}

func TestLeavingADeniedReleaseRejectsNothing(t *testing.T) {
	for _, kind := range []config.Kind{config.OKD, config.Karpenter} {
		t.Run(string(kind), func(t *testing.T) {
			e := newEstate(t, kind)
			e.follow(1)
			e.settings().Deny = []string{"v20260102"}
			if kind == config.OKD {
				e.settings().Deny = []string{e.id()}
			}
			e.putBack()
			e.notHeld(e.sweeps(3))
			e.settings().Deny = nil
			e.prod.add("b")
			e.notHeld(e.sweeps(8))
		})
	}
}

func TestLeavingAFailedReleaseRejectsNothing(t *testing.T) {
	e := newEstate(t, config.Karpenter)
	e.settings().Canary, e.settings().RollbackOnFailure = new(false), new(false)
	e.publish(1, true)
	e.sweeps(12)
	e.names(e.prod, 1)
	e.putBack()
	e.notHeld(e.sweeps(3))
	e.mend(1)
	e.command("prod", rollout.Retry, "a")
	e.notHeld(e.sweeps(4))
}
