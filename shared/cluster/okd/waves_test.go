package okd_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const deadPerSet = 90

// largeWorld has the broken sets a, b and c. The first wave is a, and the second the others.
func largeWorld(t *testing.T) *world {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	for _, name := range []string{"b", "c"} {
		w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: name, AMI: w.set().AMI(), Replicas: deadPerSet}))
	}
	w.scale(deadPerSet)
	return w
}

// watch sees each of amiferry's requests before the server does, one at a time.
func (w *world) watch(see func(kubesim.Request) error) {
	var mu sync.Mutex
	w.cluster.API.Before = func(r kubesim.Request) error {
		if r.Manager != kube.Manager {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		return see(r)
	}
}

// atFirstDeletion acts once the first wave has been planned.
func (w *world) atFirstDeletion(act func()) {
	once := sync.OnceFunc(act)
	w.watch(func(r kubesim.Request) error {
		if r.Method == http.MethodDelete {
			once()
		}
		return nil
	})
}

// wantCleared runs amiferry, and checks how many Machines each set still has, how many it says that it deleted, and what else it says of Machines.
func (w *world) wantCleared(left map[string]int, others ...string) {
	w.t.Helper()
	said := slices.DeleteFunc(w.visit(fleet.Visit{}), func(line string) bool { return !strings.HasSuffix(line, " machine") })
	machines, err := w.cluster.Machines(w.t.Context())
	w.must(err)
	got, told := map[string]int{}, len(said)
	for _, m := range machines {
		got[m.Name[:1]]++
	}
	said = slices.DeleteFunc(said, func(line string) bool { return line == deleted })
	rigtest.Equal(w.t, "Machines left", got, left)
	rigtest.Equal(w.t, "deletions told", told-len(said), 3*deadPerSet-len(machines))
	rigtest.Equal(w.t, "other findings", slices.Compact(said), others)
}

func TestAWaveWaitsForItsOwnSetsAndListsNoMachines(t *testing.T) {
	for _, pace := range []time.Duration{0, time.Second / 2, 3 * time.Second} {
		t.Run(fmt.Sprint("a patch takes ", pace), func(t *testing.T) {
			w := largeWorld(t)
			var requests []string
			var read time.Time
			patched := map[string]time.Time{}
			w.watch(func(r kubesim.Request) error {
				switch request := r.Method + " " + r.Plural; request {
				case "PATCH machinesets":
					w.Clock.Advance(pace)
					patched[r.Name] = w.Clock.Now()
				case "GET machinesets":
					read = w.Clock.Now()
				case "DELETE machines":
					if stood := read.Sub(patched[r.Name[:1]]); stood < converge.SettleTime {
						t.Errorf("%s is deleted, though its set was last read %v after its patch", r.Name, stood)
					}
					fallthrough
				case "GET machines":
					requests = append(requests, request)
				}
				return nil
			})
			start := w.Clock.Now()
			w.wantCleared(map[string]int{})
			rigtest.Equal(t, "requests", slices.Compact(requests), []string{"GET machines", "DELETE machines"})
			rigtest.Equal(t, "time taken", w.Clock.Now().Sub(start), 3*pace+converge.SettleTime)
			rigtest.Equal(t, "anything left to do", finding.Any(w.last, finding.Attention, finding.Waiting), false)
			w.wantSettled()
		})
	}
}

func TestAMachineThatGetsAnInstanceBetweenWavesStays(t *testing.T) {
	w := largeWorld(t)
	machines, err := w.cluster.Machines(t.Context())
	w.must(err)
	w.atFirstDeletion(func() { w.patch(okd.Machines, machines[len(machines)-1].Name, "spec: {providerID: aws:///z/i-1}") })
	w.wantCleared(map[string]int{"c": 1}, "attention FailedMachineKept machine")
}

func TestASetThatIsPutBackBetweenWavesKeepsItsMachines(t *testing.T) {
	w := largeWorld(t)
	undo := func() { w.must(w.cluster.SetAMI(t.Context(), "c", okd.AMI{ID: w.ids["now"]})) }
	w.atFirstDeletion(func() { undo(); w.Clock.OnAdvance(undo) })
	w.wantCleared(map[string]int{"c": deadPerSet})
	rigtest.Equal(t, "a revert is told", slices.ContainsFunc(w.last, func(f finding.Finding) bool { return f.Object == "machineset/c" && f.Reason == finding.PatchUndone }), true)
}

func TestAPauseBetweenWavesEndsThem(t *testing.T) {
	w := largeWorld(t)
	w.atFirstDeletion(func() { w.patch(okd.Infrastructures, "cluster", annotated("%s: 'true'", rollout.AnnotationIgnore)) })
	w.wantCleared(map[string]int{"b": deadPerSet, "c": deadPerSet})
}

func TestARefusedWaveIsReported(t *testing.T) {
	w := largeWorld(t)
	w.watch(func(r kubesim.Request) error {
		if r.Method == http.MethodDelete && strings.HasPrefix(r.Name, "a") {
			return errForbidden
		}
		return nil
	})
	w.wantCleared(map[string]int{"a": deadPerSet}, "attention ClusterForbidden machine")
}

func TestAWaveWhoseAnswersAreLostIsStillTold(t *testing.T) {
	w := largeWorld(t)
	w.cluster.API.LoseAnswer = func(method string) bool { return method == http.MethodDelete }
	w.wantCleared(map[string]int{})
}

func TestWavesLeaveEveryRoundForAFightWithTheMCO(t *testing.T) {
	w := largeWorld(t)
	w.cluster.Fallback = true
	conflicts := 2
	w.watch(func(r kubesim.Request) error {
		if r.Method == http.MethodPatch && r.Plural == okd.MachineConfigurations.Plural && conflicts > 0 {
			conflicts--
			return apierrors.NewConflict(schema.GroupResource{}, r.Name, errors.New("changed"))
		}
		return nil
	})
	w.wantCleared(map[string]int{})
	rigtest.Equal(t, "conflicts that were not met", conflicts, 0)
}

func TestNothingButAnOKIsSaidOfMachinesThatWereReadBeforeTheWaves(t *testing.T) {
	w := largeWorld(t)
	machines, err := w.cluster.Machines(t.Context())
	w.must(err)
	kept := machines[len(machines)-1].Name
	w.patch(okd.Machines, kept, "spec: {providerID: aws:///z/i-1}")
	w.atFirstDeletion(func() { w.patch(okd.Machines, kept, "spec: {providerID: null}") })
	w.wantCleared(map[string]int{})
}

func TestAMachineThatDiesDuringTheWavesIsClearedToo(t *testing.T) {
	const failure = "status: {phase: Failed, errorMessage: InvalidAMIID.NotFound}"
	w := largeWorld(t)
	machines, err := w.cluster.Machines(t.Context())
	w.must(err)
	late := machines[len(machines)-1].Name
	setStatus := func(status string) {
		w.must(w.cluster.Client.PatchStatus(t.Context(), okd.Machines, late, okdsim.Object("%s", status)))
	}
	setStatus("status: {phase: Provisioning, errorMessage: null, providerStatus: null}")
	w.atFirstDeletion(func() { setStatus(failure) })
	w.wantCleared(map[string]int{})
}

func TestWavesRecordWhichSetsNameTheImage(t *testing.T) {
	w := largeWorld(t)
	w.wantCleared(map[string]int{})
	trials := ledger.Table[okd.Trials]{Store: w.Ledger, Kind: "trials", Lasting: true}.Get(t.Context(), w.cluster.InfraID)
	rigtest.Equal(t, "sets on record", len(trials[w.ids["copy-now"]].NamedBy), 3)
}
