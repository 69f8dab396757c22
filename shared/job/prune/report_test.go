package prune_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// pruneDaily is the stack's next run. It returns what the topic was told.
func pruneDaily(ctx context.Context, t *testing.T, r *rig.Rig) []string {
	r.Clock.Advance(24 * time.Hour)
	_, err := r.Reconcile(ctx, triage.Message{Wakeup: event.Wakeup{Prune: true}})
	ft.Must(t, err)
	return ft.World{Rig: r, T: t}.Told()
}

func TestACopyThatARunDidNotComeToGetsNoAllClear(t *testing.T) {
	r, _ := ft.Large(t, 1, 2)
	r.EC2.Fail("DeregisterImage", "", -1, ec2sim.ErrDenied)
	ft.Equal(t, "at first", pruneDaily(t.Context(), t, r), []string{"attention AWSAccessDenied"})

	r.EC2.Fail("DescribeImageReferences", "", 1, ec2sim.ErrDenied)
	ft.Equal(t, "after a blocked run", pruneDaily(t.Context(), t, r), []string{"attention PruneBlocked"})

	// The function's deadline ends the work, and leaves time to report.
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		r.EC2.Around = func(call ec2sim.Call, run func() error) error {
			if call.Action == "DescribeImageReferences" {
				time.Sleep(175 * time.Second)
			}
			return run()
		}
		ft.Equal(t, "after an unfinished run", pruneDaily(ctx, t, r), nil)
	})

	r.EC2.Around = nil
	r.EC2.Heal()
	ft.Equal(t, "once it is mended", pruneDaily(t.Context(), t, r), []string{"ok Cleared", "changed Pruned"})
}

func TestOneBlockedRegionDoesNotHoldAnothersAllClear(t *testing.T) {
	w := newWorld(t)
	w.Configure(mirror, "prune: {keep: 2}")
	w.EC2.Fail("DescribeInstances", ft.Home, 1, ec2sim.ErrDenied)
	w.EC2.Fail("DescribeInstances", ft.Other, -1, ec2sim.ErrDenied)
	pruneDaily(t.Context(), t, w.Rig)
	ft.Equal(t, "told", pruneDaily(t.Context(), t, w.Rig), []string{"attention PruneBlocked", "ok Cleared"})
}

// slowTopic stands for all the round trips of one report.
type slowTopic struct{ notify.Publisher }

func (s slowTopic) Publish(ctx context.Context, m notify.Message) error {
	time.Sleep(100 * time.Millisecond)
	return s.Publisher.Publish(ctx, m)
}

func TestManyMirrorsAreToldBeforeTheFunctionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reserve = 10 * time.Second
		r, _ := ft.Large(t, 120, 2)
		r.Notifier.Publisher = slowTopic{r}
		start := time.Now() // the bubble's clock
		ft.Equal(t, "told", pruneDaily(t.Context(), t, r), slices.Repeat([]string{"changed Pruned"}, 120))
		if took := time.Since(start); took > reserve/2 {
			t.Errorf("the reports took %s of the %s that a full run leaves", took, reserve)
		}
	})
}
