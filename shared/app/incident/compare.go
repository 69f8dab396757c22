package incident

import (
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

// comparison is what a report makes of a scope's alerts.
type comparison struct {
	coverage
	now time.Time
	// open holds the alerts that stand after the report, and ended those that it closes and that had been sent.
	open, ended map[string]OpenAlert
	// news says that a message is due.
	news bool
}

func compare(r Record, report Report, now time.Time, controls func() control.Set) comparison {
	c := comparison{coverage: newCoverage(report), now: now, open: map[string]OpenAlert{}, ended: map[string]OpenAlert{}}
	before, holds := maps.Clone(r.Open), map[string]bool{}
	for _, f := range report.Findings {
		if !f.Alerts() {
			continue
		}
		s, known := before[slot(f)]
		for _, former := range formerSlots(f) {
			if old, ok := before[former]; ok && !known && old.passing() == passing(f.Reason, f.State) && (!old.passing() || old.Reason == f.Reason) {
				s, known = old, true
				s.Object = f.Subject()
				delete(before, former)
			}
		}
		if lapsed := report.Unswept && s.passing() && !s.told() && now.Sub(s.Since) > 2*event.SweepInterval; !known || lapsed {
			s = newAlert(f, now)
			s.Flapping = !s.plainWait() && now.Sub(r.Cleared[s.key()]) < notify.Calm
			if f.State == finding.Waiting && s.passing() {
				// This incident was sent already, at a higher severity. With that time, it is not sent again and still gets an all-clear.
				s.Sent, s.InDoubt = lastSent(r.Open, s.key())
			}
		}
		if _, twice := c.open[slot(f)]; !twice || known {
			s.Quiet = time.Time{}
			if !s.Benign || !c.stuck(f.Subject()) {
				s.Stuck = time.Time{}
			} else if s.Stuck.IsZero() {
				s.Stuck = now
			}
			if !s.seenWithin(reminder, now) {
				s.Seen = now
			}
			if s.plainWait() && !s.told() { // a wait has one slot whatever its reason, and is sent under its latest
				latest := newAlert(c.waitOf(f), now)
				s.Reason, s.Message = latest.Reason, latest.Message
			}
			c.open[slot(f)], holds[s.key()] = s.under(controls()), true
		}
	}
	c.news = c.alertDue()
	for k, s := range before {
		if _, stillOpen := c.open[k]; !stillOpen {
			c.absent(k, s.under(controls()), holds[s.key()])
		}
	}
	return c
}

func (c comparison) alertDue() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.open)), func(s OpenAlert) bool { return s.due(c.now) })
}

// lastSent is when an open alert with a key was last sent, and whether one may have been since.
func lastSent(open map[string]OpenAlert, key string) (at time.Time, inDoubt bool) {
	for _, s := range open {
		if !s.told() || s.key() != key {
			continue
		}
		if s.Sent.After(at) {
			at = s.Sent
		}
		inDoubt = inDoubt || s.InDoubt
	}
	return at, inDoubt
}

// absent decides on an alert that the report lacks. replaced says that the same
// fault is there with another target or state.
func (c *comparison) absent(k string, s OpenAlert, replaced bool) {
	switch {
	case !c.wouldShow(s):
		// Someone awaits its all-clear, which the first good look will give however long the outage or pause lasts.
		if !c.Unswept && !c.Piecemeal && !c.relayed && s.told() && !s.seenWithin(reminder, c.now) {
			s.Seen = c.now
		}
		if s.seenWithin(forget, c.now) {
			c.open[k] = s
		}
		return
	case !s.told():
		return
	case s.Silenced: // its all-clear waits for the end of the silence
		c.open[k] = s
		return
	case s.Flapping && !s.InDoubt && !replaced && !c.changed(s.Object):
		if s.Quiet.IsZero() {
			s.Quiet = c.now
		}
		if c.now.Sub(s.Quiet) < notify.Calm {
			c.open[k] = s
			return
		}
	}
	c.ended[k], c.news = s, true
}

// inDoubt marks the alerts that a message is about to raise or clear. It is stored
// before publishing, in case the run dies before it can record the outcome.
func (c comparison) inDoubt() map[string]OpenAlert {
	stored := maps.Clone(c.open)
	for k, s := range c.ended {
		s.Sent, s.InDoubt = time.Time{}, true
		stored[k] = s
	}
	for _, f := range c.Findings {
		if s, ok := stored[slot(f)]; ok && s.due(c.now) {
			s.InDoubt = true
			stored[slot(f)] = s
		}
	}
	return stored
}

// listed is what a message says of the report, each finding under its alert's key.
// A change that ends an alert takes its key, and serves as its all-clear.
func (c comparison) listed() (findings, allClears []finding.Finding) {
	covered := map[string]bool{}
	for _, s := range c.open {
		covered[s.key()] = true
	}
	findings = make([]finding.Finding, 0, len(c.Findings))
	fixes := map[string][]int{} // the changes that have no key yet, by subject
	for _, f := range c.Findings {
		s, isAlert := c.open[slot(f)]
		if f.State == finding.OK || isAlert && c.withheld(s) {
			continue
		}
		if isAlert {
			f.Key, f.Flapping = s.key(), s.Flapping
		}
		if f.State == finding.Changed && f.Key == "" {
			fixes[f.Subject()] = append(fixes[f.Subject()], len(findings))
		}
		findings = append(findings, f)
	}
	for _, k := range slices.Sorted(maps.Keys(c.ended)) {
		s := c.ended[k]
		if covered[s.key()] {
			continue
		}
		covered[s.key()] = true
		if unkeyed := fixes[s.Object]; len(unkeyed) > 0 {
			findings[unkeyed[0]].Key, fixes[s.Object] = s.key(), unkeyed[1:]
		} else {
			allClears = append(allClears, c.allClear(s))
		}
	}
	return findings, allClears
}

// repeated reports whether a listed finding is an alert that is not itself due.
func (c comparison) repeated(f finding.Finding) bool {
	s, isAlert := c.open[slot(f)]
	return isAlert && !s.due(c.now)
}

// withheld leaves out what is silenced, and a transient fault that only one sweep has seen, which would get no all-clear.
func (c comparison) withheld(s OpenAlert) bool {
	return s.Silenced || s.blip(c.now) && !c.Force
}

func (c comparison) markSent() {
	for _, f := range c.Findings {
		// A wait under an hour old may be listed in another finding's message. Leave
		// it unsent, so that it gets its own message at one hour.
		if s, ok := c.open[slot(f)]; ok && !c.withheld(s) && (!s.plainWait() || s.due(c.now)) {
			s.Sent, s.InDoubt, s.Owed = c.now, false, false
			s.Benign, s.Stuck = s.plainWait() && !c.stuck(f.Subject()), time.Time{}
			c.open[slot(f)] = s
		}
	}
}
