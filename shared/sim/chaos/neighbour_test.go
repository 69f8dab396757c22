package chaos

import (
	"context"
	"encoding/json"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/config"
)

// neighbour is a second stack in the world's account. It has a ledger, a topic
// and rules of its own, and meets the same faults.
type neighbour struct {
	w          *world
	config     config.Config
	deployment *deployment
}

func (w *world) deployNeighbour(yaml string) *neighbour {
	w.tell("the neighbour's config is\n%s", yaml)
	n := &neighbour{w: w, config: w.parse([]byte(yaml))}
	n.deployment = &deployment{w, n.config, secondTable{table{services{w}}}, n, n, map[process][]handlers{}}
	return n
}

func (n *neighbour) emit(what string, e json.RawMessage, targets ...function) {
	w := n.w
	for _, fn := range targets {
		for _, delay := range w.deliveries(what, fn) {
			w.inThisEra(delay, func() {
				cfg, own := w.config, w.deployment
				w.config, w.deployment = n.config, n.deployment
				w.invoke(fn, what, e, func(*invocation) {})
				w.config, w.deployment = cfg, own
			})
		}
	}
}

func (n *neighbour) sweep() {
	n.emit("the neighbour's schedule", n.w.events.Schedule(home), copyFunction, discoverFunction)
}

func (n *neighbour) pruneDue() {
	type record struct {
		Body string `json:"body"`
	}
	n.emit(pruneGroup, asJSON(map[string][]record{"Records": {{string(asJSON(event.Wakeup{Prune: true}))}}}), reconcileFunction)
}

func (n *neighbour) Put(ctx context.Context, events []event.Announcement) error {
	if len(events) == 0 {
		return nil
	}
	return services{n.w}.send(ctx, &call{service: busService, action: "put"}, func() error {
		for _, e := range events {
			n.emit("the neighbour's "+e.Type, n.w.events.Envelope(home, event.Source, e.Type, asJSON(e.Detail)), copyFunction)
		}
		return nil
	})
}

func (n *neighbour) Publish(ctx context.Context, m notify.Message) error {
	return services{n.w}.send(ctx, &call{service: snsService, action: "publish", writes: true}, func() error {
		n.w.inbox = append(n.w.inbox, m)
		return nil
	})
}

// secondTable keeps the neighbour's records apart, under other kinds.
type secondTable struct{ table }

const secondKind = "second "

func (t secondTable) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	return t.table.Get(ctx, secondKind+kind, name)
}

func (t secondTable) List(ctx context.Context, kind string) ([]ledger.Item, error) {
	return t.table.List(ctx, secondKind+kind)
}

func (t secondTable) Put(ctx context.Context, item ledger.Item) error {
	c := &call{service: ledgerService, action: "put " + item.Kind, object: item.Name, writes: item.Kind != ledger.Sweeps(nil).Kind}
	item.Kind = secondKind + item.Kind
	return t.send(ctx, c, func() error { return t.ledger.Put(ctx, item) })
}

// before reports whether something had happened by the time that a run began.
func before(happened time.Time, inv *invocation) bool {
	return !happened.IsZero() && happened.Before(inv.started)
}
