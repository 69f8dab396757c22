package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// recent is how many changes a status lists, unless it is asked for an age.
const recent = 10

// History is the JSON form of amiferry history. Its findings say what it may lack.
type History struct {
	finding.Document
	// From is the start of the time that it covers.
	From    time.Time        `json:"from"`
	Changes []history.Change `json:"changes"`
}

// Whole reports whether every ledger was read, and none has a gap in that time.
func (h History) Whole() bool {
	return !finding.Any(h.Findings, finding.Warning) && !slices.ContainsFunc(h.Changes, func(c history.Change) bool { return c.Reason == finding.HistoryIncomplete })
}

// History reads the ledgers, and no cluster. only, if set, is the one cluster that was asked for.
func (r Reader) History(ctx context.Context, only string) History {
	stores, findings := r.stores()
	changes, _, unread := r.changes(ctx, stores, only)
	return History{Document: finding.NewDocument(append(findings, unread...)), From: r.from(), Changes: changes}
}

// from is the time of the oldest change that is wanted. DynamoDB deletes an expired item only days later.
func (r Reader) from() time.Time {
	return r.Org.Hub.Clock.Now().Add(-min(cmp.Or(r.Since, history.Retention), history.Retention)).UTC()
}

// changes lists them, the newest first. more says that it has left some out.
func (r Reader) changes(ctx context.Context, stores []ledger.Store, only string) (changes []history.Change, more bool, unread []finding.Finding) {
	q := history.Query{From: r.from(), Cluster: only}
	if r.Since == 0 {
		q.Enough = recent
	}
	changes = []history.Change{}
	for _, store := range stores {
		own, err := r.changesIn(ctx, store, q)
		if err != nil {
			f := unreadWarning("history", "The history may lack some changes.", err)
			f.Reason = finding.HistoryIncomplete
			unread = append(unread, f)
		}
		changes = append(changes, without(own, changes, r.Org.Config)...)
	}
	changes = history.Ordered(changes)
	if q.Enough == 0 {
		return changes, false, unread
	}
	brief := history.Brief(changes)
	brief = brief[:min(len(brief), q.Enough)]
	return brief, len(brief) < len(changes), unread
}

// changesIn also reads the changes that still wait in each scope's record, which is where earlier releases kept theirs.
func (r Reader) changesIn(ctx context.Context, store ledger.Store, q history.Query) ([]history.Change, error) {
	type result struct {
		changes []history.Change
		err     error
	}
	// The records come first: a run moves changes from them to the history, and never back.
	waiting := parallel.MapLimit(parallelAccounts, r.Org.Config.HubAndMembers(), func(account string) (found result) {
		var records []incident.Record
		records, found.err = incident.Records(ledger.In(store, account)).ReadAll(ctx)
		for _, record := range records {
			for _, c := range record.Pending {
				if c.Account = cmp.Or(c.Account, account); q.Wants(c) {
					found.changes = append(found.changes, c)
				}
			}
		}
		return found
	})
	changes, err := history.Read(ctx, store, q)
	for _, found := range waiting {
		changes, err = append(changes, found.changes...), cmp.Or(err, found.err)
	}
	return history.Ordered(changes), err
}

// without drops the stack's entry for each change that this machine has too. If a sweep saw it
// first, that entry has another time and other words. Each of this machine's stands for one only.
// Run with no config, the CLI knew the cluster by another name than the stack does.
func without(changes, local []history.Change, cfg config.Config) []history.Change {
	key := func(c history.Change) finding.Finding {
		return finding.Finding{Account: c.Account, Mirror: c.Mirror, Object: c.Object, Reason: c.Reason, To: c.To}
	}
	known := map[finding.Finding][]history.Change{}
	for _, c := range local {
		known[key(c)] = append(known[key(c)], c)
	}
	return slices.DeleteFunc(changes, func(c history.Change) bool {
		twins := known[key(c)]
		i := slices.IndexFunc(twins, func(own history.Change) bool {
			if _, configured := cfg.Cluster(own.Cluster); own.Cluster != c.Cluster && (configured || c.Actor != "") {
				return false
			}
			return own.At.Equal(c.At) || c.Actor == "" && own.At.Sub(c.At).Abs() <= event.SweepInterval
		})
		if i >= 0 {
			known[key(c)] = slices.Delete(twins, i, i+1)
		}
		return i >= 0
	})
}
