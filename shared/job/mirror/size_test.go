package mirror_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/mirror"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// sweepAll is one pass over every mirror.
func sweepAll(ctx context.Context, r *rig.Rig) (findings []finding.Finding) {
	s := r.Jobs().Mirrors
	plans := mirror.MakePlan(s.Observe(ctx, mirror.Sweep, s.Configured...))
	s.Apply(ctx, plans)
	for _, p := range plans {
		findings = append(findings, p.Report()...)
	}
	return findings
}

func countReason(findings []finding.Finding, reason finding.Reason) int {
	return len(slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return f.Reason != reason }))
}

func TestWideSearchIsPagedThroughEmptyPages(t *testing.T) {
	r, _ := ft.Large(t, 1, 1)
	for range 40 {
		ft.World{Rig: r, T: t}.Release("unrelated")
	}
	r.EC2.PageSize, r.EC2.MaxUnpaged = 2, 10
	ft.Says(t, sweepAll(t.Context(), r), "ok Mirrored", "m0-1")
	ft.Equal(t, "pages", r.EC2.TakeCalls().Count("DescribeImages", ft.Upstream), 21)
}

func TestManyMirrorsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := ft.Large(t, 120, 1)
		peak := ft.InFlight(r.EC2, 10*time.Second) // a slow region is waited for
		ft.Equal(t, "mirrored", countReason(sweepAll(t.Context(), r), finding.Mirrored), 120)
		if n := peak(); n > 20 || n < 10 {
			t.Errorf("%d calls were in flight in one region, want 10 to 20", n)
		}
	})
}

func TestSilentRegionIsNotWaitedForInTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const silence = 45 * time.Second
		r, _ := ft.Large(t, 120, 1)
		r.EC2.Around = func(call ec2sim.Call, run func() error) error {
			if call.Region != ft.Upstream {
				return run()
			}
			time.Sleep(silence / 3) // the SDK tries three times
			return ec2sim.ErrThrottled
		}
		start := time.Now() // the bubble's clock
		ft.Equal(t, "unread sources", countReason(sweepAll(t.Context(), r), finding.AWSUnavailable), 120)
		ft.Equal(t, "waited", time.Since(start), silence)
	})
}
