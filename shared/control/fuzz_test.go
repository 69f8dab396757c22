package control

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

// Each byte gives or undoes a control, or lets an hour pass. The record goes through JSON after each, as in the ledger.
func FuzzRecord(f *testing.F) {
	f.Add([]byte{0, 0, 4, 8, 16, 2, 1, 3, 3, 5})
	f.Add([]byte{1, 3, 1, 3, 3, 2, 20, 28, 14})
	f.Fuzz(func(t *testing.T, steps []byte) {
		var record Record
		var want []Control
		now := time.Date(2026, 7, 14, 0, 0, 0, 0, time.UTC)
		for _, step := range steps[:min(len(steps), 40)] {
			c := Control{Kind: []Kind{Deny, Freeze}[step>>2&1], Cluster: []string{"", "prod"}[step>>3&1], Actor: []string{"ann", "bo"}[step>>4&1], At: now}
			alike := func(other Control) bool { return other.Kind == c.Kind && other.Cluster == c.Cluster }
			switch step & 3 {
			case 1:
				c.Until = now.Add(2 * time.Hour)
				fallthrough
			case 0:
				record.Give(c)
				want = append(slices.DeleteFunc(want, func(other Control) bool { return alike(other) && other.Actor == c.Actor }), c)
			case 2:
				record.Undo(alike, now, c.Actor, "")
				want = slices.DeleteFunc(want, alike)
			case 3:
				now = now.Add(time.Hour)
				want = slices.DeleteFunc(want, func(other Control) bool { return other.Until.Equal(now) })
			}
			data, err := json.Marshal(record)
			if record = (Record{}); err != nil || json.Unmarshal(data, &record) != nil {
				t.Fatalf("%s cannot be stored or read: %v", data, err)
			}
			got := record.InForce(now)
			if !slices.EqualFunc(got.List, want, func(a, b Control) bool { return a.same(b) && a.Until.Equal(b.Until) }) {
				t.Fatalf("in force: %+v, want %+v", got.List, want)
			}
			longest, frozen := got.Frozen()
			for _, other := range got.Of(Freeze).List {
				if !frozen || !longest.Until.IsZero() && (other.Until.IsZero() || other.Until.After(longest.Until)) {
					t.Fatalf("%+v outlasts %+v", other, longest)
				}
			}
		}
	})
}
