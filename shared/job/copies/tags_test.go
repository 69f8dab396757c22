package copies_test

import (
	"net/http"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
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

func TestARefusedLateTagFailsNoCopy(t *testing.T) {
	w := ft.New(t, "copies: {sourceTags: [commit]}")
	source := w.Release("os-1", func(img *ec2sim.Image) { img.Public, img.Owner = false, ec2sim.Account })
	req := copies.Request{Source: source.Ref, Regions: []string{ft.Home}, Claim: image.ManualClaim}
	w.Jobs().Copies.Ensure(t.Context(), req)
	ft.Must(t, w.Jobs().Account.Tag(t.Context(), source.Region, map[string]string{"commit": "9fceb02"}, source.ID))
	w.Clock.Advance(w.EC2.CopyTime)
	w.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if call.Action == "CreateTags" {
			return &ec2sim.Error{Status: http.StatusForbidden, Code: "UnauthorizedOperation"}
		}
		return run()
	}
	r := w.Jobs().Copies.Ensure(t.Context(), req)[0]
	ft.Equal(t, "the state and the id", []string{string(r.State), r.ImageID}, []string{"available", w.CopyOf(source.Ref, ft.Home).ID})
	ft.Says(t, []finding.Finding{r.News()}, "attention AWSAccessDenied", r.ImageID+" is available")

	w.EC2.Around = nil
	w.Jobs().Copies.Ensure(t.Context(), req)
	ft.Equal(t, "the tag, once the request is repeated", w.CopyOf(source.Ref, ft.Home).Tags["commit"], "9fceb02")
}
