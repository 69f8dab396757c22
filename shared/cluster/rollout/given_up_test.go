package rollout

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestALaterWriteDoesNotRenewARollback(t *testing.T) {
	for name, c := range map[string]struct {
		retried time.Duration
		holds   bool
	}{"retried since": {-time.Minute, false}, "retried before": {-2 * time.Hour, true}} {
		s := newScene()
		s.g.Marks = Marks{Left: []string{"r3"}, Changed: NewStamp(now.Add(-time.Hour), finding.RolledBack)}
		s.in.Rollbacks.AddRetry("r3", now.Add(c.retried))
		written := s.decide().Marks
		s.in.Rollbacks.AddMarks("a", written)
		if own, others := s.in.GivenUp(written, Advance, "r3"), s.in.GivenUp(Marks{}, Advance, "r3"); written.Applied != "r4" || !own || others != c.holds {
			t.Errorf("%s: with %+v, it holds itself: %t, and others: %t", name, written, own, others)
		}
	}
}
