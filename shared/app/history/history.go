// Package history keeps every change and control for 400 days, in the ledger. It
// only ever adds items, so writers cannot lose each other's entries. What counts as
// a change is left to app/incident.
//
// Each day has a kind of its own, and an index lists the days that have entries. A
// read therefore costs one query, and one more for each such day that it asks for.
package history

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
)

// Retention is how long an entry is kept.
const Retention = 400 * day

const (
	day = 24 * time.Hour
	// indexKind has an empty item for each day, named by its date in UTC.
	indexKind = "history-days"
	// maxBatch keeps an item well under DynamoDB's 400 KB, even if it does not compress.
	maxBatch = 256 << 10
	// maxText bounds the fields that quote a cluster, so that one entry always fits an item.
	maxText = 8 << 10
	// callTimeout bounds each call. Under the SDK's own limits, a table that never answers would take all of a function's time.
	callTimeout = 3 * time.Second
)

// Change is one entry: a past finding in the state "changed".
type Change struct {
	At time.Time `json:"at"`
	// Actor is the ARN of the function or person that made it, if that is known.
	Actor string `json:"actor,omitempty"`
	finding.Finding
	// Control is set for the giving, undoing or expiry of one. With no Cluster, it covers them all.
	Control Control `json:"control,omitzero"`
}

// Control is what an entry says of a control.
type Control struct {
	Kind    string    `json:"kind"`
	Target  string    `json:"target,omitempty"`
	Comment string    `json:"comment,omitempty"`
	Until   time.Time `json:"until,omitzero"`
}

// Concerns reports whether the entry belongs in a cluster's history. Every entry concerns "".
func (c Change) Concerns(cluster string) bool {
	return cluster == "" || c.Cluster == cluster || c.Cluster == "" && c.Control.Kind != ""
}

// Key is the entry in the one form that it is stored in, which == can compare.
func (c Change) Key() Change {
	c.At, c.Control.Until = c.At.UTC(), c.Control.Until.UTC()
	for _, text := range []*string{&c.Message, &c.Next, &c.From, &c.To} {
		const more = "…"
		if len(*text) > maxText {
			*text = strings.ToValidUTF8((*text)[:maxText-len(more)], "") + more
		}
	}
	return c
}

// Of makes entries of the findings that are changes.
func Of(at time.Time, actor string, findings []finding.Finding) (changes []Change) {
	for i, f := range findings {
		if f.State == finding.Changed {
			// A large repair has thousands, and growing by steps would hold them several times.
			changes = append(slices.Grow(changes, len(findings)-i), Change{At: at, Actor: actor, Finding: f}.Key())
		}
	}
	return changes
}

// Add stores entries in the hub's ledger. After an error, call it again with the same ones: none is then read twice.
func Add(ctx context.Context, store ledger.Store, changes ...Change) error {
	for len(changes) > 0 {
		date := dateOf(changes[0].At)
		end := slices.IndexFunc(changes, func(c Change) bool { return dateOf(c.At) != date })
		if end < 0 {
			end = len(changes)
		}
		// The index comes first, so that no stored entry is out of a reader's sight.
		if err := create(ctx, store, indexKind, date, []byte("{}")); err != nil {
			return err
		}
		for rest := changes[:end]; len(rest) > 0; {
			body, n, err := batch(rest)
			if err == nil {
				// The name comes from the content, so two writers collide only with the same entries.
				name := fmt.Sprintf("%s %.8x", rest[0].At.UTC().Format("15:04:05.000000000"), sha256.Sum256(body))
				err = create(ctx, store, kindOf(date), name, body)
			}
			if err != nil {
				return err
			}
			rest = rest[n:]
		}
		changes = changes[end:]
	}
	return nil
}

// batch encodes the first n entries, which are as many as fit one item.
func batch(changes []Change) (body []byte, n int, err error) {
	for ; n < len(changes) && len(body) < maxBatch; n++ {
		entry, err := json.Marshal(changes[n].Key())
		if err != nil {
			return nil, 0, err
		}
		if n > 0 && len(body)+len(entry) > maxBatch {
			break
		}
		body = append(append(body, ','), entry...)
	}
	body[0] = '['
	return append(body, ']'), n, nil
}

// create stores an item unless it exists.
func create(ctx context.Context, store ledger.Store, kind, name string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A day's place in the index must outlast its last entry.
	err := store.Put(ctx, ledger.Item{Kind: kind, Name: name, Body: body, Version: 1, Keep: Retention + day})
	if err != nil && !errors.Is(err, ledger.ErrConflict) {
		return fmt.Errorf("add to the history: %w", err)
	}
	return nil
}

func dateOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func kindOf(date string) string { return ledger.Archive + date }
