package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/config"
)

// Bakes is a cluster's record of how long each release has run on working nodes, out of ALARM.
type Bakes struct {
	Runs []Run `json:"runs,omitempty"`
	// Checked is the last change of an alarm that the runs take into account.
	Checked time.Time `json:"checked,omitzero"`

	// Past lists the releases that the cluster no longer waits for, Reached those of them that it has taken,
	// and Lines each line and architecture that it runs. Earlier clusters read them.
	Past    []Release `json:"past,omitempty"`
	Reached []Dated   `json:"reached,omitempty"`
	Lines   []string  `json:"lines,omitempty"`
}

// Dated is a release with its Progress.Built.
type Dated struct {
	Release
	Built time.Time `json:"built,omitzero"`
}

// after is false if nothing shows the order.
func (d Dated) after(other Dated) bool {
	if d.Built.IsZero() && other.Built.IsZero() {
		return d.Name().After(other.Name())
	}
	return !other.Built.IsZero() && d.Built.After(other.Built)
}

// Run is one release's time. A spell with no working node, as at night, does not count and does not start it again.
type Run struct {
	Release
	// Since is zero while an alarm fires. It moves on by each spell with no node.
	Since time.Time `json:"since,omitzero"`
	// Seen is the last look that found a working node, up to the end of the longest bake. Once there is none, Paused is that time.
	Seen   time.Time `json:"seen,omitzero"`
	Paused time.Time `json:"paused,omitzero"`
}

// Bake is how far a release has got with it.
type Bake struct {
	Baked config.Duration `json:"baked,omitempty"`
	// BakingSince is set while Baked grows.
	BakingSince time.Time `json:"bakingSince,omitzero"`
}

// At is the bake at a time.
func (r Run) At(now time.Time) Bake {
	switch {
	case r.Since.IsZero():
		return Bake{}
	case !r.Paused.IsZero():
		return Bake{Baked: config.Duration(r.Paused.Sub(r.Since).Truncate(time.Second))}
	}
	return Bake{config.Duration(max(0, now.Sub(r.Since)).Truncate(time.Second)), r.Since}
}

// Look is what one run saw of a cluster.
type Look struct {
	Now      time.Time
	Releases []Progress
	// Working lists the releases that have a Ready worker.
	Working []Release
	// Unready lists those that have workers, of which none is.
	Unready []Release
	Alarms  Alarms
	// Longest is the longest bake that a later cluster asks for, or 0 for no limit.
	Longest time.Duration
}

// Alarms is the state of a cluster's alarms.
type Alarms struct {
	// Firing and Missing hold their names. Err says that they could not be read.
	Firing, Missing []string
	Err             error
	// Changed is the last change of any, and Calm when one last left ALARM, if that is after Bakes.Checked.
	Changed, Calm time.Time
}

// With returns the record after a look.
func (b Bakes) With(look Look) Bakes {
	now, alarms := look.Now.UTC(), look.Alarms
	broken := len(alarms.Firing)+len(alarms.Missing) > 0
	stages := map[Release]Progress{}
	next := Bakes{Checked: b.Checked}
	for _, p := range look.Releases {
		stages[p.Release] = p
		if p.Joined || p.GivenUp() || p.Stage == Untried || p.Stage == Starting || p.Stage == Launched {
			next.Past = append(next.Past, p.Release)
		}
		if p.Joined && !p.GivenUp() {
			next.Reached = append(next.Reached, Dated{p.Release, p.Built})
		}
		if !slices.Contains(next.Lines, p.track()) {
			next.Lines = append(next.Lines, p.track())
		}
	}
	if alarms.Err == nil && alarms.Changed.After(b.Checked) {
		next.Checked = alarms.Changed.UTC()
	}
	runs := slices.Clone(b.Runs)
	for _, r := range look.Working {
		if !slices.ContainsFunc(runs, func(run Run) bool { return run.Release == r }) {
			runs = append(runs, Run{Release: r})
		}
	}
	for _, run := range runs {
		working, wasWorking := slices.Contains(look.Working, run.Release), run.Paused.IsZero()
		if working && !wasWorking {
			run.Since, run.Paused = run.Since.Add(now.Sub(run.Paused)), time.Time{}
		}
		switch {
		case !working && !wasWorking && !slices.Contains(look.Unready, run.Release): // an alarm says nothing of a release that had no node
		case broken, !working && alarms.Calm.After(run.Since):
			run.Since = time.Time{}
		case run.Since.IsZero() && alarms.Err == nil && working:
			run.Since = now
		case !run.Since.IsZero() && alarms.Calm.After(run.Since):
			run.Since = alarms.Calm.UTC()
		}
		if !working { // its nodes may have died at any time since, as in a cluster that could not be read
			run.Paused = cmp.Or(run.Paused, run.Seen, now)
		} else if look.Longest == 0 || run.Seen.Sub(run.Since) < look.Longest { // so that a settled cluster writes nothing
			run.Seen = now
		}
		if p, known := stages[run.Release]; !p.GivenUp() && (working || known && !run.Since.IsZero()) {
			next.Runs = append(next.Runs, run)
		}
	}
	return next
}

// Of is a release's bake at a time.
func (b Bakes) Of(r Release, now time.Time) (bake Bake) {
	if at := slices.IndexFunc(b.Runs, func(run Run) bool { return run.Release == r }); at >= 0 {
		bake = b.Runs[at].At(now)
	}
	return bake
}

// Awaits reports whether a later cluster with this record may still wait for a release of an earlier one. One with no record may.
func (b Bakes) Awaits(r Release, earlier Bakes) bool {
	offered := Dated{Release: r}
	if at := slices.IndexFunc(earlier.Reached, func(d Dated) bool { return d.Release == r }); at >= 0 {
		offered = earlier.Reached[at]
	}
	return len(b.Lines) == 0 || slices.Contains(b.Lines, r.track()) && !slices.ContainsFunc(b.Past, r.sameBuild) &&
		!slices.ContainsFunc(b.Reached, func(own Dated) bool { return own.track() == r.track() && own.after(offered) })
}

func (r Release) track() string { return r.Line + "/" + string(r.Arch) }

// Owed is a release that a later cluster waits to see baked here.
type Owed struct {
	Release
	To string
	// Until is zero while an alarm fires.
	Until time.Time
}

// Working lists the releases that had a Ready worker at the last look.
func (b Bakes) Working() (releases []Release) {
	for _, run := range b.Runs {
		if run.Paused.IsZero() {
			releases = append(releases, run.Release)
		}
	}
	return releases
}

// Unchecked is the time after which a change of an alarm matters to a bake, if one is under way.
func (b Bakes) Unchecked() (since time.Time, baking bool) {
	for _, run := range b.Runs {
		if run.Paused.IsZero() && !run.Since.IsZero() && (!baking || run.Since.Before(since)) {
			since, baking = run.Since, true
		}
	}
	if b.Checked.After(since) {
		since = b.Checked
	}
	return since, baking
}
