package incident

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/finding"
)

// Record is what the ledger holds for a scope.
type Record struct {
	Scope string `json:"scope"`
	// Open holds warnings, attentions and waits, by object and reason.
	Open map[string]OpenAlert `json:"standing,omitempty"`
	// Cleared holds the time of each recent all-clear, by key.
	Cleared map[string]time.Time `json:"cleared,omitempty"`
	// Unsent keeps changes until SNS has taken them: the next run would not
	// find them again.
	Unsent []finding.Finding `json:"unsent,omitempty"`
	// Pending keeps changes until the history has taken them. Earlier releases kept their whole history here.
	Pending []history.Change `json:"history,omitempty"`
	// Seen holds what each object names, so that a change by others shows.
	Seen map[string]Seen `json:"seen,omitempty"`
	// Told holds, by object, its last change that is in a message.
	Told map[string]Told `json:"told,omitempty"`
}

// Told identifies one finding.Write of an object, by its time and its new value.
type Told struct {
	At time.Time `json:"at"`
	To string    `json:"to"`
	// Sent is when a message last gave the object an image, which may be long after At.
	Sent time.Time `json:"sent,omitzero"`
}

const (
	// newsFor is how long a change that is in no message is still sent.
	newsFor = 7 * 24 * time.Hour
	// lateBy is the same where there is no record. It may have been lost, and would repeat every change.
	lateBy = time.Hour
)

// knows reports whether a write, or a later one, has been in a message.
func (r *Record) knows(object string, w finding.Write) bool {
	told, ok := r.Told[object]
	return ok && !w.At.IsZero() && (told.At.After(w.At) || told.At.Equal(w.At) && told.To == w.To)
}

// isNews reports whether a write that shows in an object's marks is recent, and in no message yet.
// A report from the CLI counts only for the CLI's own write, which gave the object reported.
func (r *Record) isNews(report Report, object string, w finding.Write, reported string, now time.Time) bool {
	return !r.knows(object, w) && now.Sub(w.At) <= newsFor && (!report.relayed || reported == w.To)
}

// move is an object's change to an image.
type move struct{ object, to string }

// movesOf gives the last image that some changes gave each object.
func movesOf(changes []finding.Finding) map[string]string {
	to := map[string]string{}
	for _, f := range changes {
		if f.To != "" {
			to[f.Object] = f.To
		}
	}
	return to
}

// untold has a change for each write that shows in an object's marks, and is in no message.
type untold struct {
	changes []finding.Finding
	// repeats has each of them, and is true for those that the CLI has sent and recorded already.
	repeats map[finding.Finding]bool
}

func (u untold) has(f finding.Finding) bool {
	_, has := u.repeats[f]
	return has
}

// untold finds a report's untold changes, and counts all of its writes as told.
// It repeats one that the CLI has sent if that would not stay the last word.
func (r *Record) untold(report Report, changes []finding.Finding, now time.Time, relayed func() relayedSet) untold {
	u, unrecorded := untold{repeats: map[finding.Finding]bool{}}, r.Scope == ""
	moved, waiting := movesOf(changes), movesOf(r.Unsent)
	for _, object := range slices.Sorted(maps.Keys(report.Writes)) {
		reported := cmp.Or(moved[object], waiting[object])
		for _, w := range report.Writes[object].InOrder() {
			if !r.isNews(report, object, w, reported, now) || len(report.Findings) == 0 {
				continue
			}
			if r.Told == nil {
				r.Told = map[string]Told{}
			}
			// Word of an earlier image has gone out since the write or is about to, with none of a later one.
			overtaken := (w.At.Before(r.Told[object].Sent) || waiting[object] != "") && moved[object] == ""
			r.Scope, r.Told[object] = report.Scope, Told{At: w.At, To: w.To}
			if reported == w.To || unrecorded && now.Sub(w.At) > lateBy {
				continue
			}
			if repeat := relayed().has(object, w); !repeat || overtaken {
				f := lateNotice(report.Findings[0], object, w, repeat)
				u.changes, u.repeats[f] = append(u.changes, f), repeat
			}
		}
	}
	if len(u.changes)+len(changes) > 0 {
		maps.DeleteFunc(r.Told, func(_ string, told Told) bool { return now.Sub(told.At) > 2*newsFor })
	}
	return u
}

// lateNotice words a write. place is any finding of the same cluster.
func lateNotice(place finding.Finding, object string, w finding.Write, repeat bool) finding.Finding {
	f := finding.Finding{Account: place.Account, Cluster: place.Cluster, Object: object, Reason: w.Reason, State: finding.Changed, From: w.From, To: w.To}
	why := ". This notice is late: the stack has no record of an earlier one, as when the CLI made the change before the first deploy."
	if repeat {
		why = ". This is said again, since word of an earlier change came late."
	}
	f.Message = "amiferry changed " + f.Name() + " to " + w.To + " at " + w.At.Format(time.RFC3339) + why
	return f
}

// Records is the table of Records, by scope.
func Records(store ledger.Store) ledger.Table[Record] {
	return ledger.Table[Record]{Store: store, Kind: "notified"}
}

// noteSent takes published changes off Unsent. One stays if an earlier image of its object is
// still to be sent, which would otherwise be the last word.
func (r *Record) noteSent(sent []finding.Finding, now time.Time) {
	var unsent []finding.Finding
	behind := map[string]bool{}
	for _, f := range r.Unsent {
		if moves := f.To != ""; !slices.Contains(sent, f) || moves && behind[f.Object] {
			unsent, behind[f.Object] = append(unsent, f), moves || behind[f.Object]
		} else if told, ok := r.Told[f.Object]; ok && moves {
			told.Sent = now
			r.Told[f.Object] = told
		}
	}
	r.Unsent = unsent
}

// noteCleared records all-clears, and forgets those too old to show flapping.
func (r *Record) noteCleared(now time.Time, allClears []finding.Finding) {
	recent := map[string]time.Time{}
	maps.Copy(recent, r.Cleared)
	maps.DeleteFunc(recent, func(_ string, at time.Time) bool { return now.Sub(at) >= notify.Calm })
	for _, f := range allClears {
		recent[f.Key] = now
	}
	r.Cleared = recent
}
