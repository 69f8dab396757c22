// Package handler holds what the functions' handlers, in the packages below it, share.
package handler

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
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
func SweepFinished(ctx context.Context, n incident.Notifier, scope string) {
	ledger.Sweeps(n.Ledger).Update(ctx, scope, func(s *ledger.Sweep) { *s = ledger.Sweep{Scope: scope, At: n.Clock.Now()} })
	zerolog.Ctx(ctx).Info().Str("scope", scope).Msg(env.SweepFinished)
}

// Ignore logs an event that is not this function's business.
func Ignore(ctx context.Context, why string) {
	zerolog.Ctx(ctx).Info().Str("why", why).Msg("event ignored")
}

// Admit reads an event, and says which account it is about: "" for the hub, or a
// member's id. What may not wake amiferry comes back as event.Unknown.
func Admit(cfg config.Config, payload []byte) (e event.Event, account string, err error) {
	e, err = event.Parse(payload)
	// A config that names no account does not say which is the hub. The stack's rules match only the hub's events.
	if err != nil || !cfg.NamesAccounts() {
		return e, "", err
	}
	// EventBridge stamps the account on whatever crosses a bus. An event without one,
	// such as the prune tick, can only have come from the hub's own rule or a direct call.
	account, unknown := cfg.FindAccount(e.Account)
	switch e.Detail.(type) {
	case event.ImageState, event.AlarmState, event.LaunchFailed, event.Drill:
		if unknown != nil {
			e.Detail = event.Unknown{Why: "account " + e.Account + " is not in the config"}
		}
	default:
		if unknown != nil || account != "" {
			e.Detail = event.Unknown{Why: "only the hub may send this, and it came from account " + e.Account}
		}
	}
	return e, account, nil
}
