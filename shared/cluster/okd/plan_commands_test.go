package okd_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

func (w *world) adopt() fleet.Visit {
	w.Clock.Advance(time.Second)
	return fleet.Visit{Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"a"}, At: w.Clock.Now()}}
}

func (w *world) rollback(to string) fleet.Visit {
	return fleet.Visit{Command: rollout.Command{Verb: rollout.Rollback, To: w.ids[to]}}
}

func TestRollbackHoldsUntilTheStreamMovesOrAdopt(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "now", "next")
	w.add("copy-old")
	w.wantRun(followed...)
	w.wantVisit(w.rollback(""), "changed RolledBack a >copy-old")
	w.wantVisit(w.rollback(""), "ok RolledBack a")
	w.wantSettled()
	w.wantImage("copy-old")

	w.wantVisit(w.adopt(), followed...)
	w.wantVisit(w.rollback(""), "changed RolledBack a >copy-old")
	w.moveStream("next")
	w.wantRun("changed NewRelease a >copy-next")
	if pin, kept := w.set().Annotations[okd.AnnotationPinned]; kept {
		t.Errorf("the pin on %s outlived the move", pin)
	}
}

func TestRollbackToWhatCannotLaunchListsWhatCan(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "old-arm", "now")
	w.add("now")
	w.wantRun(repaired...)
	w.takeWrites()
	for _, to := range []string{"", "old", "copy-old-arm"} {
		w.wantVisit(w.rollback(to), "attention RollbackRefused a")
		if got, want := w.last[0].Next, "amiferry rollback a --to "+w.ids["copy-old"]+"  # a copy of release 10.0.20251103-0"; got != want {
			t.Errorf("next: %q, want %q", got, want)
		}
	}
	w.wantWrites()
	w.wantVisit(w.rollback("copy-old"), "changed RolledBack a >copy-old")
}

func TestRollbackIsNotRepeatedAgainstWhatUndoesIt(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "now")
	w.add("copy-now")
	w.Clock.OnAdvance(func() { w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["copy-now"]})) })
	w.takeWrites()
	w.wantVisit(w.rollback("copy-old"), "attention PatchUndone a >copy-old")
	w.wantWrites("CreateTags", "PATCH machinesets")
}

func TestRollbackWhereTheStreamHasNoImageWritesOnce(t *testing.T) {
	for _, to := range []string{"", "copy-old"} {
		t.Run("to "+to, func(t *testing.T) {
			w := advancedWorld(t, okdsim.Joins)
			w.must(w.cluster.SetStream(t.Context(), bytes.ReplaceAll(w.releases["now"].JSON, []byte("us-east-1"), []byte("us-gov-east-1"))))
			w.takeWrites()
			w.wantVisit(w.rollback(to), "changed RolledBack a >copy-old")
			w.wantVisit(w.rollback(to), "ok RolledBack a")
			w.wantWrites("PATCH machinesets")
			w.moveStream("now")
			w.wantRun("ok RolledBack a")
			w.wantVisit(w.adopt(), followed...)
		})
	}
}

func TestRollbackTakesAFailedImageOnlyByName(t *testing.T) {
	w := advancedWorld(t, okdsim.KeyUnusable)
	w.scale(1)
	w.wantRun(rolledBack[0], deleted, rolledBack[1])
	w.moveStream("next")
	w.wantVisit(w.rollback(""), "attention RollbackRefused a")
	w.wantImage("copy-old")
	w.wantVisit(w.rollback("copy-now"), "changed RolledBack a >copy-now")
}

func TestAdopt(t *testing.T) {
	for name, tc := range map[string]struct {
		setup  func(*world)
		reason string
	}{
		"an override":          {func(w *world) { w.image("mine", nil); w.add("mine") }, "NewRelease"},
		"a broken override":    {func(w *world) { w.addAMI(okd.AMI{ID: "ami-0123456789abcdef0"}) }, "ImageMissing"},
		"an unresolved filter": {func(w *world) { w.addAMI(byName("none")) }, "FilterUnresolved"},
		"tracked by Flux":      {func(w *world) { w.add("now", labelled("kustomize.toolkit.fluxcd.io/name: x")) }, "ImageMissing"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, okdsim.Options{})
			w.copied("now", "next")
			tc.setup(w)
			w.cluster.API.Admit = okdsim.Webhook
			w.wantVisit(w.adopt(), "changed "+tc.reason+" a >copy-now")
			w.moveStream("next")
			w.wantRun("changed NewRelease a >copy-next")
		})
	}
}

func TestAdoptionOutlastsTheCommand(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.image("mine", nil)
	w.add("mine")
	w.wantVisit(w.adopt(), append([]string{"changed Adopted a"}, copying...)...)
	w.finishCopies()
	w.wantRun(followed...)
}

func TestAdoptionIsNotTakenForAWrite(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.image("mine", nil)
	w.add("mine", annotated(`amiferry/applied: ami-0123456789abcdef0, amiferry/changed: "2026-09-01T09:00:00Z RolledBack"`))
	w.wantVisit(w.adopt(), append([]string{"changed Adopted a"}, copying...)...)
	m := w.set().Annotations
	stamp := rollout.Stamp(m[rollout.AnnotationChanged])
	if _, written := stamp.Write("", ""); m[rollout.AnnotationApplied] != w.ids["mine"] || written {
		t.Errorf("the marks are %v, want the adopted id and no write", m)
	}
	// Its rollback keeps its time, so a later retry still frees the other sets.
	for day, holds := range map[int]bool{1: true, 2: false} {
		in := rollout.Input{Rollbacks: rollout.NewRollbacks()}
		in.Rollbacks.AddMarks("a", rollout.Marks{Left: []string{"old"}, Changed: stamp})
		if in.Rollbacks.AddRetry("old", time.Date(2026, 9, day, 0, 0, 0, 0, time.UTC)); in.GivenUp(rollout.Marks{}, rollout.Advance, "old") != holds {
			t.Errorf("after a retry on day %d, want that the rollback holds others: %t", day, holds)
		}
	}
}

func TestAMisspeltNameStopsTheWholeCommand(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	w.takeWrites()
	w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"a", "aa"}}}, "attention NoSuchMachineSet aa")
	w.wantWrites()
}

func TestReleaseRefusesABrokenSet(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.add("now", annotated("amiferry/applied: ami-0123456789abcdef0"))
	w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: rollout.Unmark}}, "attention ReleaseUnsafe a")
	w.wantWrites()
}

func TestCommandsWhereAmiferryWritesNothingUnasked(t *testing.T) {
	for name, tc := range map[string]struct {
		limit func(*world)
		adopt string
	}{
		"report":  {func(w *world) { w.settings.Mode = config.Report }, "attention ModeForbids a"},
		"propose": {func(w *world) { w.settings.Mode = config.Propose }, "attention ModeForbids a"},
		"paused":  {func(w *world) { w.patch(okd.Infrastructures, "cluster", annotated(`amiferry/ignore: "true"`)) }, "attention Paused cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			w := advancedWorld(t, okdsim.Joins)
			tc.limit(w)
			w.wantVisit(w.rollback(""), "changed RolledBack a >copy-old")
			w.wantVisit(w.adopt(), tc.adopt)
			w.wantImage("copy-old")
		})
	}
}

func TestCommandOnAnIgnoredSetIsRefused(t *testing.T) {
	w := advancedWorld(t, okdsim.Joins)
	w.patch(okd.MachineSets, "a", annotated(`amiferry/ignore: "true"`))
	w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: rollout.Rollback, Names: []string{"a"}}}, "attention Ignored a")
	w.wantVisit(w.adopt(), "attention Ignored a")
}

// Only its source shows the release of an installer's copy.
func TestNoWayBackIsChosenWhoseReleaseMayBeDenied(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.installed("old")
	w.copied("now")
	w.add("installer-old")
	w.wantRun(followed...)
	w.settings.Deny = []string{"10.0.20251103-0"}
	w.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if call.Action == "DescribeImages" && call.Region != w.cluster.Region {
			return ec2sim.ErrDenied
		}
		return run()
	}
	w.wantVisit(w.rollback(""), "attention RollbackRefused a")
	w.wantImage("copy-now")
	w.wantVisit(w.rollback("installer-old"), "changed RolledBack a >installer-old")
}

func TestNoDeniedReleaseIsLeftForOneThatMayBeDenied(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.installed("old")
	w.copied("now")
	w.add("installer-old")
	w.wantRun(followed...)
	w.settings.Deny = []string{"10.0.20251103-0", "10.0.20260301-0"}
	w.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if call.Action == "DescribeImages" && call.Region != w.cluster.Region {
			return ec2sim.ErrDenied
		}
		return run()
	}
	w.visit(fleet.Visit{})
	w.wantImage("copy-now")
}
