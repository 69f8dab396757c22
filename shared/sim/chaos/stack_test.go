package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim"
)

type function string

const (
	copyFunction      function = "copy"
	discoverFunction  function = "discover"
	triageFunction    function = "triage"
	reconcileFunction function = "reconcile"
	stageFunction     function = "stage"
)

// The stack's settings.
const (
	sweepInterval     = event.SweepInterval
	visibilityTimeout = 6 * time.Minute
	deduplication     = 5 * time.Minute
	lambdaRetries     = 2
	pruneGroup        = "prune"
)

// stack plays Lambda, EventBridge and the FIFO queue.
type stack struct {
	deployment *deployment
	timeouts   map[function]time.Duration

	invocations []*invocation
	groups      map[string][]triage.Message
	queued      map[string]time.Time
	// era counts purges. What was under way in an earlier era is lost.
	era int
}

func newStack() stack {
	return stack{
		timeouts: map[function]time.Duration{
			triageFunction: 30 * time.Second, copyFunction: 2 * time.Minute, discoverFunction: 3 * time.Minute,
			reconcileFunction: 3 * time.Minute, stageFunction: 15 * time.Minute,
			releaseCommand: commandTime, applyCommand: commandTime, mirrorCommand: commandTime, pruneCommand: commandTime, orderCommand: commandTime,
			controlCommand: commandTime, skipCommand: commandTime,
		},
		groups: map[string][]triage.Message{}, queued: map[string]time.Time{},
	}
}

// invocation is one run of a function.
type invocation struct {
	serial   int
	function function
	cause    string
	// network is the one that a function runs in. unwelcome says that its event may not wake it.
	network   string
	unwelcome bool
	// config is the one that was deployed when it started.
	config config.Config
	cancel context.CancelFunc
	then   func(*invocation)
	// saw holds the state in which EC2 last showed each image to this run.
	saw map[image.Ref]image.State
	// sawAt says when that was.
	sawAt map[string]time.Time

	// views holds its last sight of each cluster.
	views map[string]view
	// lookedAt says when each cluster first answered it.
	lookedAt map[string]time.Time
	// verb and object are those of a person's command, and from the release of rollback --from.
	verb   rollout.Verb
	object string
	from   release
	// calm says that it started after the faults. Until slowUntil, no cluster answers it.
	calm      bool
	slowUntil time.Time
	// controlsRead says that it has read the controls, and controlsFailed that a try at that has failed.
	controlsRead, controlsFailed atomic.Bool
	// firstControls is the answer that it got, for a sabotage.
	firstControls atomic.Pointer[ledger.Item]
	// doubts lists its repairs with an image that only another place could show to be denied.
	doubts []string

	// active is when it last called a sound account beside a sick one.
	started, active, ended time.Time
	// faulted says that one of its calls has met a fault, and hung that one has had no answer.
	timedOut, faulted, hung bool
	// killed is read by its own goroutines too. synctest.Wait orders nothing with one that is parked in a WaitGroup.
	killed atomic.Bool
	// unrecorded says that the ledger failed it over the record of what was notified.
	ledgerFailed, unrecorded atomic.Bool
	// retryAt holds a time for each call to Azure that has failed.
	retryAt sync.Map
	answer
	err error
}

func (inv *invocation) String() string { return fmt.Sprintf("%s#%d", inv.function, inv.serial) }

func (inv *invocation) running() bool { return inv.ended.IsZero() }

func (inv *invocation) prunes() bool { return strings.HasPrefix(inv.cause, pruneGroup) }

// cluster is the one that a run visits, if it visits one alone.
func (inv *invocation) cluster() (config.Cluster, bool) {
	return inv.config.Cluster(strings.TrimPrefix(inv.cause, "cluster/"))
}

type invocationKey struct{}

func invocationOf(ctx context.Context) *invocation { return ctx.Value(invocationKey{}).(*invocation) }

func (w *world) invoke(fn function, cause string, payload json.RawMessage, then func(*invocation)) *invocation {
	return w.invokeIn("", fn, cause, payload, then)
}

func (w *world) invokeIn(network string, fn function, cause string, payload json.RawMessage, then func(*invocation)) *invocation {
	inv := &invocation{
		serial: len(w.invocations) + 1, function: fn, cause: cause, network: network, unwelcome: unwelcome(w.config, payload),
		config: w.config, saw: map[image.Ref]image.State{}, sawAt: map[string]time.Time{}, views: map[string]view{}, started: time.Now(),
		lookedAt: map[string]time.Time{}, calm: w.scheduleOnly,
	}
	if w.sabotage.anySender {
		payload = sim.From(hub, payload)
	}
	d, kind := w.deployment, process{fn, network}
	h := d.take(kind)
	inv.then = func(inv *invocation) {
		if !inv.killed.Load() && !fn.isCommand() {
			d.warm[kind] = append(d.warm[kind], h)
		}
		then(inv)
	}
	if slices.ContainsFunc(w.invocations, (*invocation).running) {
		w.count["overlap"]++
	}
	w.invocations = append(w.invocations, inv)
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), invocationKey{}, inv), w.timeouts[fn])
	inv.cancel = cancel
	w.tell("%s starts: %s", inv, cause)
	w.after(w.timeouts[fn]-time.Millisecond, func() {
		if inv.running() {
			w.tell("%s runs out of time", inv)
			inv.timedOut = true
			w.kill(inv)
		}
	})
	go func() {
		inv.answer, inv.err = h.handle(ctx, fn, payload)
		post(&w.engine, &w.returned, inv)
	}()
	return inv
}

// kill cuts an invocation off from the outside. Its goroutines run out unheard.
func (w *world) kill(inv *invocation) {
	inv.killed.Store(true)
	inv.cancel()
}

func (w *world) finish(inv *invocation) {
	inv.cancel()
	inv.ended = time.Now()
	if inv.killed.Load() {
		inv.answer, inv.err = answer{}, errKilled
	}
	for _, f := range inv.findings {
		if f.State != finding.OK || *keep != "" {
			w.tell("%s finds: %s %s %s %s", inv, f.Object, f.State, f.Reason, f.To)
		}
		if *keep != "" {
			w.tell("%q %q", f.Message, f.Next)
		}
	}
	if !inv.prunes() && inv.function != releaseCommand && inv.function != orderCommand {
		w.checkNotOK(inv)
	}
	w.checkDoubts(inv)
	w.readVerdicts(inv)
	inv.then(inv)
}

// inThisEra is after, for what a purge takes away.
func (w *world) inThisEra(d time.Duration, do func()) {
	era := w.era
	w.after(d, func() {
		if era == w.era {
			do()
		}
	})
}

// purge loses every event, retry and message that is under way.
func (w *world) purge() {
	w.era++
	clear(w.groups)
}

// emit sends an event to each function whose rule matches it.
func (w *world) emit(what string, e json.RawMessage, targets ...function) {
	for _, fn := range targets {
		if fn == discoverFunction && len(w.config.Mirrors) == 0 {
			continue
		}
		for _, delay := range w.deliveries(what, fn) {
			w.inThisEra(delay, func() { w.deliver(fn, what, e, lambdaRetries) })
		}
	}
}

func (w *world) deliver(fn function, what string, e json.RawMessage, retries int) {
	era := w.era
	w.invoke(fn, what, e, func(inv *invocation) {
		if inv.err != nil && retries > 0 && era == w.era {
			w.inThisEra(w.between(time.Minute, 2*time.Minute), func() { w.deliver(fn, what, e, retries-1) })
		}
	})
}

func (w *world) sweep() {
	if w.caught {
		return
	}
	w.emit("the schedule", w.events.Schedule(home), triageFunction, copyFunction, discoverFunction)
}

func (w *world) pruneDue() {
	w.emit(event.TypePruneDue, w.events.Envelope(home, event.Source, event.TypePruneDue, []byte(`{}`)), triageFunction)
}

// announceChanges sends EC2's events, unless the schedule is to work alone.
func (w *world) announceChanges() {
	for _, change := range w.ec2.TakeChanges() {
		w.tell("%s is %s", change.Image, change.State)
		if !w.scheduleOnly {
			w.emitFrom(change.Account, change.Image.ID+" is "+string(change.State), w.events.ImageState(change.Image, change.State), triageFunction, copyFunction)
		}
	}
}

func (w *world) enqueue(m triage.Message) {
	if time.Since(w.queued[m.Deduplication]) < deduplication {
		return
	}
	w.queued[m.Deduplication] = time.Now()
	w.groups[m.Group] = append(w.groups[m.Group], m)
	if len(w.groups[m.Group]) == 1 {
		w.receive(m.Group, 0)
	}
}

// receive hands out a group's first message, which blocks the rest until it is done.
func (w *world) receive(group string, wait time.Duration) {
	w.inThisEra(wait+w.between(time.Millisecond, 50*time.Millisecond), func() {
		era := w.era
		body, err := json.Marshal(w.groups[group][0].Wakeup)
		w.must(err)
		w.invokeIn(w.groups[group][0].Network, reconcileFunction, group, fmt.Appendf(nil, `{"Records": [{"body": %q}]}`, body), func(inv *invocation) {
			if era != w.era {
				return
			} else if inv.err != nil {
				w.receive(group, visibilityTimeout-time.Since(inv.started))
				return
			}
			w.groups[group] = w.groups[group][1:]
			if len(w.groups[group]) > 0 {
				w.receive(group, 0)
			}
		})
	})
}

// drain waits for the invocations that are under way.
func (w *world) drain() {
	for w.runFor(time.Second); slices.ContainsFunc(w.invocations, (*invocation).running); {
		w.runFor(time.Second)
	}
}
