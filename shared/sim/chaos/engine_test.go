package chaos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

// engine is the agenda of one simulation. Only the goroutine in runFor touches
// it, except through the inbox.
type engine struct {
	// rng draws from dice, which each appointment seeds anew. One call more or less in
	// the product then leaves a seed's people and releases as they were.
	rng  *rand.Rand
	dice *rand.PCG
	// calls seeds dice for what the handlers do.
	calls  *rand.Rand
	agenda []appointment
	story  []line

	mu       sync.Mutex
	arrived  []*call
	returned []*invocation
	bell     chan struct{}
}

type appointment struct {
	at   time.Time
	seed uint64
	do   func()
}

// line is formatted only if someone reads the story.
type line struct {
	at     time.Time
	format string
	args   []any
}

func (e *engine) tell(format string, args ...any) {
	e.story = append(e.story, line{time.Now(), format, args})
}

func (e *engine) told() string {
	var b strings.Builder
	for _, l := range e.story {
		fmt.Fprintf(&b, "%s  %s\n", l.at.UTC().Format("15:04:05.000"), fmt.Sprintf(l.format, l.args...))
	}
	return b.String()
}

func (e *engine) chance(p float64) bool { return e.rng.Float64() < p }

func (e *engine) between(least, most time.Duration) time.Duration {
	return least + time.Duration(e.rng.Int64N(int64(most-least)))
}

func pick[T any](e *engine, from ...T) T { return from[e.rng.IntN(len(from))] }

func (e *engine) after(d time.Duration, do func()) {
	at := time.Now().Add(d)
	i := len(e.agenda)
	if later := slices.IndexFunc(e.agenda, func(a appointment) bool { return a.at.After(at) }); later >= 0 {
		i = later
	}
	e.agenda = slices.Insert(e.agenda, i, appointment{at, e.rng.Uint64(), do})
}

// post hands something from a handler's goroutine to the engine.
func post[T any](e *engine, inbox *[]T, item T) {
	e.mu.Lock()
	*inbox = append(*inbox, item)
	e.mu.Unlock()
	select {
	case e.bell <- struct{}{}:
	default:
	}
}

// runFor lets time pass. It acts only while every other goroutine is blocked,
// and sorts what they left, so the Go scheduler decides nothing.
func (w *world) runFor(d time.Duration) {
	over := false
	w.after(d, func() { over = true })
	for !over {
		synctest.Wait()
		w.mu.Lock()
		arrived, returned := w.arrived, w.returned
		w.arrived, w.returned = nil, nil
		w.mu.Unlock()
		if len(arrived)+len(returned) > 0 {
			w.dice.Seed(w.calls.Uint64(), 0)
		}
		slices.SortFunc(returned, func(a, b *invocation) int { return cmp.Compare(a.serial, b.serial) })
		for _, inv := range returned {
			w.finish(inv)
		}
		slices.SortFunc(arrived, byContent)
		for len(arrived) > 0 {
			// Nothing orders a run's equal reads of the ledger, such as each region's of the controls, so they share one fate.
			first, n := arrived[0], 1
			for first.service == ledgerService && strings.HasPrefix(first.action, "get ") && n < len(arrived) && byContent(first, arrived[n]) == 0 {
				n++
			}
			equal := arrived[:n]
			arrived = arrived[n:]
			w.after(w.latency(first), func() { w.serve(equal, w.faultFor(first)) })
		}

		next := w.agenda[0]
		if wait := time.Until(next.at); wait > 0 {
			timer := time.NewTimer(wait)
			select {
			case <-timer.C:
			case <-w.bell:
				timer.Stop()
			}
			continue
		}
		w.agenda = w.agenda[1:]
		w.dice.Seed(next.seed, next.seed)
		next.do()
	}
}

type service string

const (
	awsService    service = "aws"
	kubeService   service = "kube"
	webService    service = "web"
	ledgerService service = "ledger"
	snsService    service = "sns"
	queueService  service = "queue"
	busService    service = "bus"
	secretService service = "secrets"
	lambdaService service = "lambda"
	azureService  service = "azure"
)

// call is one request from a handler to the outside.
type call struct {
	by      *invocation
	service service
	// place is a region or a cluster, and object the name in the request, if any.
	place, action, object string
	writes                bool
	// account is the one that a call to AWS is in, or asks to enter. role is what it was signed with.
	account, role string
	// body and reply are what an HTTP call has on the wire.
	body, reply []byte
	status      int

	// perform runs on the engine's goroutine.
	perform func()
	fault   fault
	done    chan struct{}
}

func (c *call) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(c.service, " ", c.account, " ", c.place, " ", c.action, " ", c.object)), " ")
}

// at is where a call to AWS goes.
func (c *call) at() place { return place{c.account, c.place} }

func byContent(a, b *call) int {
	return cmp.Or(cmp.Compare(a.by.serial, b.by.serial), cmp.Compare(a.service, b.service), cmp.Compare(a.account, b.account),
		cmp.Compare(a.place, b.place), cmp.Compare(a.action, b.action), cmp.Compare(a.object, b.object), bytes.Compare(a.body, b.body))
}

var (
	errKilled  = errors.New("the process is gone")
	errLost    = errors.New("the response was lost")
	errRefused = errors.New("the service is throttling")
)

// gate blocks until the engine has served a call. A caller that gives up does
// not take its request back: as on a network, it may still land.
func (w *world) gate(ctx context.Context, c *call) error {
	c.by, c.done = invocationOf(ctx), make(chan struct{})
	if c.by.killed.Load() {
		return errKilled
	} else if err := ctx.Err(); err != nil {
		return err
	}
	post(&w.engine, &w.arrived, c)
	select {
	case <-c.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	switch {
	case c.by.killed.Load():
		return errKilled
	case c.fault == lost:
		return errLost
	}
	return nil
}

// serve answers equal calls of one run. It wakes that run only at the end, or the two would go on side by side.
func (w *world) serve(equal []*call, f fault) {
	for _, c := range equal {
		w.perform(c, f)
	}
	if f == hung {
		return
	}
	if f.kills() {
		w.kill(equal[0].by)
	}
	for _, c := range equal {
		close(c.done)
	}
}

func (w *world) perform(c *call, f fault) {
	c.fault, c.by.faulted = f, c.by.faulted || f != none
	w.count[string(f)]++
	if f != none || c.writes {
		w.tell("%s: %s %s", c.by, c, f)
	}
	if *keep != "" && c.writes && c.service == kubeService {
		w.tell("%s", c.body)
	}
	w.checkCaller(c)
	if f == hung {
		c.by.hung = true
	} else if f != killedBefore {
		check := w.watch(c)
		w.serving = c
		c.perform()
		w.serving = nil
		check()
	}
}
