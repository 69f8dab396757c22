package control

import (
	"slices"
	"time"
)

// Record is what the ledger holds.
type Record struct {
	Controls []Control `json:"controls,omitempty"`
	// Untold keeps each event until it is in a message and in the history.
	Untold []Event `json:"untold,omitempty"`
	// Reminded is when people were last reminded of a freeze with no end.
	Reminded time.Time `json:"reminded,omitzero"`
}

// Happening is what became of a control.
type Happening string

// The happenings.
const (
	Given   Happening = "given"
	Undone  Happening = "undone"
	Expired Happening = "expired"
	// Lasting is the reminder of a freeze with no end.
	Lasting Happening = "lasting"
)

// Event is one happening. Actor and Comment are of whoever gave or undid the control.
type Event struct {
	What    Happening `json:"what"`
	At      time.Time `json:"at"`
	Actor   string    `json:"actor,omitempty"`
	Comment string    `json:"comment,omitempty"`
	Control Control   `json:"control"`
}

// Same reports whether two are one event.
func (e Event) Same(other Event) bool {
	return e.What == other.What && e.At.Equal(other.At) && e.Control.same(other.Control)
}

// InForce leaves out those that have expired.
func (r Record) InForce(now time.Time) Set {
	return Set{List: r.Controls}.where(func(c Control) bool { return !c.expired(now) })
}

// Give adds a control. It is safe to repeat after a write whose answer was lost.
func (r *Record) Give(c Control) Event {
	r.Expire(c.At)
	r.Controls = append(slices.DeleteFunc(r.Controls, c.same), c)
	return r.note(Event{What: Given, At: c.At, Actor: c.Actor, Comment: c.Comment, Control: c})
}

// Undo ends the controls that match, whoever gave them.
func (r *Record) Undo(match func(Control) bool, at time.Time, actor, comment string) (events []Event) {
	r.Expire(at)
	for _, c := range r.take(match) {
		r.note(Event{What: Undone, At: at, Actor: actor, Comment: comment, Control: c})
	}
	for _, e := range r.Untold {
		if e.What == Undone && e.At.Equal(at) && match(e.Control) {
			events = append(events, e)
		}
	}
	return events
}

// Expire turns the controls whose time has passed into events.
func (r *Record) Expire(now time.Time) {
	for _, c := range r.take(func(c Control) bool { return c.expired(now) }) {
		r.note(Event{What: Expired, At: c.Until, Control: c})
	}
}

const reminder = 7 * 24 * time.Hour

// Remind adds an event for each freeze with no end, once a week.
func (r *Record) Remind(now time.Time) {
	endless := r.InForce(now).where(func(c Control) bool { return c.Kind == Freeze && c.Until.IsZero() }).List
	if len(endless) == 0 || now.Sub(endless[0].At) < reminder || now.Sub(r.Reminded) < reminder {
		return
	}
	r.Reminded = now
	for _, c := range endless {
		r.note(Event{What: Lasting, At: now, Control: c})
	}
}

// Told removes an event that has been sent and added to the history.
func (r *Record) Told(e Event) { r.Untold = slices.DeleteFunc(r.Untold, e.Same) }

func (r *Record) take(match func(Control) bool) []Control {
	taken := Set{List: r.Controls}.where(match).List
	r.Controls = slices.DeleteFunc(r.Controls, match)
	return taken
}

func (r *Record) note(e Event) Event {
	r.Told(e)
	r.Untold = append(r.Untold, e)
	return e
}
