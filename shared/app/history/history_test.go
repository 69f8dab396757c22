package history_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
)

const day = 24 * time.Hour

var now = time.Date(2026, 9, 1, 9, 0, 0, 0, time.UTC)

// table refuses what DynamoDB would, counts reads, and can lose an answer.
type table struct {
	ledger.Memory
	lists, puts atomic.Int64
	loseAnswer  int64
}

func (t *table) List(ctx context.Context, kind string) ([]ledger.Item, error) {
	t.lists.Add(1)
	return t.Memory.List(ctx, kind)
}

func (t *table) Put(ctx context.Context, item ledger.Item) error {
	if len(item.Kind)+len(item.Name)+len(item.Body) > 400_000 {
		return errors.New("item size has exceeded the maximum allowed size")
	}
	err := t.Memory.Put(ctx, item)
	if t.puts.Add(1) == t.loseAnswer {
		return errors.New("no answer")
	}
	return err
}

func entry(at time.Time, cluster string, i int) history.Change {
	return history.Change{At: at, Finding: finding.Finding{Cluster: cluster, Object: fmt.Sprint("machine/w-", i), State: finding.Changed, Message: strings.Repeat("word ", 40)}}
}

func add(t *testing.T, store ledger.Store, changes ...history.Change) {
	t.Helper()
	if err := history.Add(t.Context(), store, changes...); err != nil {
		t.Error(err)
	}
}

func read(t *testing.T, store ledger.Store, q history.Query) []history.Change {
	t.Helper()
	changes, err := history.Read(t.Context(), store, q)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

func TestALargeRunFitsItsItemsAndSurvivesALostAnswer(t *testing.T) {
	store := &table{loseAnswer: 3}
	var changes []history.Change
	for i := range 6000 {
		changes = append(changes, entry(now, "prod", i))
	}
	changes[7].Message = strings.Repeat("<é", 500_000)
	if history.Add(t.Context(), store, changes...) == nil {
		t.Fatal("the lost answer was hidden")
	}
	add(t, store, changes[1:]...) // in other batches than before
	if got := read(t, store, history.Query{}); len(got) != len(changes) {
		t.Errorf("read %d of %d", len(got), len(changes))
	}
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.json")
	for _, store := range []ledger.Store{&table{}, &ledger.File{Path: func() (string, error) { return path, nil }}} {
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() { add(t, store, entry(now, "prod", i)) })
		}
		writers.Wait()
		if got := read(t, store, history.Query{}); len(got) != 20 {
			t.Errorf("%T has %d of 20", store, len(got))
		}
	}
	if main, err := os.ReadFile(path); err != nil || strings.Contains(string(main), "machine/") {
		t.Errorf("the file that every command reads has entries, or %v", err)
	}
}

func TestAReadCostsWhatItAsksFor(t *testing.T) {
	store := &table{}
	for i := range 400 {
		add(t, store, entry(now.Add(-time.Duration(i)*day), "prod", i))
	}
	for name, tc := range map[string]struct {
		query          history.Query
		entries, lists int
	}{
		"a week":      {history.Query{From: now.Add(-7*day + time.Minute)}, 7, 9},
		"all":         {history.Query{From: now.Add(-history.Retention)}, 400, 401},
		"the last 10": {history.Query{Enough: 10}, 15, 16},
	} {
		store.lists.Store(0)
		got := read(t, store, tc.query)
		if len(got) != tc.entries || int(store.lists.Load()) != tc.lists || !got[0].At.Equal(now) {
			t.Errorf("%s: %d entries from %s in %d queries, want %d in %d", name, len(got), got[0].At, store.lists.Load(), tc.entries, tc.lists)
		}
	}
	items, _ := store.List(t.Context(), ledger.Archive+"2026-09-01")
	if items[0].Keep < history.Retention {
		t.Errorf("an item is kept for %s", items[0].Keep)
	}
}

func TestAClustersHistoryHasTheControlsThatCoverAll(t *testing.T) {
	store, own := &table{}, entry(now, "prod", 1)
	freeze := history.Change{At: now.Add(-time.Hour), Control: history.Control{Kind: "freeze", Comment: "Sales", Until: now}}
	elsewhere := freeze
	elsewhere.Cluster = "staging"
	add(t, store, own, freeze, elsewhere, entry(now, "staging", 2), entry(now, "", 3))
	if diff := cmp.Diff([]history.Change{own, freeze}, read(t, store, history.Query{Cluster: "prod"})); diff != "" {
		t.Error(diff)
	}
}

func TestADamagedItemIsNamedAndTheRestIsRead(t *testing.T) {
	store := &table{}
	add(t, store, entry(now, "prod", 1))
	if err := store.Put(t.Context(), ledger.Item{Kind: ledger.Archive + "2026-09-01", Name: "torn", Body: []byte("[{"), Version: 1}); err != nil {
		t.Fatal(err)
	}
	if got, err := history.Read(t.Context(), store, history.Query{}); len(got) != 1 || err == nil || !strings.Contains(err.Error(), "torn") {
		t.Errorf("read %d entries, and %v", len(got), err)
	}
}
