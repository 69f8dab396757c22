package reconcile

import (
	"context"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/handler"
)

// drill ends a drill with a test message. A failure goes to the person who
// waits for it. Logged as an error, it would set off the stack's alarm.
func (h Handler) drill(ctx context.Context, id string) []finding.Finding {
	drills := ledger.Drills(h.Notifier.Ledger)
	record := drills.Update(ctx, id, func(d *ledger.Drill) {
		if d.Open && d.Received.IsZero() {
			d.Received = h.Notifier.Clock.Now()
		}
	})
	if !record.Open || !record.Published.IsZero() {
		handler.Ignore(ctx, "nobody waits for drill "+id)
		return nil
	}
	test := []finding.Finding{{
		Account: record.Account, Object: "drill/" + record.Region, Reason: finding.TestMessage, State: finding.OK,
		Message: "This is a test message from amiferry doctor --drill. Nothing is wrong.",
	}}
	if err := awsconfig.Explain("send the test message", h.Notifier.Publisher.Publish(ctx, notify.Compose(test).Stamped(ctx, h.Notifier.Clock.Now()))); err != nil {
		drills.Update(ctx, id, func(d *ledger.Drill) { d.Failure = err.Error() })
		return []finding.Finding{finding.FromError(test[0].Object, err)}
	}
	drills.Update(ctx, id, func(d *ledger.Drill) { d.Published = h.Notifier.Clock.Now() })
	return test
}
