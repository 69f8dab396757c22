package okd_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

func TestNoReleaseAheadOfTheStreamIsAdvised(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "now", "next") // the last is for a cluster that has been upgraded
	w.add("now")
	w.wantRun(repaired...)
	w.wantVisit(w.rollback(""), "attention RollbackRefused a")
	if got, want := w.last[0].Next, "amiferry rollback a --to "+w.ids["copy-old"]+"  # a copy of release 10.0.20251103-0"; got != want {
		t.Errorf("next: %q, want %q", got, want)
	}
}
