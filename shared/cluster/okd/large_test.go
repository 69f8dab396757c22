package okd_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const twoPages = 260

// largeRepair has a broken set with two pages of dead Machines. meanwhile acts whenever amiferry waits.
func largeRepair(t *testing.T, meanwhile func(*world)) (_ *world, said []string, left int) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	w.scale(twoPages)
	w.Clock.OnAdvance(func() { meanwhile(w) })
	w.takeWrites()
	said = slices.Compact(w.visit(fleet.Visit{}))
	machines, err := w.cluster.Machines(t.Context())
	w.must(err)
	return w, said, len(machines)
}

func TestManyDeadMachinesAreListedAgainDuringTheWait(t *testing.T) {
	var pages []int
	count := func(w *world) {
		other := func(r kubesim.Request) bool { return r.Plural != "machines" || r.Method != http.MethodGet }
		pages = append(pages, len(slices.DeleteFunc(w.cluster.API.TakeRequests(), other)))
	}
	w, said, left := largeRepair(t, count)
	rigtest.Equal(t, "findings", said, []string{repaired[0], deleted})
	rigtest.Equal(t, "Machines left", left, 0)
	count(w)
	rigtest.Equal(t, "pages read before the wait's end, and after", pages, []int{4, 0})
}

func TestOneOfManyMachinesGetsAnInstanceDuringARepair(t *testing.T) {
	var once sync.Once
	_, said, left := largeRepair(t, func(w *world) {
		once.Do(func() { w.patch(okd.Machines, "a-00007", "spec: {providerID: aws:///z/i-1}") })
	})
	rigtest.Equal(t, "findings", said, []string{repaired[0], deleted, "attention FailedMachineKept machine"})
	rigtest.Equal(t, "Machines left", left, 1)
}

func TestManyMachinesStayWhileTheRepairIsUndone(t *testing.T) {
	_, said, left := largeRepair(t, func(w *world) {
		w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
	})
	rigtest.Equal(t, "findings", said, []string{"attention PatchUndone a >copy-now"})
	rigtest.Equal(t, "Machines left", left, twoPages)
}
