package okd_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

var inFlux = labelled("kustomize.toolkit.fluxcd.io/name: machines")

func TestACanaryIsMadeWhereGitOwnsEverySet(t *testing.T) {
	for fate, want := range map[okdsim.Fate][]string{
		okdsim.Joins:       {"warning EditProposed a >copy-now"},
		okdsim.KeyUnusable: {"ok ImageFailed a", "attention ImageFailed image"},
	} {
		t.Run(want[0], func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			w.patch(okd.MachineSets, "a", inFlux)
			w.fate(fate, "copy-now")
			w.takeWrites()
			w.wantRun(awaitsCanary...)
			w.pass(sweep)
			w.wantRun(want...)
			w.wantCanaries(0, 1)
			w.wantRun(want...)
			if writes := slices.DeleteFunc(w.takeWrites(), func(write string) bool { return write == "CreateTags" }); !slices.Equal(writes, []string{"POST machines", "DELETE machines"}) {
				t.Errorf("the writes are %q", writes)
			}
		})
	}
}

func TestEditMakesNoCanaryAndWaitsForOne(t *testing.T) {
	w, edit := gatedWorld(t, withCanary), fleet.Visit{ForEdit: true}
	w.wantVisit(edit, awaitsCanary...)
	w.wantText("amiferry apply")
	w.wantText("canary: false")
	w.wantCanaries(0, 0)
	w.wantRun(awaitsCanary...)
	w.takeWrites()
	for _, w.settings.Mode = range []config.Mode{config.Propose, config.Follow} {
		w.wantVisit(edit, awaitsCanary...)
	}
	w.pass(sweep)
	w.wantVisit(edit, "warning EditProposed a >copy-now")
	w.wantWrites()
}

func TestWithoutTheRightToACanaryOnlyRepairsGoOn(t *testing.T) {
	for plural, method := range map[string]string{"machines": http.MethodPost, "nodes": http.MethodGet} {
		t.Run(plural, func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "broken", AMI: okd.AMI{ID: w.ids["now"]}}))
			w.forbid(method, plural)
			lines := w.visit(fleet.Visit{})
			if !slices.Contains(lines, "attention ClusterForbidden canary") || !slices.ContainsFunc(lines, func(l string) bool { return strings.HasPrefix(l, "changed ImageMissing broken") }) {
				t.Errorf("got %q", lines)
			}
			w.wantText("amiferry connect")
			w.wantImage("copy-old")
			w.cluster.API.Before = nil
			w.visit(fleet.Visit{})
			w.wantCanaries(1, 1)
		})
	}
}

func TestARunThatIsStoppedCostsNoTry(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, sweep} {
		t.Run(pause.String(), func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			for range 4 {
				ctx, stop := context.WithCancel(t.Context())
				w.cluster.API.Before = func(r kubesim.Request) error {
					if r.Method == http.MethodPost && r.Manager == kube.Manager {
						stop()
					}
					return ctx.Err()
				}
				w.Fleet().Run(ctx, fleet.Visit{Cluster: w.settings})
				stop()
				w.cluster.API.Before = nil
				w.Clock.Advance(pause)
			}
			w.wantRun(awaitsCanary...)
			w.wantCanaries(1, 1)
		})
	}
}

func TestACanaryIsCountedBeforeItIsDeleted(t *testing.T) {
	for name, tc := range map[string]struct{ inGit, paused bool }{"on the set": {}, "in the ledger": {inGit: true}, "in a pause": {paused: true}} {
		t.Run(name, func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			if tc.inGit {
				w.patch(okd.MachineSets, "a", inFlux)
			}
			made := 0
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			w.cluster.API.Before = func(r kubesim.Request) error {
				if r.Method == http.MethodPost && r.Manager == kube.Manager {
					made++
				} else if made > 0 && ctx.Err() == nil && r.Manager == kube.Manager {
					stop() // before the run can note that it has made the canary
					return ctx.Err()
				}
				return nil
			}
			w.Fleet().Run(ctx, fleet.Visit{Cluster: w.settings})

			if tc.paused {
				w.patch(okd.Infrastructures, "cluster", annotated(`amiferry/ignore: "true"`))
			} else {
				w.settings.Deny = []string{w.ids["now"]}
			}
			if lines := w.visit(fleet.Visit{}); made != 1 || len(w.canaries()) > 0 {
				t.Fatalf("%d of %d canaries are left, and the run found %q", len(w.canaries()), made, lines)
			}
			w.settings.Deny = nil
			w.patch(okd.Infrastructures, "cluster", annotated(`amiferry/ignore: null`))
			if lines := w.visit(fleet.Visit{}); made != 1 || !slices.Contains(lines, "waiting CanaryBlocked canary") {
				t.Errorf("one attempt made %d canaries, and the run found %q", made, lines)
			}
		})
	}
}

// skewed is a laptop's clock that is off.
type skewed struct {
	*sim.Clock
	by time.Duration
}

func (c skewed) Now() time.Time { return c.Clock.Now().Add(c.by) }

func TestAClockThatIsOffCostsNoCanary(t *testing.T) {
	for _, by := range []time.Duration{10 * time.Second, time.Hour, -time.Hour} {
		t.Run(by.String(), func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			w.fate(okdsim.KeyUnusable, "copy-now")
			w.wantRun(awaitsCanary...)
			w.pass(sweep)
			w.visit(fleet.Visit{})
			w.cluster.Fate, w.Own = nil, skewed{w.Clock, by}
			adopt := w.adopt()
			adopt.Command.At = w.Own.Now()
			w.wantVisit(adopt, append([]string{"changed Adopted a"}, awaitsCanary...)...)
			w.wantCanaries(1, 2)
			w.wantVisit(adopt, awaitsCanary...)
			w.pass(sweep)
			w.wantVisit(adopt, followed...)
		})
	}
}

func TestAdoptWaitsForSoakUnlessTheSetCannotLaunch(t *testing.T) {
	for want, id := range map[string]string{"waiting Soaking a": "mine", "changed ImageMissing a >copy-now": "gone"} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, okdsim.Options{})
			w.settings.Soak, w.ids["gone"] = config.Duration(time.Hour), "ami-0123456789abcdef0"
			w.copied("now")
			w.image("mine", nil)
			w.add(id)
			if lines := w.visit(w.adopt()); !slices.Contains(lines, want) {
				t.Errorf("got %q", lines)
			}
		})
	}
}

func TestAfterOpensOnlyWhileStagingVouches(t *testing.T) {
	const rejected, stuck = "warning FailedEarlier a", "waiting GateStuck a"
	onStaging := func(w *world, v fleet.Visit) {
		v.Cluster, v.Command.Names = w.Config.Clusters[0], nil
		w.Fleet().Run(w.t.Context(), v)
	}
	for name, tc := range map[string]struct {
		giveUp func(w *world, staging *okdsim.Cluster, before string)
		want   string
	}{
		"it stands by it": {func(*world, *okdsim.Cluster, string) {}, followed[0]},
		"a rollback":      {func(w *world, _ *okdsim.Cluster, _ string) { onStaging(w, w.rollback("")) }, rejected},
		"a rollback, and then a newer release": {func(w *world, s *okdsim.Cluster, _ string) {
			onStaging(w, w.rollback(""))
			w.must(s.SetStream(w.t.Context(), w.releases["next"].JSON))
		}, rejected},
		"a revert": {func(w *world, s *okdsim.Cluster, before string) {
			w.must(s.SetAMI(w.t.Context(), "s", okd.AMI{ID: before}))
		}, rejected},
		"deny, in repair mode": {func(w *world, _ *okdsim.Cluster, _ string) {
			w.Config.Clusters[0].Deny, w.Config.Clusters[0].Mode = []string{w.ids["now"]}, config.Repair
		}, stuck},
		"a disabled copy": {func(w *world, _ *okdsim.Cluster, _ string) {
			w.EC2.Disable(w.EC2.Copies("eu-central-1")[0].Ref)
		}, stuck},
	} {
		t.Run(name, func(t *testing.T) {
			w := gatedWorld(t, func(*config.Cluster) {})
			staging, sweeps := w.addStaging("now", config.Cluster{Canary: new(true)})
			before, err := staging.Set(t.Context(), "s")
			w.must(err)
			sweeps()
			tc.giveUp(w, staging.Cluster, before.AMI().ID)
			sweeps()
			w.Ledger.Wipe()
			sweeps()
			w.wantRun(tc.want)
		})
	}
}

func TestAnOldRecordIsSilence(t *testing.T) {
	for name, outdate := range map[string]func(*world){
		"three sweeps":      func(w *world) { w.Clock.Advance(2*sweep + time.Second) },
		"a change of deny ": func(w *world) { w.Config.Clusters[0].Deny = []string{w.ids["now"]} },
	} {
		t.Run(name, func(t *testing.T) {
			w := gatedWorld(t, func(*config.Cluster) {})
			_, sweeps := w.addStaging("now", config.Cluster{Canary: new(true)})
			sweeps()
			outdate(w)
			w.wantRun("waiting GateStuck a")
		})
	}
}
