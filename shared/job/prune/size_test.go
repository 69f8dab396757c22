package prune_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/prune"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func pruneHome(ctx context.Context, r *rig.Rig) []finding.Finding {
	return r.Fleet().Prune(ctx, r.Jobs(), prune.Request{Regions: []string{ft.Home}})
}

// pruneBriefly is the next day's run, with time for only so many calls.
func pruneBriefly(t *testing.T, r *rig.Rig, calls int64) []finding.Finding {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var made atomic.Int64
	r.EC2.Around = func(_ ec2sim.Call, run func() error) error {
		if made.Add(1) == calls {
			cancel()
		}
		return run()
	}
	r.Clock.Advance(24 * time.Hour)
	return pruneHome(ctx, r)
}

func TestEveryRunMakesProgress(t *testing.T) {
	r, copies := ft.Large(t, 1, 100)
	for left := len(copies); left > 1; {
		findings, before := pruneBriefly(t, r, 80), left
		if left = len(r.EC2.Copies(ft.Home)); left == before {
			t.Fatalf("a run deleted none of %d copies: %v", left, slices.Compact(ft.Gist(findings)))
		}
		gist := ft.Gist(findings)
		// The last copy that may go can be the one under way.
		if said := slices.Contains(gist, "waiting PruneUnfinished"); left != 2 && said != (left > 1) {
			t.Errorf("with %d copies left, it says %v", left, gist)
		}
		if len(gist) > before-left+3 { // the one that stays, the one under way, and the rest together
			t.Errorf("%d deletions gave %v", before-left, gist)
		}
	}
	ft.Equal(t, "snapshots", len(r.EC2.Snapshots(ft.Home)), 1)
}

// It takes a call to learn that a copy is shared, and every run must ask anew.
func TestCopiesThatStayDoNotHoldUpTheRest(t *testing.T) {
	r, copies := ft.Large(t, 1, 100)
	for _, c := range slices.Concat(copies[:49], copies[50:]) {
		r.EC2.EditImage(c.Ref, func(img *ec2sim.Image) { img.SharedWith = []string{"444455556666"} })
	}
	for day := 0; day < 20 && len(r.EC2.Copies(ft.Home)) == len(copies); day++ {
		pruneBriefly(t, r, 45)
	}
	ft.Equal(t, "copies", len(r.EC2.Copies(ft.Home)), len(copies)-1)
}

func TestFailedCheckStopsTheDeletions(t *testing.T) {
	r, _ := ft.Large(t, 1, 31)
	r.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if call.Action == "DeregisterImage" {
			r.EC2.Fail("DescribeImageReferences", "", -1, ec2sim.ErrDenied)
		}
		return run()
	}
	ft.Equal(t, "findings", ft.Gist(pruneHome(t.Context(), r)), append(slices.Repeat([]string{"changed Pruned"}, 10), "attention PruneBlocked"))
	ft.Equal(t, "copies", len(r.EC2.Copies(ft.Home)), 21)
}
