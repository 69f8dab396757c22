package rig

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/handler/triage"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Emit puts an event on the bus.
func (r *Rig) Emit(e json.RawMessage) { add(r, &r.bus, e) }

// Put implements discover.Bus.
func (r *Rig) Put(_ context.Context, events []event.Announcement) error {
	for _, e := range events {
		detail, err := json.Marshal(e.Detail)
		if err != nil {
			return err
		}
		r.Emit(r.Events.Envelope(Region, event.Source, e.Type, detail))
	}
	return nil
}

// TakeEvents empties the bus, EC2's events included. Ignoring the result loses them.
func (r *Rig) TakeEvents() []json.RawMessage {
	for _, change := range r.EC2.TakeChanges() {
		if change.Account == ec2sim.Account || slices.Contains(r.Config.Members(), change.Account) {
			r.Emit(sim.From(change.Account, r.Events.ImageState(change.Image, change.State)))
		}
	}
	return take(r, &r.bus)
}

// Send implements triage.Queue, with SQS's five minutes of deduplication.
func (r *Rig) Send(_ context.Context, messages []triage.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range messages {
		if now := r.Clock.Now(); now.Sub(r.seen[m.Deduplication]) >= 5*time.Minute {
			r.seen[m.Deduplication], r.queue = now, append(r.queue, m)
		}
	}
	return nil
}

// TakeWakeups empties the queue.
func (r *Rig) TakeWakeups() []triage.Message { return take(r, &r.queue) }

// Publish implements notify.Publisher.
func (r *Rig) Publish(_ context.Context, m notify.Message) error {
	add(r, &r.sent, m)
	return nil
}

// TakeMessages returns and forgets the notifications so far.
func (r *Rig) TakeMessages() []notify.Message { return take(r, &r.sent) }

func add[T any](r *Rig, list *[]T, item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, item)
}

func take[T any](r *Rig, list *[]T) (taken []T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken, *list = *list, nil
	return taken
}
