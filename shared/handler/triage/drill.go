package triage

import (
	"context"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/handler"
)

// drillGroup keeps a drill from waiting behind any cluster, or holding one up.
const drillGroup = "drill"

// drill passes a drill's event to the queue. A failure goes to the person who
// waits for it. Returned, it would set off the stack's alarm.
func (h Handler) drill(ctx context.Context, e event.Event, account, id string) Response {
	drills := ledger.Drills(h.Ledger)
	record := drills.Update(ctx, id, func(d *ledger.Drill) {
		if d.Open && d.Account == account && d.Triaged.IsZero() {
			d.Called, d.Triaged = e.Time, h.Clock.Now()
		}
	})
	if !record.Open || record.Account != account {
		handler.Ignore(ctx, "nobody waits for drill "+id)
		return Response{Woken: []string{}}
	}
	if err := h.Queue.Send(ctx, []Message{message(event.Wakeup{Drill: id, Account: account, Cause: event.CauseDrill}, drillGroup, id)}); err != nil {
		drills.Update(ctx, id, func(d *ledger.Drill) { d.Failure = err.Error() })
		return Response{Woken: []string{}}
	}
	return Response{Woken: []string{drillGroup}}
}
