package parameter_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/control"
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
