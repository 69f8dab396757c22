// Package wait repeats a step for a person at a terminal. No function waits:
// for those, the next event or sweep is the repetition.
package wait

import (
	"context"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/cluster"
)

// interval notices a finished copy within 3 seconds.
const interval = 2750 * time.Millisecond

// Display shows how far a wait is.
type Display interface {
	// Show takes a fraction from 0 to 1, or a negative one if it is not known.
	Show(label string, fraction float64)
	// End closes the display. gaveUp says that the work is unfinished.
	End(gaveUp bool)
}

// Waiter is how long, and whether, a person wants to wait.
type Waiter struct {
	Display
	Clock   clock.Clock
	Timeout time.Duration
	// NoWait takes one step only.
	NoWait bool
	// ForNodes has Outcomes wait until each changed object has its new nodes.
	ForNodes bool
	// Tell, if set, is given the outcome of each visit at once. By the end of a wait, a stack may have undone its changes.
	Tell func(context.Context, cluster.Outcome)
}

// Never is the Waiter of a caller that only looks.
func Never(c clock.Clock) Waiter { return Waiter{Clock: c, NoWait: true} }

// Until calls step until it is done, the timeout passes or ctx ends.
func (w Waiter) Until(ctx context.Context, step func() (done bool)) { w.every(ctx, interval, step) }

func (w Waiter) every(ctx context.Context, interval time.Duration, step func() (done bool)) {
	w.paced(ctx, step, func() time.Duration { return interval })
}

// paced asks after each step how long to pause.
func (w Waiter) paced(ctx context.Context, step func() (done bool), pause func() time.Duration) {
	deadline, gaveUp := w.Clock.Now().Add(w.Timeout), false
	for !gaveUp && !step() && !w.NoWait {
		left := deadline.Sub(w.Clock.Now())
		gaveUp = left <= 0 || w.Clock.Sleep(ctx, min(pause(), left)) != nil
	}
	if w.Display != nil {
		w.End(gaveUp)
	}
}
