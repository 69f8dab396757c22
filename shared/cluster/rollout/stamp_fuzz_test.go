package rollout

import (
	"testing"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// A stamp is an annotation that anyone may edit. What is read from one survives being written again.
func FuzzStamp(f *testing.F) {
	for _, seed := range mutate.Corpus("2026-07-14T09:00:00.5Z NewRelease", "2026-07-14T09:00:00+02:00 RolledBack", "2026-07-14T09:00:00Z") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stamp string) {
		w, ok := Stamp(stamp).Write("a", "b")
		if !ok && !w.At.IsZero() { // some callers look only at the time
			t.Errorf("%q cannot be read, and has the time %s", stamp, w.At)
		}
		if year := w.At.UTC().Year(); !ok || year < 0 || year > 9999 { // which RFC 3339 cannot spell
			return
		}
		written := NewStamp(w.At, w.Reason)
		if again, ok := written.Write("a", "b"); !ok || !again.At.Equal(w.At) || again.Reason != w.Reason {
			t.Errorf("%q is written as %q, which reads as %+v", stamp, written, again)
		}
	})
}
