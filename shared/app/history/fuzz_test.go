package history_test

import (
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
)

// An entry is read back once, whatever its text, and however a retry batches it.
func FuzzStoredOnce(f *testing.F) {
	f.Add("moved", uint16(1), int32(0))
	f.Add("é<\x00", uint16(9000), int32(86399))
	f.Add("\xff", uint16(8000), int32(-1))
	f.Fuzz(func(t *testing.T, text string, repeats uint16, seconds int32) {
		at := time.Date(2026, 7, 14, 0, 0, 0, 0, time.FixedZone("", 3600)).Add(time.Duration(seconds/2) * time.Second)
		entry := history.Change{At: at, Finding: finding.Finding{Object: "a", State: finding.Changed, Message: strings.Repeat(text[:min(len(text), 8)], int(repeats))}}
		other, store := history.Change{At: at.Add(-time.Second)}, &ledger.Memory{}
		for _, batch := range [][]history.Change{{entry}, {entry}, {other, entry.Key()}} {
			if err := history.Add(t.Context(), store, batch...); err != nil {
				t.Fatal(err)
			}
		}
		got, err := history.Read(t.Context(), store, history.Query{From: at})
		if err != nil || len(got) != 1 || !got[0].At.Equal(at) || got[0].Object != "a" {
			t.Errorf("read %d entries, %v", len(got), err)
		}
	})
}
