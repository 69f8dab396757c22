package okd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/prune"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

func TestLostLedgerHidesNoFailureFurtherUp(t *testing.T) {
	w := gatedWorld(t, func(*config.Cluster) {})
	_, sweeps := w.addStaging("now", config.Cluster{Canary: new(true)})
	sweeps()

	dev, err := w.Install(t.Context(), "dev", okdsim.Options{InfraID: "dev-x", Stream: w.releases["now"].JSON})
	w.must(err)
	w.must(dev.AddSet(t.Context(), okdsim.Set{Name: "d", AMI: okd.AMI{ID: w.ids["copy-now"]}, Replicas: 1}))
	dev.Fate = func(image.Image) okdsim.Fate { return okdsim.KeyUnusable }
	_, err = dev.RunMachineAPI(t.Context())
	w.must(err)
	w.Config.Clusters[0].After = []string{"dev"}
	w.Config.Clusters = append(w.Config.Clusters, config.Cluster{Name: "dev", Kind: config.OKD, Mode: config.Follow})

	w.Ledger.Wipe()
	w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]})
	w.wantRun("waiting GateStuck a")
	w.wantText("dev cannot be heard from")
	w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[2]})
	w.wantRun("warning FailedEarlier a")
}

func TestAfterAClusterThatAmiferryDoesNotMove(t *testing.T) {
	for _, mode := range []config.Mode{config.Report, config.Propose} {
		t.Run(string(mode), func(t *testing.T) {
			w := gatedWorld(t, func(*config.Cluster) {})
			_, sweeps := w.addStaging("now", config.Cluster{Mode: mode, Canary: new(mode == config.Report)})
			sweeps()
			w.wantRun("waiting GateStuck a")
			w.wantText("--skip-gates")
		})
	}
}

func TestLeavingADeniedImagePrefersAProvenOne(t *testing.T) {
	w := gatedWorld(t, withCanary)
	w.copied("next")
	w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["copy-now"]}))
	w.moveStream("next")
	w.settings.Deny = []string{w.ids["now"]}
	w.wantRun(append([]string{"changed ImageDenied a >copy-old"}, awaitsCanary...)...)
}

func TestMisfitIsNotBlamedOnTheMode(t *testing.T) {
	w := gatedWorld(t, withCanary)
	w.patch(okd.MachineSets, "a", provider("blockDevices: [{ebs: {volumeSize: 1}}]"))
	w.visit(fleet.Visit{})
	w.wantText("cannot be given")
	if text := fmt.Sprint(w.last); strings.Contains(text, "writes nothing") {
		t.Error(text)
	}
	w.wantCanaries(0, 0)
}

func TestOptOutMakesGatesHold(t *testing.T) {
	w := newWorld(t, okdsim.Options{}, "eu-west-1")
	w.settings.Window = closed
	w.add("now-regional")
	w.wantRun(inOrder[0], "warning GatesBypassed machineconfiguration")
	w.patch(okd.MachineConfigurations, "cluster",
		"spec: {managedBootImages: {machineManagers: [{resource: machinesets, apiGroup: machine.openshift.io, selection: {mode: None}}]}}")
	w.must(w.cluster.RunMCO(t.Context()))
	w.visit(w.adopt())
	w.moveStream("next")
	w.must(w.cluster.RunMCO(t.Context()))
	w.wantRun("waiting WindowClosed a")
	w.Clock.Advance(6 * time.Hour)
	w.wantRun("changed NewRelease a >next-regional")
}

// wantPruned prunes a month later, all that may go, and compares the copies that are left.
func (w *world) wantPruned(left ...string) {
	w.t.Helper()
	w.Clock.Advance(30 * 24 * time.Hour)
	w.Ledger.Wipe()
	w.settings.Prune = &config.Prune{OlderThan: config.Duration(time.Hour)}
	w.Config.Clusters = []config.Cluster{w.settings}
	findings := w.Fleet().Prune(w.t.Context(), w.Jobs(), prune.Request{Regions: []string{w.cluster.Region}})
	var got []string
	for _, name := range []string{"ancient", "old", "now", "next"} {
		if _, exists := w.EC2.Lookup(ec2sim.Account, w.local("copy-"+name)); exists {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, left) {
		w.t.Errorf("copies of %v are left, want %v: %+v", got, left, findings)
	}
}

func TestPruneKeepsWhatGatesNeed(t *testing.T) {
	for name, tc := range map[string]struct {
		arrange func(*world)
		left    []string
	}{
		"nothing more without gates":          {func(w *world) { w.settings.Window = nil }, []string{"ancient", "next"}},
		"the held release and the proven one": {func(w *world) { w.wantRun("waiting WindowClosed a") }, []string{"ancient", "old", "next"}},
		"the release held in place of a denied one": {func(w *world) {
			w.settings.Deny = []string{w.ids["next"]}
			w.wantRun("waiting WindowClosed a")
		}, []string{"ancient", "old", "now", "next"}},
		"what a canary boots, once the stream has moved on": {func(w *world) {
			w.settings.Canary = nil
			w.moveStream("now")
			w.wantRun(awaitsCanary...)
			w.moveStream("next")
		}, []string{"ancient", "old", "now", "next"}},
	} {
		t.Run(name, func(t *testing.T) {
			// Only an annotation still tells that copy-old gave a node.
			w := newWorld(t, okdsim.Options{})
			for _, release := range []string{"ancient", "old", "now", "next"} {
				req := copies.Request{Source: w.source(release), Regions: []string{w.cluster.Region}, Claim: image.ClusterClaim(w.cluster.InfraID)}
				w.ids["copy-"+release] = w.Jobs().Copies.Ensure(t.Context(), req)[0].ImageID
				w.finishCopies()
			}
			w.settings.Window = closed
			w.moveStream("next")
			w.add("copy-old")
			w.scale(1)
			w.visit(fleet.Visit{})
			w.scale(0)
			w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["copy-ancient"]}))
			tc.arrange(w)
			w.wantPruned(tc.left...)
		})
	}
}
