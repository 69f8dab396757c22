package copies_test

import (
	"net/http"
	"testing"

	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// A repair waits for such a copy, perhaps because the source's region is down.
func TestSourceTagsHoldNoCopyOfAnotherOwnersImage(t *testing.T) {
	w := newWorld(t, "copies: {sourceTags: [commit]}")
	w.ask(prod)
	w.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if call.Region == ft.Upstream {
			return &ec2sim.Error{Status: http.StatusServiceUnavailable, Code: "Unavailable"}
		}
		return run()
	}
	r := w.after(w.EC2.CopyTime)
	ft.Equal(t, "the state", r.State, copies.Available)
	ft.Equal(t, "the id", r.ImageID, w.theCopy().ID)
}
