package incident

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
)

// maxPending bounds the changes that wait in a Record, which is one ledger item of 400 KB at most.
const maxPending = 300

// queue adds changes to those that wait for the history, and returns them all. The record
// keeps the newest, after an entry that stands for the rest in case they are never stored.
func (r *Record) queue(earlier, own []history.Change) (all []history.Change) {
	all = slices.Concat(r.Pending, earlier, own)
	r.Pending = slices.Clone(last(all, maxPending))
	if over := len(all) - maxPending; over > 0 {
		lost := all[:over+1]
		first, newest := lost[0], lost[over]
		gap := history.Change{At: first.At, Finding: finding.Finding{
			Account: newest.Account, Cluster: newest.Cluster, Mirror: newest.Mirror, Object: "history", Reason: finding.HistoryIncomplete, State: finding.Warning,
			Message: fmt.Sprintf("Changes from this time until %s may be missing, since the ledger did not take them. They are in the logs.", newest.At.UTC().Format("2006-01-02 15:04:05 MST")),
		}}
		r.Pending = append([]history.Change{gap}, all[over+1:]...)
	}
	return all
}

// backdate gives each untold change the time in its object's marks, in place of the time at which a sweep saw it.
// A change by others that it wrote over was seen then too, and so does not come to stand after it.
func backdate(entries []history.Change, untold []finding.Finding, writes map[string]finding.Write) []history.Change {
	late := map[move]bool{}
	for _, f := range untold {
		late[move{f.Object, f.To}] = true
	}
	for i, e := range entries {
		for _, w := range writes[e.Object].InOrder() {
			matches := e.Reason == w.Reason && e.To == w.To || e.Reason == finding.ChangedElsewhere && e.To == w.From
			// The cluster's clock may be ahead of ours.
			if matches && w.At.Before(e.At) && late[move{e.Object, w.To}] {
				entries[i].At = w.At.UTC()
			}
		}
	}
	return entries
}

// archive moves a scope's changes to the history. If that fails, those in pending stay in its record for the next report.
func (n Notifier) archive(ctx context.Context, scope string, changes, pending []history.Change) error {
	if len(changes) == 0 {
		return nil
	}
	for i := range changes {
		changes[i].Account = cmp.Or(changes[i].Account, n.account)
	}
	if err := history.Add(ctx, cmp.Or(n.hub, n.Ledger), changes...); err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Str("scope", scope).Msg("the history is left for the next run")
		return err
	}
	if len(pending) == 0 {
		return nil
	}
	done := map[history.Change]bool{}
	for _, c := range pending {
		done[c.Key()] = true
	}
	Records(n.Ledger).Update(ctx, scope, func(r *Record) {
		r.Pending = slices.DeleteFunc(r.Pending, func(c history.Change) bool { return done[c.Key()] })
	})
	return nil
}

// Remember adds the CLI's changes to this machine's history, with those that an earlier release left in its record.
func Remember(ctx context.Context, local ledger.Store, changes []history.Change) error {
	earlier := Records(local).Get(ctx, CLIScope).Pending
	return Notifier{Ledger: local}.archive(ctx, CLIScope, slices.Insert(changes, 0, earlier...), earlier)
}
