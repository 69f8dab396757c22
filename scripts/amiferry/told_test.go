package main

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAChangeWithNoConfigIsToldOnce(t *testing.T) {
	b := besideAStack(t, "canary: false", okdsim.Joins)
	programs.Must(t, os.Remove("amiferry.yaml"))
	b.all(0, "apply --yes --kubeconfig prod.kc")
	b.sweep(ft.Interval)
	b.sweep(ft.Interval)
	ft.Equal(t, "told", b.changes(), []finding.Reason{finding.NewRelease})
}

func TestAChangeThatTheStackFindsLaterKeepsItsTime(t *testing.T) {
	b := besideAStack(t, "canary: false", okdsim.Joins)
	programs.Must(t, os.Rename("amiferry.yaml", "later.yaml"))
	b.denied = func(action string) bool { return action == "PutItem" || action == "Publish" }
	b.all(0, "apply --yes --kubeconfig prod.kc")
	b.denied = func(string) bool { return false }
	b.sweep(30 * time.Minute)
	programs.Must(t, os.Rename("later.yaml", "amiferry.yaml"))
	if out := b.run(0, "history"); strings.Count(out, "NewRelease") != 1 {
		t.Error(out)
	}
	if out := b.run(0, "history --cluster prod --since 20m"); strings.Contains(out, "NewRelease") {
		t.Errorf("it has the time of the sweep:\n%s", out)
	}
}

func TestHistoryHasAChangeOnce(t *testing.T) {
	b, swept := besideAStack(t, "canary: false", okdsim.Joins), false
	before := b.image()
	b.Clock.OnAdvance(func() {
		if !swept && b.image() != before {
			swept = true
			b.sweep(0)
		}
	})
	b.run(0, "apply")
	if out := b.run(0, "status"); strings.Count(out, "NewRelease") != 1 {
		t.Error(out)
	}
}

func TestApplyWithARegionAndNoClusters(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", "region: eu-west-1")
	l.run(0, "apply")
}

func TestAdoptSaysThatItsCanaryFailed(t *testing.T) {
	b := besideAStack(t, "", okdsim.KeyUnusable)
	if out := b.all(2, "adopt worker"); !strings.Contains(out, "ImageFailed") {
		t.Error(out)
	}
}

func TestApplyKeepsARollback(t *testing.T) {
	b := besideAStack(t, "", okdsim.Joins)
	good := b.image()
	b.run(0, "apply")
	left := b.image()
	b.run(0, "rollback worker")
	third, err := okdsim.Publish(b.EC2, okdsim.Stream("9.0.20251110-0"))
	if err != nil || b.prod.SetStream(t.Context(), third.JSON) != nil || b.image() != good {
		t.Fatal(err)
	}
	b.prod.Fate = failsFrom(third)
	out := b.all(2, "apply")
	if b.image() == left {
		t.Errorf("the set is back on the release that it was rolled back from:\n%s", out)
	}
}

func failsFrom(r okdsim.Release) func(image.Image) okdsim.Fate {
	return func(img image.Image) okdsim.Fate {
		return map[bool]okdsim.Fate{true: okdsim.KeyUnusable}[img.CopiedFrom == r.Source(image.X86).ID]
	}
}

func TestALostPatchIsToldBeforeItsUndoing(t *testing.T) {
	b := besideAStack(t, "canary: false", okdsim.KeyUnusable)
	b.sweep(0)
	b.Clock.Advance(b.EC2.CopyTime)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b.prod.API.LoseAnswer = func(method string) bool {
		if method == http.MethodPatch {
			cancel()
		}
		return method == http.MethodPatch
	}
	_, _ = b.Sweep(ctx)
	b.prod.API.LoseAnswer = nil
	programs.Must(t, b.prod.Scale(t.Context(), "worker", 2))
	b.Clock.Advance(time.Minute)
	b.sweep(ft.Interval)
	b.sweep(ft.Interval)
	ft.Equal(t, "told", b.changes(), []finding.Reason{finding.NewRelease, finding.RolledBack})
}
