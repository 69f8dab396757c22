package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/finding"
)

var version1 = Sweep{Scope: "cluster/prod", At: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}

func increment(n *int) { *n++ }

func logged(t *testing.T) (context.Context, *strings.Builder) {
	log := &strings.Builder{}
	return zerolog.New(log).WithContext(t.Context()), log
}

func TestRacingWritersAllCount(t *testing.T) {
	for name, store := range map[string]Store{"memory": &Memory{}, "file": fileAt(filepath.Join(t.TempDir(), "new", "ledger.json"))} {
		t.Run(name, func(t *testing.T) {
			const writers = 12
			ctx, counts := t.Context(), Table[int]{Store: store, Kind: "count"}
			var wg, haveRead sync.WaitGroup
			haveRead.Add(writers)
			for range writers {
				collide := sync.OnceFunc(func() { haveRead.Done(); haveRead.Wait() })
				wg.Go(func() { counts.Update(ctx, "b", func(n *int) { collide(); *n++ }) })
			}
			wg.Wait()
			counts.Update(ctx, "a", increment)
			counts.Update(ctx, "b", func(*int) {})
			Table[int]{Store: store, Kind: "other"}.Update(ctx, "a", increment)

			if diff := cmp.Diff([]int{1, writers}, counts.List(ctx)); diff != "" {
				t.Error(diff)
			}
			if item, err := store.Get(ctx, "count", "b"); err != nil || item.Version != writers {
				t.Errorf("version %d, error %v; an update that changes nothing must not write", item.Version, err)
			}
		})
	}
}

type readOnly struct{ Memory }

func (*readOnly) Put(context.Context, Item) error { return errors.New("disk full") }

func TestAFailingStoreIsLoggedAndStopsNothing(t *testing.T) {
	file := func(content string) Store {
		path := filepath.Join(t.TempDir(), "ledger.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return fileAt(path)
	}
	for want, store := range map[string]Store{"disk full": &readOnly{}, "newer amiferry": file(`{"schema":2}`)} {
		ctx, log := logged(t)
		counts := Table[int]{Store: store, Kind: "count"}
		if got := counts.Update(ctx, "a", increment); got != 1 || counts.Get(ctx, "a") != 0 || len(counts.List(ctx)) != 0 {
			t.Errorf("%s: the update gave %d; want 1, and nothing stored", want, got)
		}
		if !strings.Contains(log.String(), want) || !strings.Contains(log.String(), `"level":"error"`) {
			t.Errorf("the log lacks an error with %q: %s", want, log)
		}
	}
}

var damage = []string{"", `{"schema":1,"ite`, "\x00\x00", "null", `{"schema":1,"items":7}`, `{"schema":1}` + "\n" + `{"schema":1,"ite` + "\n" + `{"schema":1}`}

func TestADamagedFileNeverPassesForAnEmptyOne(t *testing.T) {
	for _, content := range damage {
		path := filepath.Join(t.TempDir(), "ledger.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		counts := Table[int]{Store: fileAt(path), Kind: "count"}
		_, stored := counts.TryUpdate(t.Context(), "a", increment)
		_, err := counts.Read(t.Context(), "a")
		if kept, _ := os.ReadFile(path); stored || !finding.Is(err, finding.LedgerUnreadable) || string(kept) != content {
			t.Errorf("%q: stored %t, read with %v, and left %q", content, stored, err, kept)
		}
	}
}

func TestADamagedFileOfHistoryIsSetAsideWithOneWarning(t *testing.T) {
	for _, content := range damage {
		store, warnings := fileAt(filepath.Join(t.TempDir(), "ledger.json")), 0
		store.Warn = func(error) { warnings++ }
		ctx, log := logged(t)
		counts := Table[int]{Store: store, Kind: Archive + "day"}
		counts.Update(ctx, "a", increment)
		path, _ := store.Path()
		path = filepath.Join(path+".history", "day.jsonl")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		counts.Update(ctx, "a", increment)
		counts.Update(ctx, "a", increment)
		kept, err := os.ReadFile(path + ".damaged")
		if got := counts.Get(ctx, "a"); got != 2 || warnings != 1 || log.Len() > 0 || err != nil || string(kept) != content {
			t.Errorf("%q: counted %d with %d warnings, kept %q (%v), logged %s", content, got, warnings, kept, err, log)
		}
	}
}

func TestADamagedRecordIsLostWholeAndCanBeReplaced(t *testing.T) {
	ctx, _ := logged(t)
	sweeps := Sweeps(&Memory{})
	if err := sweeps.Store.Put(ctx, Item{Kind: sweeps.Kind, Name: "a", Body: []byte(`{"scope": "half", "at": 1}`), Version: 1}); err != nil {
		t.Fatal(err)
	}
	if got, all := sweeps.Get(ctx, "a"), sweeps.List(ctx); got != (Sweep{}) || len(all) > 0 {
		t.Errorf("got %v and %v, want nothing", got, all)
	}
	sweeps.Update(ctx, "a", func(s *Sweep) { *s = version1 })
	if diff := cmp.Diff(version1, sweeps.Get(ctx, "a")); diff != "" {
		t.Error(diff)
	}
}

func TestAVersion1FileStillReadsWithoutWhatExpired(t *testing.T) {
	if diff := cmp.Diff([]Sweep{version1}, Sweeps(fileAt("testdata/v1.json")).List(t.Context())); diff != "" {
		t.Error(diff)
	}
}
