package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/handler/reconcile"
	"github.com/amiferry/amiferry/shared/handler/triage"
)

// services stands in for the table, the secrets, the topic, the queue and the bus.
type services struct{ *world }

// ask waits as long as the SDK would, over all its tries.
func ask[T any](ctx context.Context, s services, c *call, do func() (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(retry.DefaultMaxAttempts)*attemptTimeout)
	defer cancel()
	var answer, nothing T
	failure := errRefused
	c.perform = func() {
		if c.fault != refused {
			answer, failure = do()
		}
	}
	err := s.gate(ctx, c)
	if c.service == ledgerService && !c.by.killed.Load() && (err != nil || c.fault == refused) {
		c.by.ledgerFailed.Store(true)
		if strings.HasSuffix(c.action, incident.Records(nil).Kind) {
			c.by.unrecorded.Store(true)
		}
	}
	if err == nil && c.fault != refused {
		return answer, failure
	}
	if err = cmp.Or(err, failure); c.service == ledgerService {
		err = awsconfig.Explain(c.action, err) // as ledger.Dynamo does
	}
	return nothing, err
}

func (s services) send(ctx context.Context, c *call, do func() error) error {
	_, err := ask(ctx, s, c, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

type table struct{ services }

func (t table) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	if strings.HasSuffix(kind, controlsKind) {
		return t.getControls(ctx, kind, name)
	}
	return ask(ctx, t.services, &call{service: ledgerService, action: "get " + kind, object: name},
		func() (ledger.Item, error) { return t.ledger.Get(ctx, kind, name) })
}

const controlsKind = "controls"

// getControls is Get, and notes whether the run had its answer.
func (t table) getControls(ctx context.Context, kind, name string) (ledger.Item, error) {
	by := invocationOf(ctx)
	if first := by.firstControls.Load(); first != nil && t.sabotage.looksOnce && !by.function.isCommand() {
		return *first, nil
	}
	item, err := ask(ctx, t.services, &call{service: ledgerService, action: "get " + kind, object: name}, func() (ledger.Item, error) {
		if !by.controlsRead.Load() {
			t.overtake(by)
		}
		return t.ledger.Get(ctx, kind, name)
	})
	if err == nil {
		by.controlsRead.Store(true)
		by.firstControls.CompareAndSwap(nil, &item)
		return item, nil
	}
	by.controlsFailed.Store(true)
	if t.sabotage.unreadIsNone {
		return ledger.Item{Kind: kind, Name: name}, nil
	}
	return item, err
}

func (t table) List(ctx context.Context, kind string) ([]ledger.Item, error) {
	return ask(ctx, t.services, &call{service: ledgerService, action: "list " + kind},
		func() ([]ledger.Item, error) { return t.ledger.List(ctx, kind) })
}

func (t table) Put(ctx context.Context, item ledger.Item) error {
	// Noting the time of a sweep, also for the clusters that come later, is all that a settled system may write.
	c := &call{service: ledgerService, action: "put " + item.Kind, object: item.Name, writes: item.Kind != ledger.Sweeps(nil).Kind && item.Kind != "rollout"}
	return t.send(ctx, c, func() error {
		if t.forgets(item.Kind) {
			return nil
		}
		return t.ledger.Put(ctx, item)
	})
}

// Read gives a SAS for every secret. A cluster's connection needs only the call.
func (s services) Read(ctx context.Context, id string) ([]byte, error) {
	err := s.send(ctx, &call{service: secretService, action: "read", object: id}, func() error { return nil })
	return []byte("sp=rw&sig=made-up"), awsconfig.Explain("read secret "+id, err)
}

func (s services) Publish(ctx context.Context, m notify.Message) error {
	c := &call{service: snsService, action: "publish", body: asJSON(m.Findings), writes: true}
	return s.send(ctx, c, func() error {
		s.read(c.by, s.sabotage.message(m))
		return nil
	})
}

func (s services) Send(ctx context.Context, messages []triage.Message) error {
	return s.send(ctx, &call{service: queueService, action: "send"}, func() error {
		for _, m := range messages {
			s.enqueue(m)
		}
		return nil
	})
}

func (s services) Put(ctx context.Context, events []event.Announcement) error {
	if len(events) == 0 {
		return nil // the real bus is not called either
	}
	return s.send(ctx, &call{service: busService, action: "put", body: asJSON(events)}, func() error {
		for _, e := range events {
			detail, err := json.Marshal(e.Detail)
			if err != nil {
				return err
			}
			target := map[string]function{event.TypeImageDiscovered: copyFunction, event.TypeVHDDiscovered: stageFunction}[e.Type]
			s.emit(e.Type, s.events.Envelope(home, event.Source, e.Type, detail), target)
		}
		return nil
	})
}

// invokeAcross is Lambda's Invoke, by which the pruner asks another network's function.
func (s services) invokeAcross(ctx context.Context, network string, payload []byte) ([]byte, error) {
	ended, c := make(chan *invocation, 1), &call{service: lambdaService, place: network, action: "Invoke", body: payload}
	if err := s.send(ctx, c, func() error {
		s.count["asked another network"]++
		s.invokeIn(network, reconcileFunction, pruneGroup+" asks", payload, func(inv *invocation) { ended <- inv })
		return nil
	}); err != nil {
		return nil, awsconfig.Explain("invoke the function of network "+network, err)
	}
	select {
	case inv := <-ended:
		c.reply = asJSON(reconcile.Response{Usage: inv.usage})
		return s.sabotage.reply(c), inv.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
