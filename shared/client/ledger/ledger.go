// Package ledger remembers what tags and annotations cannot: copies in flight,
// write counts, verdicts on images, and what was notified.
//
// It never stops a repair: a store that fails is logged as an error, which raises
// the stack's alarm, and is treated as empty. A caller that must not take an
// unread record for an empty one, as before an advance, uses Read.
package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/finding"
)

// ErrConflict means that another writer changed the item first.
var ErrConflict = errors.New("the ledger item has changed")

// ErrNotStored is for a caller whose work is in vain unless TryUpdate has stored it. The log has the cause.
var ErrNotStored error = finding.Problemf(finding.LedgerUnreadable, "Allow dynamodb:PutItem on the stack's table. With no stack, make the folder in XDG_STATE_HOME writable.",
	"amiferry's records cannot be written")

// Item is the stored form of a record.
type Item struct {
	Kind string          `json:"kind"`
	Name string          `json:"name"`
	Body json.RawMessage `json:"body"`
	// Version counts writes. It is 0 for an item that does not exist.
	Version int64 `json:"version"`
	// Lasting items never expire.
	Lasting bool `json:"lasting,omitempty"`
	// Keep, if set, is how long the item is kept in place of the usual period. Only Put looks at it.
	Keep time.Duration `json:"-"`
	// Doubt is set by a store that stands in for one which cannot be read. Its
	// lists end with an item that has only this.
	Doubt error `json:"-"`
}

func (item Item) expiry() time.Time { return time.Now().Add(cmp.Or(item.Keep, retention)) }

// Archive starts the kinds that grow large and are seldom read. File keeps each in a file of its own.
const Archive = "history/"

// Store keeps items. Unless it is lasting, each may be dropped a retention period after its last write.
type Store interface {
	Get(ctx context.Context, kind, name string) (Item, error)
	List(ctx context.Context, kind string) ([]Item, error)
	// Put stores item if the stored version is item.Version-1, and otherwise
	// returns ErrConflict.
	Put(ctx context.Context, item Item) error
}

const (
	retention = 90 * 24 * time.Hour
	// callTimeout bounds each use of a table. Under the SDK's own limits, a store
	// that never answers would take all of a function's time.
	callTimeout = 3 * time.Second
)

// Table is the records of one kind, each a T in JSON.
type Table[T any] struct {
	Store Store
	Kind  string
	// Lasting records never expire.
	Lasting bool
}

// Get returns the named record, or the zero T.
func (t Table[T]) Get(ctx context.Context, name string) T {
	record, _ := t.Read(ctx, name)
	return record
}

// Read is Get, and also says why the record may be other than it seems.
func (t Table[T]) Read(ctx context.Context, name string) (T, error) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	item, err := t.Store.Get(call, t.Kind, name)
	t.report(ctx, err)
	record, damage := t.decode(ctx, item)
	if t.Lasting && item.Version > 0 && !item.Lasting {
		// An earlier release stored it with an expiry. If this write fails, the next read tries again.
		_ = t.Store.Put(call, Item{Kind: t.Kind, Name: name, Body: item.Body, Version: item.Version + 1, Lasting: true})
	}
	return record, unreadable(cmp.Or(err, item.Doubt, damage))
}

// List returns every record, ordered by name.
func (t Table[T]) List(ctx context.Context) []T {
	records, _ := t.ReadAll(ctx)
	return records
}

// ReadAll is List, and also says why there may be others.
func (t Table[T]) ReadAll(ctx context.Context) ([]T, error) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	items, err := t.Store.List(call, t.Kind)
	t.report(ctx, err)
	records := make([]T, 0, len(items))
	for _, item := range items {
		record, damage := t.decode(ctx, item)
		if err = cmp.Or(err, item.Doubt, damage); damage == nil && len(item.Body) > 0 {
			records = append(records, record)
		}
	}
	return records, unreadable(err)
}

// unreadable gives a store's failure the one reason that people look up, and keeps its advice.
func unreadable(err error) error {
	if err == nil {
		return nil
	}
	p := finding.Problemf(finding.LedgerUnreadable, "Remove the cause, and run the command again.", "amiferry's records cannot be read: %w", err)
	if cause, ok := errors.AsType[*finding.Problem](err); ok {
		p.Next, p.Transient = cause.Next, cause.Transient
	}
	return p
}

// Update applies change to the named record and returns the result. It writes
// only if something changed, and runs change again after losing a race.
func (t Table[T]) Update(ctx context.Context, name string, change func(*T)) T {
	record, _ := t.TryUpdate(ctx, name, change)
	return record
}

// TryUpdate is Update, and also reports whether the ledger is known to hold the result.
func (t Table[T]) TryUpdate(ctx context.Context, name string, change func(*T)) (_ T, stored bool) {
	record, err := t.update(ctx, name, func(record *T, _ error) error {
		change(record)
		return nil
	})
	return record, err == nil
}

// update tells change why the record may be other than it seems, as Read does. If change fails, nothing is written.
func (t Table[T]) update(ctx context.Context, name string, change func(record *T, doubt error) error) (T, error) {
	// Each lost race is another writer's success, so this many can collide.
	const tries = 32
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for try := 1; ; try++ {
		item, readErr := t.Store.Get(call, t.Kind, name)
		record, damage := t.decode(ctx, item)
		before, beforeErr := json.Marshal(record)
		if err := change(&record, unreadable(cmp.Or(readErr, item.Doubt, damage))); err != nil {
			t.report(ctx, readErr)
			return record, err
		}
		after, afterErr := json.Marshal(record)
		err := errors.Join(readErr, beforeErr, afterErr)
		if err == nil && (!bytes.Equal(before, after) || t.Lasting && item.Version > 0 && (!item.Lasting || damage != nil)) {
			err = t.Store.Put(call, Item{Kind: t.Kind, Name: name, Body: after, Version: item.Version + 1, Lasting: t.Lasting})
		}
		if errors.Is(err, ErrConflict) && try < tries {
			continue
		}
		if t.report(ctx, err); err != nil || item.Doubt != nil && t.Lasting {
			return record, ErrNotStored
		}
		return record, nil
	}
}

// decode treats a damaged record as a lost one, not as half of one.
func (t Table[T]) decode(ctx context.Context, item Item) (T, error) {
	var record, none T
	if len(item.Body) == 0 {
		return none, nil
	}
	if err := json.Unmarshal(item.Body, &record); err != nil {
		t.report(ctx, err)
		return none, fmt.Errorf("the record %s of %s is damaged: %w", t.Kind, item.Name, err)
	}
	return record, nil
}

func (t Table[T]) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrNotStored) { // whoever returns that has said why
		zerolog.Ctx(ctx).Error().Err(err).Str("kind", t.Kind).Msg("going on without the ledger")
	}
}

// Sweep records when a scheduled run last finished.
type Sweep struct {
	Scope string    `json:"scope"`
	At    time.Time `json:"at"`
}

// Sweeps is the table of Sweeps, by scope.
func Sweeps(store Store) Table[Sweep] { return Table[Sweep]{Store: store, Kind: "sweep"} }
