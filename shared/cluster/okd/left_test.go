package okd_test

import (
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// leftNow has default settings. The set went to copy-now through a canary, and a person rolled it back.
func leftNow(t *testing.T) *world {
	w := gatedWorld(t, withCanary)
	w.wantRun(awaitsCanary...)
	w.pass(sweep)
	w.wantRun(followed...)
	w.wantVisit(w.rollback(""), "changed RolledBack a >copy-old")
	w.visit(fleet.Visit{})
	return w
}

func (w *world) sweepsFor(n int) {
	for range n {
		w.visit(fleet.Visit{})
		w.pass(sweep)
	}
}

func TestFallbackSkipsARolledBackRelease(t *testing.T) {
	for name, hold := range map[string]func(*world){
		"next fails its canary": func(w *world) { w.fate(okdsim.KeyUnusable, "copy-next") },
		"next is denied":        func(w *world) { w.settings.Deny = []string{w.ids["next"]} },
		"next soaks":            func(w *world) { w.settings.Soak = config.Duration(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			w := leftNow(t)
			w.Clock.Advance(48 * time.Hour)
			w.copied("next")
			hold(w)
			w.moveStream("next")
			w.sweepsFor(3)
			w.wantImage("copy-old")
		})
	}
}

func TestRollbackSkipsARolledBackRelease(t *testing.T) {
	w := leftNow(t)
	w.copied("next")
	w.moveStream("next")
	w.sweepsFor(3)
	w.wantImage("copy-next")
	w.wantVisit(w.rollback(""), "changed RolledBack a >copy-old")
}

func TestRollbackNeverGoesForward(t *testing.T) {
	w := leftNow(t)
	w.copied("next")
	w.moveStream("next")
	w.visit(w.rollback(""))
	w.wantImage("copy-old")
}

func TestRepairSkipsARolledBackRelease(t *testing.T) {
	w := leftNow(t)
	w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "b", AMI: okd.AMI{ID: w.ids["now"]}}))
	w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "c", AMI: okd.AMI{ID: w.ids["copy-old"]}}))
	if lines := w.visit(fleet.Visit{}); strings.Contains(strings.Join(lines, ","), ">copy-now") {
		t.Errorf("got %q", lines)
	}
}

func TestEditDoesNotWriteARevertedReleaseBack(t *testing.T) {
	w := gatedWorld(t, withCanary)
	w.patch(okd.MachineSets, "a", inFlux)
	w.sweepsFor(2)
	w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["copy-now"]}))
	w.sweepsFor(1)
	w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["copy-old"]}))
	w.sweepsFor(1)
	out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings, ForEdit: true})
	if len(out.Proposals) > 0 {
		t.Errorf("%+v is proposed while the stages are %+v", out.Proposals, out.Releases)
	}
}

func TestASetThatTheMCOHasBrokenHasRejectedNothing(t *testing.T) {
	w := gatedWorld(t, withCanary)
	w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "b", AMI: okd.AMI{ID: w.ids["copy-old"]}}))
	w.settings.Mode = config.Repair
	w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["copy-now"]}))
	w.sweepsFor(1)
	w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
	w.sweepsFor(1)
	w.settings.Mode = config.Follow
	w.sweepsFor(4)
	w.wantImage("copy-now")
}
