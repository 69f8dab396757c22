package programs

import (
	"testing"
	"time"
)

func TestOnlyRealStampsAreRestamped(t *testing.T) {
	start, virtual := time.Now().Truncate(time.Second).UTC(), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	line := &timeline{steps: []step{{start, virtual}, {start.Add(3 * time.Second), virtual.Add(time.Hour)}}}
	nextDay := start.AddDate(0, 0, 1)
	for _, tc := range []struct{ at, want time.Time }{
		{start, virtual},
		{start.Add(2 * time.Second), virtual},
		{start.Add(3 * time.Second), virtual.Add(time.Hour)},
		{virtual.Add(time.Minute), virtual.Add(time.Minute)},
		{nextDay, nextDay},
	} {
		text := func(at time.Time) string { return `{"time":"` + at.Format(time.RFC3339) + `"}` }
		if got := string(line.restamp([]byte(text(tc.at)))); got != text(tc.want) {
			t.Errorf("%s became %s, want %s", tc.at, got, tc.want)
		}
	}
}
