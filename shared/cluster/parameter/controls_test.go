package parameter_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestDenyListsItAndRollbackFromTakesItBack(t *testing.T) {
	w := newWorld(t, "mode: propose")
	w.follow("2")
	rel, err := w.Resolver().Resolve(t.Context(), "cis@2")
	rigtest.Must(t, err)
	visits, left := controls.Rollbacks(rel, w.Resolver().Uses(t.Context(), rel))
	w.finds(left, "attention RollbackRefused") // staging's launch template
	for _, out := range w.Fleet().RunAll(t.Context(), visits) {
		w.finds(out.Findings, "changed RolledBack")
	}
	w.holds(x86, "1")
	w.holds("/staging/x86_64", "1")

	w.follow("3")
	w.give(control.Deny, "cis@3")
	found, staying := w.Resolver().Users(t.Context(), control.Control{Kind: control.Deny, Target: "cis@3", Cluster: "prod"})
	rigtest.Says(t, found, "planned ImageDenied", x86)
	rigtest.Equal(t, "objects that stay", staying, 0)
}

func TestAFailureElsewhereUndoesNothingWhileADenyMayBeUnknown(t *testing.T) {
	w := newWorld(t, "")
	w.sweeps(1)
	w.bad["2"] = true
	w.follow("2")
	w.sweeps(4)
	w.holds(x86, "2")

	w.settings().After = []string{"staging"}
	w.Clock.Advance(time.Second)
	rigtest.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "controls", Name: "all", Body: []byte(`{"controls": 7}`), Version: 1, Lasting: true}))
	byHand := func() []finding.Finding {
		return w.Fleet().With(fleet.NewDirectory(t.Context(), w.Config.Clusters, w.Connect)).Run(t.Context(), fleet.Visit{Cluster: *w.settings()}).Findings
	}
	rigtest.Says(t, byHand(), "warning FailedEarlier", "rollback "+x86)
	w.holds(x86, "2")

	rigtest.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "controls", Name: "all", Body: []byte(`{}`), Version: 2, Lasting: true}))
	rigtest.Says(t, byHand(), "changed FailedEarlier", w.id("1"))
	w.holds(x86, "1")
}

func TestADeniedImageThatIsGoneIsRepairedWithTheControlsUnread(t *testing.T) {
	w := newWorld(t, "")
	w.sweeps(1)
	w.build("2")
	w.sweeps(4)
	w.holds(x86, "2")

	w.settings().Deny = []string{w.id("2")}
	w.EC2.Deregister(image.Ref{Region: rigtest.Home, ID: w.id("2")})
	rigtest.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "controls", Name: "all", Body: []byte(`{"controls": 7}`), Version: 1, Lasting: true}))
	w.Fleet().Run(t.Context(), fleet.Visit{Cluster: *w.settings()})
	w.holds(x86, "1")
}
