package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAProcessSeesWhatAnotherWrote(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "ledger.json")
	one, other := Table[int]{Store: fileAt(path), Kind: "count"}, Table[int]{Store: fileAt(path), Kind: "count"}
	for range 3 { // the file keeps its size
		one.Update(ctx, "a", increment)
		other.Update(ctx, "a", increment)
	}
	if got := one.Get(ctx, "a"); got != 6 {
		t.Errorf("counted %d, want 6", got)
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if got := one.Get(ctx, "a"); got != 0 {
		t.Errorf("counted %d in a file that is gone", got)
	}
}

func TestAnItemExpiresWhileAProcessRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), fileAt(filepath.Join(t.TempDir(), "ledger.json"))
		item := Item{Kind: "count", Name: "a", Body: []byte("1"), Version: 1, Keep: time.Hour}
		if first, second := store.Put(ctx, item), store.Put(ctx, item); first != nil || !errors.Is(second, ErrConflict) {
			t.Fatalf("two writes of one version gave %v and %v", first, second)
		}
		time.Sleep(2 * time.Hour)
		got, getErr := store.Get(ctx, item.Kind, item.Name)
		all, listErr := store.List(ctx, item.Kind)
		if err := errors.Join(getErr, listErr, store.Put(ctx, item)); err != nil || got.Version != 0 || len(all) > 0 {
			t.Errorf("got %v and %v, with error %v; want nothing, and a new first version", got, all, err)
		}
	})
}

func TestAWriteThatQueuedPastItsTimeIsKept(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	counts := Table[int]{Store: fileAt(filepath.Join(t.TempDir(), "ledger.json")), Kind: "count"}
	if _, stored := counts.TryUpdate(ctx, "a", increment); !stored || counts.Get(t.Context(), "a") != 1 {
		t.Error("the record was lost")
	}
}

func TestAWriteCostsWhatItChangesAndTheFileStaysSmall(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "ledger.jsonl")
	one, other := Table[string]{Store: fileAt(path), Kind: "text"}, Table[string]{Store: fileAt(path), Kind: "text"}
	const large, small = 100 << 10, 10 << 10
	one.Update(ctx, "large", func(s *string) { *s = strings.Repeat("a", large) })
	var before int64
	rewrites := 0
	for i := range 40 {
		text := strings.Repeat(string(rune('a'+i%2)), small)
		one.Update(ctx, "small", func(s *string) { *s = text })
		info, err := os.Stat(path)
		if err != nil || info.Size() > 3*(large+small) || other.Get(ctx, "small") != text || len(other.Get(ctx, "large")) != large {
			t.Fatalf("write %d is lost, or leaves %+v, %v", i, info, err)
		}
		if info.Size() <= before {
			rewrites++
		}
		one, other, before = other, one, info.Size()
	}
	if rewrites != 2 {
		t.Errorf("the file was written anew %d times, want 2", rewrites)
	}
}

func TestAWriteThatWasCutOffLosesOnlyItself(t *testing.T) {
	for _, rest := range []string{"\n", "\n" + `{"schema":1,"items":[{"kind":"cou`, "\n" + `{"sche` + "\x00\x00", "\x00\x00\x00"} {
		ctx, path := t.Context(), filepath.Join(t.TempDir(), "ledger.jsonl")
		counts := func() Table[int] { return Table[int]{Store: fileAt(path), Kind: "counts"} }
		counts().Update(ctx, "a", increment)
		counts().Update(ctx, "a", increment)
		whole, err := os.ReadFile(path)
		if err := errors.Join(err, os.WriteFile(path, append(whole, rest...), 0o600)); err != nil {
			t.Fatal(err)
		}
		counts().Update(ctx, "a", increment)
		if got := counts().Get(ctx, "a"); got != 3 {
			t.Errorf("after %q the count is %d, want 3", rest, got)
		}
	}
}
