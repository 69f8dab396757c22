package incident

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
)

// lastRun is how long a run that began under an earlier config may go on, and raise an alert again.
const lastRun = 15 * time.Minute

// watchlist has the scopes that the config has had, by account. Each has the time since which the config
// lacks it, or else zero. The scope "" stands for a whole member.
type watchlist map[string]map[string]time.Time

// CloseDeparted sends the all-clears of the scopes and members that have left the config, which no run will
// look at again. configured gives the present scopes of every account.
func (n Notifier) CloseDeparted(ctx context.Context, configured map[string][]string) error {
	const name = "scopes"
	table, now := ledger.Table[watchlist]{Store: n.Ledger, Kind: "watched", Lasting: true}, n.Clock.Now().UTC()
	list, stored := table.TryUpdate(ctx, name, func(list *watchlist) { *list = list.under(configured, now) })
	if !stored {
		return nil
	}
	var errs []error
	for _, account := range slices.Sorted(maps.Keys(list)) {
		for _, scope := range slices.Sorted(maps.Keys(list[account])) {
			if left := list[account][scope]; left.IsZero() || now.Sub(left) < lastRun {
				continue
			}
			closed, err := n.In(account).closeAll(ctx, scope)
			if errs = append(errs, err); closed {
				table.Update(ctx, name, func(list *watchlist) { delete((*list)[account], scope) })
			}
		}
	}
	return errors.Join(errs...)
}

// under is the list brought up to date with a config.
func (list watchlist) under(configured map[string][]string, now time.Time) watchlist {
	next := watchlist{}
	set := func(account, scope string, left time.Time) {
		if next[account] == nil {
			next[account] = map[string]time.Time{}
		}
		next[account][scope] = left
	}
	for account, scopes := range list {
		for scope, left := range scopes {
			set(account, scope, cmp.Or(left, now))
		}
	}
	for account, scopes := range configured {
		for _, scope := range append(slices.Clip(scopes), "") {
			set(account, scope, time.Time{})
		}
	}
	return next
}

// closeAll ends the alerts of a scope, or with "" of the whole account. One that is silenced or flapping takes longer.
func (n Notifier) closeAll(ctx context.Context, scope string) (closed bool, _ error) {
	records, err := n.recordsOf(ctx, scope)
	records = slices.DeleteFunc(records, func(r Record) bool { return len(r.Open)+len(r.Unsent) == 0 })
	if len(records) == 0 || err != nil {
		return err == nil, err
	}
	if scope == "" {
		if err := n.leaveToHub(ctx, records); err != nil {
			return false, err
		}
	}
	for _, r := range records {
		err = errors.Join(err, n.send(ctx, Report{Scope: r.Scope, departed: true}, n.Clock.Now()))
	}
	return false, err // the next sweep sees what is left
}

func (n Notifier) recordsOf(ctx context.Context, scope string) ([]Record, error) {
	if scope == "" {
		return Records(n.Ledger).ReadAll(ctx)
	}
	record, err := Records(n.Ledger).Read(ctx, scope)
	return []Record{record}, err
}

// leaveToHub drops a member's alerts that the hub has raised too, such as for access that is left there. An all-clear would resolve the hub's.
func (n Notifier) leaveToHub(ctx context.Context, records []Record) error {
	hubs, err := Records(n.hub).ReadAll(ctx)
	raised := map[string]bool{}
	for _, r := range hubs {
		for _, s := range r.Open {
			raised[s.key()] = true
		}
	}
	for _, r := range records {
		if _, stored := Records(n.Ledger).TryUpdate(ctx, r.Scope, func(r *Record) {
			maps.DeleteFunc(r.Open, func(_ string, s OpenAlert) bool { return raised[s.key()] })
		}); !stored {
			return ledger.ErrNotStored
		}
	}
	return err
}
