package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	parallelDays = 8
	// readTimeout is for one day, which in a large organization may be many pages.
	readTimeout = 30 * time.Second
)

// Query says which entries are wanted.
type Query struct {
	From    time.Time
	Cluster string
	// Enough, if set, ends the read at the first day that brings the count of Brief above it.
	Enough int
}

// Wants reports whether an entry is one of them.
func (q Query) Wants(c Change) bool { return !c.At.Before(q.From) && c.Concerns(q.Cluster) }

// Read lists entries, the newest first. With an error, it has those that could be read.
func Read(ctx context.Context, store ledger.Store, q Query) (changes []Change, err error) {
	index, err := list(ctx, store, indexKind)
	var dates []string
	for _, item := range slices.Backward(index) {
		if item.Name >= dateOf(q.From) {
			dates = append(dates, item.Name)
		}
	}
	type result struct {
		changes []Change
		err     error
	}
	// A read that may end early starts with one day, and doubles that.
	step := len(dates)
	if q.Enough > 0 {
		step = 1
	}
	for ; len(dates) > 0 && (q.Enough == 0 || len(Brief(changes)) <= q.Enough); step *= 2 {
		n := min(step, len(dates))
		for _, r := range parallel.MapLimit(parallelDays, dates[:n], func(date string) (r result) {
			r.changes, r.err = readDay(ctx, store, date, q)
			return r
		}) {
			changes, err = append(changes, r.changes...), cmp.Or(err, r.err)
		}
		dates = dates[n:]
	}
	return changes, err
}

func readDay(ctx context.Context, store ledger.Store, date string, q Query) (changes []Change, err error) {
	items, err := list(ctx, store, kindOf(date))
	for _, item := range items {
		var stored []Change
		if damage := json.Unmarshal(item.Body, &stored); damage != nil {
			err = cmp.Or(err, fmt.Errorf("the history's item %s of %s is damaged: %w", item.Name, date, damage))
			continue
		}
		changes = append(changes, slices.DeleteFunc(stored, func(c Change) bool { return !q.Wants(c) })...)
	}
	return Ordered(changes), err
}

// Ordered sorts entries in place, the newest first, and drops those that were stored twice.
func Ordered(changes []Change) []Change {
	slices.SortStableFunc(changes, func(x, y Change) int { return y.At.Compare(x.At) })
	kept, seen := changes[:0], map[Change]bool{}
	for _, c := range changes {
		if len(kept) > 0 && !c.At.Equal(kept[len(kept)-1].At) {
			seen = map[Change]bool{} // twins have the same time
		}
		if c = c.Key(); !seen[c] {
			seen[c], kept = true, append(kept, c)
		}
	}
	return kept
}

// Brief gives each run of connect one entry, where it has one for each role, binding and policy.
func Brief(changes []Change) []Change {
	run := func(c Change) Change {
		return Change{At: c.At.UTC(), Actor: c.Actor, Finding: finding.Finding{Account: c.Account, Cluster: c.Cluster}}
	}
	listed := map[Change]bool{}
	for _, c := range changes {
		if c.Reason == finding.Connected {
			listed[run(c)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) (again bool) {
		if c.Reason == finding.RightsChanged {
			again, listed[run(c)] = listed[run(c)], true
		}
		return again
	})
}

func list(ctx context.Context, store ledger.Store, kind string) ([]ledger.Item, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	items, err := store.List(ctx, kind)
	if last := len(items) - 1; last >= 0 && items[last].Doubt != nil {
		return items[:last], items[last].Doubt
	}
	return items, err
}
