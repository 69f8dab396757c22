package parameter_test

import (
	"errors"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const (
	x86    = "/prod/x86_64"
	closed = `window: {from: "03:00", to: "03:10"}`
)

func TestAnEmptyPathGetsWhatTheNodesRun(t *testing.T) {
	w := newWorld(t, closed)
	w.finds(w.follow("2"), "waiting WindowClosed")
	w.holds(x86, "1")
}

func TestAnEmptyPathWithNoSuchNodeWaitsForTheGates(t *testing.T) {
	w := newWorld(t, "after: [staging], kubeconfigSecret: unmade")
	w.settings().Name = "unmade"
	w.give(control.Deny, "cis@1")
	w.bad["2"] = true
	w.follow("2")
	w.finds(w.sweeps(4), "warning FailedEarlier")
	w.holds(x86, "")
	w.follow("3")
	w.holds(x86, "3")
}

func TestAFreezeHoldsAnEmptyPath(t *testing.T) {
	w := newWorld(t, "")
	w.give(control.Freeze, "")
	w.finds(w.sweeps(1), "waiting Frozen")
	w.holds(x86, "")
}

func TestOnlyReportModeWritesNothing(t *testing.T) {
	for mode, want := range map[string]string{"report": "", "propose": "2", "repair": "2", "follow": "2"} {
		w := newWorld(t, "mode: "+mode)
		w.follow("2")
		w.holds(x86, want)
	}
}

func TestABakeCountsOnAKopsClustersReadyNodes(t *testing.T) {
	w := newWorld(t, "after: [staging], bake: 2h")
	w.finds(w.follow("2"), "waiting Baking")
	w.holds(x86, "1")
	w.sweeps(24)
	w.holds(x86, "2")
}

func TestAnInstanceAloneIsLaunched(t *testing.T) {
	w := newWorld(t, "")
	w.sweeps(6)
	if got := w.stage("1"); got.Stage != rollout.Launched || got.Joined {
		t.Errorf("with no kubeconfig: %+v", got)
	}
	w.settings().KubeconfigSecret = "prod"
	if got := w.stage("1"); got.Stage != rollout.Joined || !got.Joined {
		t.Errorf("with one: %+v", got)
	}
}

func TestAnotherClustersKubeconfigProvesNothing(t *testing.T) {
	w := newWorld(t, "kubeconfigSecret: prod")
	w.follow("2")
	w.Reach("prod", w.staging.API.Config())
	w.prod.Update(x86)
	rigtest.Must(t, w.prod.Roll(t.Context()))
	w.follow("3")
	w.holds(x86, "2")
	if out := w.visit(fleet.Visit{DryRun: true}); !finding.Is(out.Doubt, finding.ClusterUnrecognized) {
		t.Errorf("got %+v", out)
	}
}

func TestItGoesBack(t *testing.T) {
	for reason, spoil := range map[finding.Reason]func(*world, image.Image){
		finding.ImageDenied:        func(w *world, _ image.Image) { w.give(control.Deny, "cis@2") },
		finding.ReleaseRecalled:    func(w *world, source image.Image) { w.EC2.Deregister(source.Ref) },
		finding.PublishedImageGone: func(w *world, _ image.Image) { w.EC2.Deregister(image.Ref{Region: rigtest.Home, ID: w.id("2")}) },
	} {
		t.Run(string(reason), func(t *testing.T) {
			w := newWorld(t, "")
			w.sweeps(1)
			source := w.build("2")
			w.sweeps(4)
			w.holds(x86, "2")
			w.give(control.Freeze, "")
			spoil(w, source)
			rigtest.Says(t, w.sweeps(1), "changed "+string(reason), w.id("1"))
			w.holds(x86, "1")
		})
	}
}

func TestLeavingADeniedReleaseNeverGoesRoundTheGates(t *testing.T) {
	w := newWorld(t, closed)
	w.follow("2")
	w.give(control.Deny, "cis@1")
	w.finds(w.sweeps(1), "attention ImageDenied", "waiting WindowClosed")
	w.holds(x86, "1")
}

func TestAReleaseThatGivesNoNodeIsTakenBackOnce(t *testing.T) {
	w := newWorld(t, "kubeconfigSecret: prod")
	w.sweeps(1)
	w.bad["2"] = true
	w.follow("2")
	w.prod.Update(x86)
	rigtest.Must(t, w.prod.Roll(t.Context()))
	instances := w.EC2.Instances()
	rigtest.Says(t, w.sweeps(4), "changed RolledBack", instances[len(instances)-1].ID)
	w.finds(w.sweeps(2), "warning ImageFailed")
	w.holds(x86, "1")
	rigtest.Equal(t, "the stage", w.stage("2").Stage, rollout.Failed)

	w.finds(w.command(rollout.Retry, "", "/prod"), "changed FailureCleared")
	w.sweeps(6)
	w.holds(x86, "2")
	rigtest.Must(t, w.prod.Grow(t.Context()))
	w.finds(w.sweeps(5), "attention NodeNotJoined")
}

func TestEachArchitectureNeedsItsOwnEvidence(t *testing.T) {
	w := newWorld(t, "after: [staging]")
	w.buildFor(image.Arm, "2")
	w.finds(w.follow("2"), "ok Published", "waiting AwaitingCluster")
	w.holds(x86, "2")
	w.holds("/prod/arm64", "")
}

func TestARollbackOutlastsTheLedger(t *testing.T) {
	for name, goBack := range map[string]func(*world){
		"by command": func(w *world) {
			w.finds(w.command(rollout.Rollback, "", "eu-west-1/prod/x86_64"), "changed RolledBack")
		},
		"by hand": func(w *world) { w.EC2.SetParameter(rigtest.Home, x86, w.id("1")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			w.follow("2")
			goBack(w)
			w.sweeps(2)
			w.Ledger.Wipe()
			w.sweeps(2)
			w.holds(x86, "1")
			rigtest.Equal(t, "the stage", w.stage("2").Stage, rollout.RolledBack)
			w.follow("3")
			w.holds(x86, "3")
		})
	}
}

func TestRollbackRefuses(t *testing.T) {
	w := newWorld(t, closed)
	w.follow("2")
	w.finds(w.command(rollout.Rollback, "cis@2", x86), "attention RollbackRefused")
	w.finds(w.command(rollout.Rollback, "cis@9", x86), "attention RollbackRefused")
	w.finds(w.command(rollout.Rollback, "", x86), "attention RollbackRefused")
	w.finds(w.command(rollout.Rollback, "", "/prod/arm64"), "attention NoSuchObject")
	w.finds(w.command(rollout.Rollback, "", "/staging"), "attention NoSuchObject")
	w.holds(x86, "1")
}

func TestAnotherWriterIsFoughtThreeTimes(t *testing.T) {
	w := newWorld(t, "")
	stock := nodesim.Publish(w.EC2, rigtest.Home, "stock", w.Clock.Now())
	w.sweeps(1)
	w.EC2.TakeCalls()
	var last []finding.Finding
	for range 6 {
		w.EC2.SetParameter(rigtest.Home, x86, stock)
		last = w.sweeps(1)
	}
	w.finds(last, "attention PatchUndone")
	rigtest.Equal(t, "writes", w.EC2.TakeCalls().Count("PutParameter", ""), 2)
	w.finds(w.command(rollout.Retry, "", x86), "changed FailureCleared")
	w.sweeps(1)
	w.holds(x86, "1")
}

func TestAnotherWritersImageIsNoWayBack(t *testing.T) {
	for name, back := range map[string]func(*world){
		"deny":     func(w *world) { w.give(control.Deny, "cis@2"); w.sweeps(1) },
		"rollback": func(w *world) { w.command(rollout.Rollback, "", x86) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			w.sweeps(1)
			w.follow("2")
			w.EC2.SetParameter(rigtest.Home, x86, nodesim.Publish(w.EC2, rigtest.Home, "stock", w.Clock.Now()))
			w.sweeps(2)
			w.holds(x86, "2")
			back(w)
			w.holds(x86, "1")
		})
	}
}

func TestAWriteThatSSMDropsIsNotCalledDone(t *testing.T) {
	w := newWorld(t, "")
	w.EC2.Around = func(c ec2sim.Call, run func() error) error {
		if c.Action == "PutParameter" {
			return errors.New("no answer")
		}
		return run()
	}
	if found := w.sweeps(1); finding.Any(found, finding.Changed, finding.OK) || len(found) == 0 {
		t.Errorf("got %+v", found)
	}
	w.EC2.Around = nil
	w.finds(w.sweeps(1), "changed Published")
}

func TestPruningKeepsWhatItMayChooseOrGoBackTo(t *testing.T) {
	w := newWorld(t, "")
	w.staging, w.Config.Clusters = nil, w.Config.Clusters[1:]
	for _, version := range []string{"2", "3", "4"} {
		w.follow(version)
	}
	w.settings().Window = &config.Window{From: "03:00", To: "03:10"}
	for _, version := range []string{"5", "6", "7", "8"} {
		w.follow(version)
	}
	w.Clock.Advance(30 * 24 * time.Hour)
	w.Prune()
	var kept []string
	for _, c := range w.EC2.Copies(rigtest.Home) {
		kept = append(kept, w.version(c.ID))
	}
	rigtest.Equal(t, "kept", kept, []string{"1", "3", "4", "5", "6", "7", "8"})
}

func TestASettledParameterCostsNoWrite(t *testing.T) {
	w := newWorld(t, "after: [staging]")
	w.follow("2")
	before, err := w.Ledger.List(t.Context(), "parameters")
	w.EC2.TakeCalls()
	w.finds(w.sweeps(2), "ok Published")
	after, afterErr := w.Ledger.List(t.Context(), "parameters")
	rigtest.Must(t, errors.Join(err, afterErr))
	rigtest.Equal(t, "records", after, before)
	rigtest.Equal(t, "writes", len(w.EC2.TakeCalls().Writes()), 0)
}
