package rollout

import (
	"testing"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// Only the name that goes with a ticket makes a canary, and what a ticket says survives being written again.
func FuzzTicket(f *testing.F) {
	for _, seed := range mutate.Corpus("ami-1 2 2026-07-14T09:00:00.5Z", "al2023@v20260714#arm64 1 2026-07-14T09:00:00+02:00") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, ticket string) {
		if _, _, ok := ReadTicket(CanaryName(ticket+" "), "true", ticket); ok {
			t.Errorf("%q passes under another name", ticket)
		}
		subject, a, ok := ReadTicket(CanaryName(ticket), "true", ticket)
		if year := a.At.UTC().Year(); !ok || year < 0 || year > 9999 { // which RFC 3339 cannot spell
			return
		}
		written := a.Ticket(subject)
		if again, b, ok := ReadTicket(CanaryName(written), "true", written); !ok || again != subject || b.Number != a.Number || !b.At.Equal(a.At) {
			t.Errorf("%q is written as %q, which reads as %q and %+v", ticket, written, again, b)
		}
	})
}
