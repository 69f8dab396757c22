package okd_test

import (
	stdcmp "cmp"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

var (
	awaitsCanary = []string{"waiting CanaryStarting a", "waiting CanaryStarting canary"}
	// closed opens six hours after the rig's clock starts.
	closed = &config.Window{From: "15:00", To: "16:00"}
)

// gatedWorld has the set "a" with a node from copy-old, and copy-now ready for it.
func gatedWorld(t *testing.T, gates func(*config.Cluster)) *world {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "now")
	w.add("copy-old")
	w.scale(1)
	w.cluster.JoinTime = 4 * time.Minute
	gates(&w.settings)
	return w
}

func withCanary(c *config.Cluster) { c.Canary = nil }

func (w *world) canaries() []okdsim.Machine {
	machines, err := w.cluster.Machines(w.t.Context())
	w.must(err)
	return slices.DeleteFunc(machines, func(m okdsim.Machine) bool { return m.Labels[okd.LabelCanary] == "" })
}

func (w *world) wantCanaries(alive, ever int) {
	w.t.Helper()
	w.pass(time.Minute)
	if got := len(w.canaries()); got != alive || len(w.cluster.Standalone) != ever || w.cluster.Adoptions > 0 {
		w.t.Fatalf("%d canaries of %v are alive and %d were adopted; want %d of %d", got, w.cluster.Standalone, w.cluster.Adoptions, alive, ever)
	}
}

func TestWindow(t *testing.T) {
	w := gatedWorld(t, func(c *config.Cluster) { c.Window = closed })
	w.wantRun("waiting WindowClosed a")
	w.wantText("opens on Tuesday 2026-09-01 at 15:00 UTC")
	w.moveStream("next")
	w.wantRun(copying...)
	w.Clock.Advance(6 * time.Hour)
	w.wantRun("changed NewRelease a >copy-next")
}

func TestGatesHoldAdvancesOnly(t *testing.T) {
	all := func(c *config.Cluster) { c.Window, c.Canary = closed, nil }
	for want, cause := range map[string]func(*world, *fleet.Visit){
		"changed ImageMissing a >copy-old": func(w *world, _ *fleet.Visit) { // it has given a node, and copy-now has not
			w.must(w.cluster.SetAMI(w.t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
		},
		"changed ImageMissing a >copy-now": func(w *world, _ *fleet.Visit) {
			w.EC2.Deregister(w.local("copy-old"))
			w.patch(okd.MachineSets, "a", annotated("amiferry/applied: %s, amiferry/source: %s", w.ids["copy-old"], w.source("old")))
		},
		"changed ImageDenied a >copy-now":  func(w *world, _ *fleet.Visit) { w.settings.Deny = []string{w.ids["old"]} },
		"changed RolledBack a >copy-now":   func(w *world, v *fleet.Visit) { *v = w.rollback("copy-now") },
		"changed GatesSkipped a >copy-now": func(_ *world, v *fleet.Visit) { *v = fleet.Visit{SkipGates: true} },
	} {
		t.Run(want, func(t *testing.T) {
			w := gatedWorld(t, all)
			var v fleet.Visit
			cause(w, &v)
			if lines := w.visit(v); lines[0] != want {
				t.Errorf("got %v", lines)
			}
		})
	}
}

func TestCanaryGoesFirst(t *testing.T) {
	w := gatedWorld(t, withCanary)
	w.patch(okd.MachineSets, "a", `spec: {template: {spec: {lifecycleHooks: {preTerminate: [{name: h}]}, providerSpec: {value: {
  loadBalancers: [{name: lb}], spotMarketOptions: {}, marketType: Spot, capacityReservationId: cr-1, placement: {tenancy: host, host: {id: h-1}}, future: 9007199254740993}}}}}`)
	w.takeWrites()
	w.wantVisit(fleet.Visit{DryRun: true}, "planned CanaryStarting canary", awaitsCanary[0])
	w.wantWrites()
	w.wantRun(awaitsCanary...)

	name := w.canaries()[0].Name
	got, err := kube.Get[struct{ Spec json.RawMessage }](t.Context(), w.cluster.Client, okd.Machines, name)
	w.must(err)
	want := okdsim.Object(`{metadata: {labels: {amiferry/canary: "true", node.kubernetes.io/exclude-from-external-load-balancers: ""}},
taints: [{key: amiferry/canary, effect: NoExecute}],
providerSpec: {value: {kind: AWSMachineProviderConfig, apiVersion: machine.openshift.io/v1beta1, ami: {id: %s}, instanceType: m6i.xlarge, future: 9007199254740993,
  placement: {region: eu-west-1, availabilityZone: eu-west-1a, tenancy: dedicated}, blockDevices: [{ebs: {volumeSize: 120, volumeType: gp3, encrypted: true}}],
  userDataSecret: {name: worker-user-data}}}}`, w.ids["copy-now"])
	if diff := cmp.Diff(string(want), string(got.Spec)); diff != "" {
		t.Errorf("the canary's spec (-want +got):\n%s", diff)
	}

	w.Ledger.Wipe()
	w.wantRun(awaitsCanary...)
	w.wantCanaries(1, 1)
	w.pass(sweep)
	w.wantRun(followed...)
	w.wantCanaries(0, 1)
	w.wantSettled()
}

func TestCanarysVerdictOutlastsTheLedger(t *testing.T) {
	w := gatedWorld(t, func(c *config.Cluster) { c.Window, c.Canary = closed, nil })
	w.wantRun(awaitsCanary...)
	w.pass(sweep)
	w.wantRun("waiting WindowClosed a")
	w.Ledger.Wipe()
	w.Clock.Advance(6 * time.Hour)
	w.wantRun(followed...)
	w.wantCanaries(0, 1)
}

func TestFailedCanaryStopsTheRelease(t *testing.T) {
	for words, fate := range map[string]okdsim.Fate{"InvalidKMSKey": okdsim.KeyUnusable, "20 minutes": okdsim.NeverJoins, "working node": okdsim.NeverReady} {
		t.Run(words, func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			w.fate(fate, "copy-now")
			w.wantRun(awaitsCanary...)
			w.pass(21 * time.Minute)
			w.wantRun("ok ImageFailed a", "attention ImageFailed image")
			w.wantText(words)
			w.wantText("amiferry adopt a")
			w.Ledger.Wipe()
			w.pass(time.Hour)
			w.wantSettled()
			w.wantCanaries(0, 1)
			w.wantImage("copy-old")

			w.cluster.Fate = nil
			w.wantVisit(w.adopt(), append([]string{"changed Adopted a"}, awaitsCanary...)...)
			w.pass(sweep)
			w.wantRun(followed...)
			w.wantCanaries(0, 2)
		})
	}
}

func TestQuotaAndCapacityAreNoVerdict(t *testing.T) {
	for words, fate := range map[string]okdsim.Fate{"vCPU": okdsim.OverQuota, "InsufficientInstanceCapacity": okdsim.NoCapacity} {
		t.Run(words, func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			w.fate(fate, "copy-now")
			for range 60 {
				w.visit(fleet.Visit{})
				w.Ledger.Wipe()
				w.pass(sweep)
			}
			w.wantRun(awaitsCanary[0], "attention CanaryBlocked canary")
			w.wantText(words)
			w.wantCanaries(0, 3)
			w.cluster.Fate = nil
			w.visit(w.adopt())
			w.pass(sweep)
			w.wantRun(followed...)
		})
	}
}

func TestNoCanaryIsLeftBehind(t *testing.T) {
	for name, event := range map[string]func(*world, *fleet.Visit){
		"canary: false": func(w *world, _ *fleet.Visit) { w.settings.Canary = new(false) },
		"a pause": func(w *world, _ *fleet.Visit) {
			w.patch(okd.Infrastructures, "cluster", annotated(`amiferry/ignore: "true"`))
		},
		"a newer release": func(w *world, _ *fleet.Visit) { w.moveStream("next") },
		"release":         func(_ *world, v *fleet.Visit) { *v = fleet.Visit{Command: rollout.Command{Verb: rollout.Unmark}} },
		"its set is deleted": func(w *world, _ *fleet.Visit) {
			w.must(w.cluster.Client.Delete(w.t.Context(), okd.MachineSets, "a", nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := gatedWorld(t, withCanary)
			w.wantRun(awaitsCanary...)
			w.wantCanaries(1, 1)
			w.Ledger.Wipe()
			var v fleet.Visit
			event(w, &v)
			w.visit(v)
			w.wantCanaries(0, 1)
		})
	}
}

func TestOnlyItsOwnCanaryIsDeleted(t *testing.T) {
	w := gatedWorld(t, withCanary)
	w.wantRun(awaitsCanary...)
	own := w.canaries()[0]
	w.patch(okd.Machines, "a-00001", labelled(`amiferry/canary: "true"`))
	w.must(w.cluster.Client.Create(t.Context(), okd.Machines, okdsim.Object(`{apiVersion: machine.openshift.io/v1beta1, kind: Machine,
metadata: {name: %s-copy, labels: {amiferry/canary: "true"}, annotations: {amiferry/canary: %q}}, spec: {providerSpec: {value: {ami: {id: %s}}}}}`,
		own.Name, own.Annotations[okd.AnnotationCanary], w.ids["copy-now"]), nil))
	w.settings.Canary = new(false)
	w.wantRun(followed...)
	if left := w.canaries(); len(left) != 2 || slices.ContainsFunc(left, func(m okdsim.Machine) bool { return m.Name == own.Name }) {
		t.Errorf("left: %v", left)
	}
}

func TestNoCanaryThatASetWouldAdopt(t *testing.T) {
	w := gatedWorld(t, withCanary)
	w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "broad", AMI: okd.AMI{ID: w.ids["copy-old"]}, Annotations: map[string]string{rollout.AnnotationIgnore: "true"}}))
	w.patch(okd.MachineSets, "broad", "spec: {selector: {matchLabels: {set: null, machine.openshift.io/cluster-api-cluster: "+w.cluster.InfraID+"}}}")
	w.wantRun(awaitsCanary[0], "ok Ignored broad", "attention CanaryBlocked canary")
	w.wantCanaries(0, 0)
}

func TestNoCanaryInReportMode(t *testing.T) {
	w := gatedWorld(t, func(c *config.Cluster) { c.Canary, c.Mode = new(true), config.Report })
	w.wantRun("warning NewRelease a >copy-now")
	w.wantText("No canary is made")
	w.wantCanaries(0, 0)
}

func TestCanaryRights(t *testing.T) {
	for c, want := range map[*config.Cluster]bool{
		{Mode: config.Follow}: true, {Mode: config.Follow, Canary: new(false)}: false, {Mode: config.Repair}: false,
		{Mode: config.Repair, Canary: new(true)}: true, {Mode: config.Propose}: false, {Mode: config.Propose, Canary: new(true)}: true, {Mode: config.Report}: false,
	} {
		verbs := map[kube.Resource][]string{}
		for _, r := range fleet.Rights(*c) {
			verbs[r.Resource] = r.Verbs
		}
		if slices.Contains(verbs[okd.Machines], "create") != want || verbs[okd.Nodes] == nil {
			t.Errorf("%+v gets %v", c, verbs)
		}
	}
}

func TestGatesDoNotHoldTheMCO(t *testing.T) {
	runRules(t, []ruleCase{{name: "warned of", listed: true, setup: func(w *world) { w.settings.Window = closed; w.add("now-regional") },
		want: []string{inOrder[0], "warning GatesBypassed machineconfiguration"}}})
}

// addStaging puts a cluster in another region before this one. Its set "s" starts on the release old.
func (w *world) addStaging(stream string, settings config.Cluster) (*rig.Cluster, func()) {
	staging, err := w.Install(w.t.Context(), "staging", okdsim.Options{InfraID: "staging-x", Region: "eu-central-1", Stream: w.releases[stream].JSON})
	w.must(err)
	w.must(staging.AddSet(w.t.Context(), okdsim.Set{Name: "s", AMI: okd.AMI{ID: staging.AddInstallerCopy(w.source("old")).ID}}))
	settings.Name, settings.Kind, settings.Mode = "staging", config.OKD, stdcmp.Or(settings.Mode, config.Follow)
	settings.Canary = stdcmp.Or(settings.Canary, new(false))
	w.settings.After = []string{"staging"}
	w.Config.Clusters = []config.Cluster{settings, w.settings}
	return staging, func() {
		for range 8 {
			w.Fleet().Run(w.t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]})
			_, err := staging.RunMachineAPI(w.t.Context())
			w.must(err)
			w.Clock.Advance(sweep)
		}
	}
}

func TestAfter(t *testing.T) {
	const stuck = "waiting GateStuck a"
	for words, tc := range map[string]struct {
		stream   string
		settings config.Cluster
		arrange  func(*world, *rig.Cluster)
		want     string
	}{
		"changed the set":          {"now", config.Cluster{Canary: new(true)}, nil, followed[0]},
		"comes with image release": {"now", config.Cluster{}, func(w *world, s *rig.Cluster) { s.AddInstallerCopy(w.source("now")); w.sweepAndScale(s) }, followed[0]},
		"waits for a node":         {"now", config.Cluster{Lifecycle: config.Lifecycle{Soak: config.Duration(time.Hour)}}, nil, "waiting AwaitingCluster a"},
		"idle and has no canary":   {"now", config.Cluster{}, nil, stuck},
		"has moved on":             {"next", config.Cluster{Canary: new(true)}, nil, stuck},
		"to be upgraded":           {"old", config.Cluster{}, nil, stuck},
		"nothing that follows":     {"now", config.Cluster{Mode: config.Repair}, nil, stuck},
		"No cluster in after runs": {"now", config.Cluster{}, func(w *world, s *rig.Cluster) {
			w.must(s.Client.Delete(w.t.Context(), okd.MachineSets, "s", nil))
		}, stuck},
		"gave no node in staging": {"now", config.Cluster{Canary: new(true)}, func(_ *world, s *rig.Cluster) {
			s.Fate = func(image.Image) okdsim.Fate { return okdsim.KeyUnusable }
		}, "warning FailedEarlier a"},
		"release 10.0.20260301-0.": {"now", config.Cluster{Canary: new(true)}, func(w *world, s *rig.Cluster) { // idle, and on the release already
			w.must(s.SetAMI(w.t.Context(), "s", okd.AMI{ID: s.AddInstallerCopy(w.source("now")).ID}))
		}, followed[0]},
	} {
		t.Run(words, func(t *testing.T) {
			w := gatedWorld(t, func(*config.Cluster) {})
			staging, sweeps := w.addStaging(tc.stream, tc.settings)
			w.wantRun(stuck)
			w.wantText("no sweep of it is on record")
			if tc.arrange != nil {
				tc.arrange(w, staging)
			}
			sweeps()
			w.Ledger.Wipe() // which only delays
			w.wantRun(stuck)
			w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]})
			w.wantRun(tc.want)
			w.wantText(words)
		})
	}
}

// sweepAndScale has staging follow its stream, and then want a node.
func (w *world) sweepAndScale(staging *rig.Cluster) {
	w.Fleet().Run(w.t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]})
	w.must(staging.Scale(w.t.Context(), "s", 1))
}
