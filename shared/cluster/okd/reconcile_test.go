package okd_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const deleted = "changed FailedMachineDeleted machine"

func TestFallbackMovesOnWhenTheCopyIsReady(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.installed("old")
	w.add("now")
	w.scale(1)
	w.wantRun("changed ImageMissing a >installer-old", deleted, "waiting CopyPending copy", "waiting CopyPending a")
	w.finishCopies()
	w.wantRun(followed...)
	want := map[string]string{
		okd.AnnotationAdvanced: w.ids["copy-now"], "amiferry/changed": "2026-09-01T09:08:02Z NewRelease", "amiferry/uid": string(w.set().UID),
		rollout.AnnotationApplied: w.ids["copy-now"], okd.AnnotationSource: w.source("now").String(), rollout.AnnotationPrevious: `{"id":"` + w.ids["installer-old"] + `"}`,
	}
	if diff := cmp.Diff(want, w.set().Annotations); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
}

func TestGovCloudCopiesWithinItsPartition(t *testing.T) {
	w := newWorld(t, okdsim.Options{Region: "us-gov-east-1"})
	w.ids["gov"] = w.releases["now"].AMIs[image.X86]["us-gov-west-1"].ID
	w.add("now")
	w.wantRun(copying...)
	w.finishCopies()
	w.wantRun("changed ImageMissing a >copy-gov")
}

func TestDeregisteredCopyIsMadeAgain(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	w.wantRun(repaired...)
	gone := w.ids["copy-now"]
	w.EC2.Deregister(w.local("copy-now"))
	w.wantRun(copying...)
	w.finishCopies()
	w.wantRun(repaired...)
	if w.set().AMI().ID == gone {
		t.Error("the set still names the deregistered copy")
	}
}

func TestReusedCopyIsClaimedBeforeThePatch(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	w.takeWrites()
	w.wantRun(repaired...)
	w.wantWrites("CreateTags", "PATCH machinesets")
	if _, claimed := w.EC2.Copies(w.cluster.Region)[0].Tags["amiferry:for:cluster:"+w.cluster.InfraID]; !claimed {
		t.Error("the copy lacks the cluster's claim")
	}
}

func TestFailedMachines(t *testing.T) {
	const kept = "FailedMachineKept machine"
	for _, tc := range []struct {
		name, patch, status string
		settings            func(*config.Cluster)
		want                string
	}{
		{name: "dead of the earlier image", want: deleted},
		{name: "has a provider id", patch: "spec: {providerID: aws:///z/i-1}", want: "attention " + kept},
		{name: "has an instance id", status: "providerStatus: {instanceId: i-1}", want: "attention " + kept},
		{name: "has a node", status: "nodeRef: {name: node-1}", want: "attention " + kept},
		{name: "has an address", status: "addresses: [{address: 192.0.2.1}]", want: "attention " + kept},
		{name: "has a hook", patch: "spec: {lifecycleHooks: {preDrain: [{name: h}]}}", want: "attention " + kept},
		{name: "is a master", patch: labelled("machine.openshift.io/cluster-api-machine-role: master"), want: "attention " + kept},
		{name: "has the template's image", patch: "spec: {providerSpec: {value: {ami: {id: %s}}}}", want: "attention ImageFailed a"},
		{name: "deletion is off", settings: func(c *config.Cluster) { c.DeleteFailedMachines = new(false) }, want: "warning " + kept},
		{name: "failed by throttling", status: `errorMessage: "error getting blockDeviceMappings: error describing AMI: RequestLimitExceeded"`, want: "warning LaunchBlocked a"},
		{name: "belongs to an earlier set of the name", patch: "metadata: {ownerReferences: [{kind: MachineSet, name: a, uid: other, controller: true}]}"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, okdsim.Options{})
			w.copied("now")
			w.add("now")
			w.scale(1)
			if tc.patch != "" {
				w.patch(okd.Machines, "a-00001", strings.Replace(tc.patch, "%s", w.ids["copy-now"], 1))
			}
			w.must(w.cluster.Client.PatchStatus(t.Context(), okd.Machines, "a-00001", okdsim.Object("status: {%s}", tc.status)))
			if tc.settings != nil {
				tc.settings(&w.settings)
			}
			w.wantRun(slices.DeleteFunc([]string{repaired[0], tc.want}, func(s string) bool { return s == "" })...)
			if machines, _ := w.cluster.Machines(t.Context()); (len(machines) == 0) != (tc.want == deleted) {
				t.Errorf("%d Machines are left", len(machines))
			}
		})
	}
}

func TestPlanForetellsTheDeletion(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	w.scale(1)
	w.wantVisit(fleet.Visit{DryRun: true}, "planned ImageMissing a >copy-now", "planned FailedMachineDeleted machine")
}

func TestSomethingElseUndoesThePatch(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now", "next")
	w.add("now")
	w.scale(1)
	undoing := true
	w.Clock.OnAdvance(func() {
		if undoing {
			w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
		}
	})
	w.takeWrites()
	w.wantRun("attention PatchUndone a >copy-now")
	w.wantText("ami:\n  id: " + w.ids["copy-now"])
	w.wantWrites("CreateTags", "PATCH machinesets", "PATCH machinesets", "PATCH machinesets")
	undoing = false
	w.wantSettled()

	w.wantVisit(w.adopt(), repaired[0], deleted)
	undoing = true
	w.Clock.Advance(time.Second)
	w.wantRun("attention PatchUndone a >copy-now")
	undoing = false
	w.moveStream("next")
	w.wantRun("changed ImageMissing a >copy-next")
}

func TestAConcurrentEditWins(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.image("mine", nil)
	w.add("now")
	w.cluster.API.Before = func(r kubesim.Request) error {
		if r.Manager != kube.Manager || !r.Writes() {
			return nil
		}
		return w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["mine"]})
	}
	w.wantRun(override...)
	w.wantImage("mine")
}

func TestAWriterThatWinsEveryConflict(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	edits := 0
	w.cluster.API.Before = func(r kubesim.Request) error {
		if r.Manager == kube.Manager && r.Writes() {
			edits++
			w.patch(okd.MachineSets, "a", annotated(`edits: "%d"`, edits))
		}
		return nil
	}
	for _, state := range []string{"waiting", "waiting", "attention"} {
		w.wantRun(state + " WriteConflict a >copy-now")
		w.Clock.Advance(sweep)
	}
	w.cluster.API.Before = nil
	w.wantRun(repaired...)
}

func TestALostClusterKeepsItsPendingCopy(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.moveStream("next")
	w.add("now")
	patched := false
	w.cluster.API.Before = func(r kubesim.Request) error {
		if patched = patched || r.Writes(); patched && r.Plural == okd.Infrastructures.Plural {
			return apierrors.NewServiceUnavailable("the server is restarting")
		}
		return nil
	}
	out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings})
	if !out.Partial || len(out.Pending) != 1 || out.Pending[0].Regions[0] != "eu-west-1" || out.Pending[0].Claim != image.ClusterClaim(w.cluster.InfraID) {
		t.Errorf("partial: %t; the CLI would wait for %+v", out.Partial, out.Pending)
	}
}

func TestAdviceForASetWithNoIDIsNoAnnotation(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.moveStream("ancient")
	w.addAMI(w.cluster.InstallerFilter(), labelled(osstream+"rhel-10"))
	w.wantRun("attention NoWantedSource a")
	if next := w.last[0].Next; strings.Contains(next, rollout.AnnotationIgnore) || !strings.Contains(next, "Give it an image id") {
		t.Errorf("the webhook would refuse this: %s", next)
	}
}

func forbid(w *world, method, plural string) {
	w.cluster.API.Before = func(r kubesim.Request) error {
		if r.Manager == kube.Manager && r.Method == method && r.Plural == plural {
			return apierrors.NewForbidden(schema.GroupResource{Resource: plural}, r.Name, errors.New(`User "amiferry" cannot do that`))
		}
		return nil
	}
}

func TestFaultsChangeNothing(t *testing.T) {
	for _, tc := range []struct {
		name  string
		setup func(*world)
		want  string
	}{
		{"another account", func(w *world) { w.Cloud = cloud.New(w.EC2.Config("999988887777", "eu-west-1")) }, "attention WrongAccount cluster"},
		{"EC2 throttles", func(w *world) { w.EC2.Fail("DescribeImages", "eu-west-1", -1, ec2sim.ErrThrottled) }, "waiting AWSUnavailable cluster"},
		{"the source's region is down", func(w *world) { w.EC2.Fail("", "us-east-1", -1, ec2sim.ErrThrottled) }, "waiting AWSUnavailable a"},
		{"no right to list", func(w *world) { forbid(w, http.MethodGet, "machines") }, "attention ClusterForbidden cluster"},
		{"no right to patch", func(w *world) { forbid(w, http.MethodPatch, "machinesets") }, "attention ClusterForbidden a >copy-now"},
		{"a damaged stream", func(w *world) { w.patch(okd.ConfigMaps, "coreos-bootimages", `data: {stream: "{"}`) }, "attention StreamInvalid cluster"},
		{"Azure", func(w *world) {
			w.must(w.cluster.Client.PatchStatus(w.t.Context(), okd.Infrastructures, "cluster", okdsim.Object("status: {platformStatus: {type: Azure, aws: null}}")))
		}, "attention UnsupportedPlatform cluster"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, okdsim.Options{})
			w.copied("now")
			w.add("old")
			w.scale(1)
			tc.setup(w)
			w.wantRun(tc.want)
			w.wantImage("old")
		})
	}
}

func TestHealthySweepStaysInBudget(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.installed("now")
	w.copied("now", "now-arm")
	w.image("mine", nil)
	w.must(w.cluster.AddControlPlane(t.Context(), w.cluster.InstallerFilter(), "Active"))
	for i := range 120 {
		set := okdsim.Set{Name: fmt.Sprint("s", i), AMI: okd.AMI{ID: w.ids[[]string{"copy-now", "installer-now", "mine", "copy-now-arm"}[i%4]]}, Replicas: 1}
		if i%4 == 3 {
			set.InstanceType = "m6g.xlarge"
		}
		w.must(w.cluster.AddSet(t.Context(), set))
	}
	w.must(w.Launch(t.Context(), w.cluster))
	w.visit(fleet.Visit{})
	w.takeWrites()
	w.visit(fleet.Visit{})
	if calls, requests := w.EC2.TakeCalls(), w.cluster.API.TakeRequests(); len(calls) > 5 || len(requests) > 9 || len(w.last) != 121 {
		t.Errorf("%d EC2 calls and %d requests for %d findings; the budget is 5 and 9", len(calls), len(requests), len(w.last))
	}
}

// The fixture is a held, rolled-back set and the opt-out as version 1 wrote them.
func TestVersion1MarksAreRead(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "now")
	read := func(name string) string {
		text, err := os.ReadFile("testdata/v1/" + name)
		w.must(err)
		return os.Expand(string(text), func(name string) string { return w.ids[name] })
	}
	w.add("copy-old", read("machineset.yaml"))
	w.patch(okd.MachineConfigurations, "cluster", read("machineconfiguration.yaml"))
	w.wantRun("ok RolledBack a")
	w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: rollout.Unmark}}, "changed Released a", "changed Released machineconfiguration")
	w.wantEnrolment(`{"machineManagers":[{"apiGroup":"machine.openshift.io","resource":"machinesets","selection":{"mode":"All"}}]}`)
}
