package incident

import (
	"context"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

// TellControls sends one message for each control that was given, undone or has expired, and
// for each reminder. Only the stack does that, so whoever gives one needs no right to publish.
func (n Notifier) TellControls(ctx context.Context) error {
	controls, now := ledger.Controls{Store: n.Ledger}, n.Clock.Now()
	record, err := controls.Update(ctx, func(r *control.Record) {
		r.Expire(now)
		r.Remind(now)
	})
	if err != nil {
		return err
	}
	for _, e := range slices.Clone(record.Untold) {
		if err := RememberControls(ctx, n.Ledger, e); err != nil {
			return err
		}
		if err := n.Publisher.Publish(ctx, notify.Compose([]finding.Finding{e.Finding()}).Stamped(ctx, now)); err != nil {
			return fmt.Errorf("notify about %s: %w", e.Control, err)
		}
		if _, err := controls.Update(ctx, func(r *control.Record) { r.Told(e) }); err != nil {
			return err
		}
	}
	return nil
}

// RememberControls adds events to the history. One that is added twice is there once.
func RememberControls(ctx context.Context, store ledger.Store, events ...control.Event) error {
	for _, e := range events {
		if e.What == control.Lasting {
			continue
		}
		c := e.Control
		entry := history.Change{At: e.At, Actor: e.Actor, Finding: e.Finding(), Control: history.Control{Kind: string(c.Kind), Target: c.Target, Comment: c.Comment, Until: c.Until}}
		if err := history.Add(ctx, store, entry); err != nil {
			return err
		}
	}
	return nil
}
