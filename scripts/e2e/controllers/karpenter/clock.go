package main

import (
	"bufio"
	"io"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A wait of up to shortWait is a poll or a batch window. It passes by itself,
// speedUp times faster. A longer one is a time-out, and ends when the clock says.
const (
	shortWait = 15 * time.Second
	speedUp   = 20
)

// toldClock stands still between the times that it is told.
type toldClock struct{ *clocktesting.FakeClock }

// followClock reads times until the input ends, which ends the program: the test has gone.
func followClock(input io.Reader) *toldClock {
	lines := bufio.NewScanner(input)
	next := func() time.Time {
		if !lines.Scan() {
			os.Exit(0)
		}
		return lo.Must(time.Parse(time.RFC3339, lines.Text()))
	}
	c := &toldClock{clocktesting.NewFakeClock(next())}
	go func() {
		for {
			c.SetTime(next())
		}
	}()
	return c
}

func (c *toldClock) NewTimer(d time.Duration) clock.Timer {
	if d <= shortWait {
		return fastTimer{clock.RealClock{}.NewTimer(d / speedUp)}
	}
	return c.FakeClock.NewTimer(d)
}

func (c *toldClock) After(d time.Duration) <-chan time.Time { return c.NewTimer(d).C() }

func (c *toldClock) Sleep(d time.Duration) { <-c.After(d) }

type fastTimer struct{ clock.Timer }

func (t fastTimer) Reset(d time.Duration) bool { return t.Timer.Reset(d / speedUp) }

type (
	queue   = workqueue.TypedRateLimitingInterface[reconcile.Request]
	limiter = workqueue.TypedRateLimiter[reconcile.Request]
)

// clockedManager makes each controller's RequeueAfter go by the clock.
type clockedManager struct {
	manager.Manager
	clock *toldClock
}

func (m clockedManager) Add(r manager.Runnable) error {
	// Karpenter sets the controllers' options itself, and their type is internal.
	reflect.ValueOf(r).Elem().FieldByName("NewQueue").Set(reflect.ValueOf(func(_ string, l limiter) queue {
		return &clockedQueue{queue: workqueue.NewTypedRateLimitingQueue(l), limiter: l, clock: m.clock, timers: map[reconcile.Request]clock.Timer{}}
	}))
	return m.Manager.Add(r)
}

type clockedQueue struct {
	queue
	limiter limiter
	clock   *toldClock

	mu     sync.Mutex
	timers map[reconcile.Request]clock.Timer
}

func (q *clockedQueue) AddRateLimited(item reconcile.Request) { q.AddAfter(item, q.limiter.When(item)) }

func (q *clockedQueue) AddAfter(item reconcile.Request, d time.Duration) {
	if d <= shortWait {
		q.queue.AddAfter(item, d/speedUp)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if earlier := q.timers[item]; earlier != nil {
		earlier.Stop()
	}
	q.timers[item] = q.clock.AfterFunc(d, func() { q.Add(item) })
}
