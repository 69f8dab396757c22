// Package handler holds what the functions' handlers, in the packages below it, share.
package handler

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack/env"
)

// Working returns a context for a function's main work. It ends before the
// function does, which leaves time to record and notify what was done.
func Working(ctx context.Context) (context.Context, context.CancelFunc) {
	const reserve = 10 * time.Second
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(reserve, time.Until(deadline)/4)))
}

// SweepFinished logs the line that the silence alarm counts, and notes the time
// for amiferry status.
func SweepFinished(ctx context.Context, n notify.Notifier, scope string) {
	ledger.Sweeps(n.Ledger).Update(ctx, scope, func(s *ledger.Sweep) { *s = ledger.Sweep{Scope: scope, At: n.Clock.Now()} })
	zerolog.Ctx(ctx).Info().Str("scope", scope).Msg(env.SweepFinished)
}

// Ignore logs an event that is not this function's business.
func Ignore(ctx context.Context, why string) {
	zerolog.Ctx(ctx).Info().Str("why", why).Msg("event ignored")
}
