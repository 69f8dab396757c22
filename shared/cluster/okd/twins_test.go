package okd_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// Without the migration's feature gate no set states an authority, and each API runs its own set.
func TestANamesakeIsNoTwin(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a", Replicas: 1})
	w.add("copy-now")
	w.wantRun("attention MachineSetInvalid machinesets", inOrder[0])
	w.wantClusterWrites()

	w.patch(okd.ClusterAPISets, "a", annotated(`%s: "true"`, rollout.AnnotationIgnore))
	w.wantRun(inOrder...)
	w.wantClusterWrites()
}

// Deleting the twin is how a migration ends.
func TestMarksOutlastTheTwin(t *testing.T) {
	for _, writtenUnder := range []okdsim.Authority{okdsim.MachineAPI, okdsim.ClusterAPI} {
		t.Run(string(writtenUnder), func(t *testing.T) {
			w := newCAPIWorld(t)
			w.addTwins("a", "now", writtenUnder)
			w.wantRun(repaired...)
			w.pass(time.Minute)
			w.migrate("a", okdsim.ClusterAPI)
			w.wantRun(inOrder...)
			w.wantSettled()

			w.must(w.cluster.Client.Delete(t.Context(), okd.MachineSets, "a", nil))
			w.pass(time.Minute)
			w.addLone(capisim.Set{Name: "chosen", AMI: "copy-old", Annotations: map[string]string{rollout.AnnotationIgnore: "true"}})
			w.must(w.api.Repoint(t.Context(), "a", "chosen"))
			w.wantRun("ok Override a", "ok Ignored chosen")
		})
	}
}

func TestAnotherClustersMachineIsNoEvidence(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "b", AMI: "copy-now", Replicas: 1})
	w.pass(10 * time.Minute) // its node stands in for one of ours that has the same address, and so the same name
	w.patch(okd.ClusterAPISets, "b", "spec: {clusterName: other}")
	w.patch(okd.ClusterAPIMachines, "b-c0001", "spec: {clusterName: other}")
	w.add("copy-now")
	for _, release := range w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings}).Releases {
		if release.Joined {
			t.Errorf("the cluster vouches for %+v", release)
		}
	}
}

func TestAHalfServedClusterAPI(t *testing.T) {
	for _, resource := range []string{okd.AWSMachineTemplates.Plural, okd.AWSMachines.Plural} {
		t.Run(resource, func(t *testing.T) {
			w, missing := newCAPIWorld(t), okd.AWSMachines
			missing.Plural = resource
			w.add("copy-now")
			w.fail(http.MethodGet, missing, errNotServed)
			w.wantRun(inOrder...) // no set needs the provider

			w.fate(okdsim.OverQuota, "copy-now")
			w.addLone(capisim.Set{Name: "b", AMI: "copy-now", Replicas: 1})
			w.wantRun("attention UnexpectedError machinesets", inOrder[0])
			if out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings}); !out.Partial || out.Doubt == nil {
				t.Errorf("later clusters would trust %+v", out)
			}
			if u := w.Fleet().Usage(t.Context(), w.settings); u.Err == nil {
				t.Errorf("pruning goes ahead, and keeps only %v", u.Named)
			}
		})
	}
}

func TestAPausedAWSMachineKeepsItsMachine(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a", Replicas: 1})
	w.patch(okd.AWSMachines, "a-c0001", annotated(`cluster.x-k8s.io/paused: ""`))
	w.wantRun("changed ImageIDRequired a >copy-now", "attention FailedMachineKept machine")
	w.wantClusterWrites(copyTemplate, patchCAPISet)
}

func TestAMistypedNameLeadsToTheSetsOfBothAPIs(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "b", AMI: "copy-now"})
	w.wantVisit(w.adopt(), "attention NoSuchMachineSet a")
	w.wantText("machinesets.machine.openshift.io,machinesets.cluster.x-k8s.io")
}

// Until the operator pauses the set, no precondition or policy stops a patch, and the migration would then never end.
func TestAMigrationThatBeginsAfterTheReadIsNotDisturbed(t *testing.T) {
	w := newCAPIWorld(t)
	w.addTwins("a", "now", okdsim.ClusterAPI)
	w.api.Operator.Stalled = true
	w.before(http.MethodGet, okd.AWSMachineTemplates, func() { w.migrate("a", okdsim.MachineAPI) })
	w.visit(fleet.Visit{})
	w.wantClusterWrites()
}

func TestASetWhoseMachinesAreUnreadIsNotOK(t *testing.T) {
	w := newCAPIWorld(t)
	w.addTwins("a", "copy-now", okdsim.MachineAPI)
	w.must(w.api.SetMachineAuthority(t.Context(), "a", okdsim.ClusterAPI))
	w.must(w.cluster.Scale(t.Context(), "a", 1))
	w.pass(time.Minute)
	w.fail(http.MethodGet, okd.ClusterAPISets, errDown)
	w.wantRun("waiting ClusterUnreachable machinesets")
}

// A patch can land on the twin that is losing the authority. deny and rollback --from must see both images.
func TestAMigratingSetShowsTheImagesOfBothTwins(t *testing.T) {
	w := newCAPIWorld(t)
	w.addTwins("a", "copy-old", okdsim.ClusterAPI)
	w.addLone(capisim.Set{Name: "b", AMI: "copy-now"})
	w.api.Operator.Stalled = true
	w.migrate("a", okdsim.MachineAPI)
	w.must(w.api.Repoint(t.Context(), "a", "b"))
	got := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings}).Images[0]
	if got.Image != w.ids["copy-old"] || !slices.Equal(got.Selects, []string{w.ids["copy-now"]}) {
		t.Errorf("the set shows %+v, with the images %v", got, w.ids)
	}
}
