package notify

import (
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
)

// Record is what the ledger holds for a scope.
type Record struct {
	Scope string `json:"scope"`
	// Open holds warnings, attentions and waits, by object and reason.
	Open map[string]OpenAlert `json:"standing,omitempty"`
	// Cleared holds the time of each recent all-clear, by key.
	Cleared map[string]time.Time `json:"cleared,omitempty"`
	// Unsent keeps changes until SNS has taken them: the next run would not
	// find them again.
	Unsent  []finding.Finding `json:"unsent,omitempty"`
	History []Change          `json:"history,omitempty"`
}

// Change is a past finding in the state "changed".
type Change struct {
	At time.Time `json:"at"`
	// Actor is the ARN of the function or person that made it, if that is known.
	Actor string `json:"actor,omitempty"`
	finding.Finding
}

// Records is the table of Records, by scope.
func Records(store ledger.Store) ledger.Table[Record] {
	return ledger.Table[Record]{Store: store, Kind: "notified"}
}

// Remember adds the changes among findings to the record's history.
func (r *Record) Remember(now time.Time, actor string, findings []finding.Finding) {
	for _, f := range findings {
		if f.State == finding.Changed {
			r.History = append(r.History, Change{At: now, Actor: actor, Finding: f})
		}
	}
	r.History = last(r.History, maxHistory)
}

// missed returns a change for each object whose applied id is not the last one in
// the history. Nobody was told of those writes.
func (r *Record) missed(report Report, changes []finding.Finding) (list []finding.Finding) {
	if report.Partial {
		return nil // what it read may predate its own patches
	}
	known := map[string]bool{}
	for _, f := range changes {
		known[f.Object] = f.To != "" || known[f.Object]
	}
	for _, c := range slices.Backward(r.History) {
		if c.To == "" || known[c.Object] {
			continue
		}
		known[c.Object] = true
		if id := report.Applied[c.Object]; id != "" && id != c.To {
			reason := finding.ImageInOrder
			if c.Mirror != "" {
				reason = finding.Published
			}
			list = append(list, finding.Finding{
				Account: c.Account, Cluster: c.Cluster, Mirror: c.Mirror, Object: c.Object, Reason: reason, State: finding.Changed, From: c.To, To: id,
				Message: c.Name() + " was given " + id + " by the CLI, or by a run that ended before it could report.",
			})
		}
	}
	return list
}

// noteCleared records all-clears, and forgets those too old to show flapping.
func (r *Record) noteCleared(now time.Time, allClears []finding.Finding) {
	recent := map[string]time.Time{}
	maps.Copy(recent, r.Cleared)
	maps.DeleteFunc(recent, func(_ string, at time.Time) bool { return now.Sub(at) >= calm })
	for _, f := range allClears {
		recent[f.Key] = now
	}
	r.Cleared = recent
}
