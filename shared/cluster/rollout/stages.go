package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// Stage is how far a release has got in a cluster.
type Stage string

// The stages, in order.
const (
	// Behind means that the cluster wants it, and nothing moves to it.
	Behind  Stage = "behind"
	Copying Stage = "copying"
	// Incomplete means that it lacks some variant.
	Incomplete Stage = "incomplete"
	Soaking    Stage = "soaking"
	// Unfit means that it cannot boot one group. It is never reported.
	Unfit Stage = "unfit"
	// Unread means that the ledger, which may know of a failure, cannot be read.
	Unread   Stage = "ledger"
	After    Stage = "after"
	Canary   Stage = "canary"
	Window   Stage = "window"
	Moving   Stage = "moving"
	Untried  Stage = "untried"
	Starting Stage = "starting"
	// Launched means that it has instances, and that amiferry has no way to see whether they join.
	Launched Stage = "launched"
	Joined   Stage = "joined"
	Denied   Stage = "denied"
	Failed   Stage = "failed"
	// RolledBack means that a person took the cluster off it, whether or not its nodes joined.
	RolledBack Stage = "rolled-back"
)

// Standing is a stage, and its particulars.
type Standing struct {
	Stage Stage `json:"stage"`
	// Until is when a soak ends or a window opens.
	Until time.Time `json:"until,omitzero"`
	// After names the clusters that it waits for.
	After []string `json:"after,omitempty"`
	// GivenUpAs is its stage in the cluster of After, if that has given it up.
	GivenUpAs Stage `json:"givenUpAs,omitempty"`
	// Cause says why it failed.
	Cause string `json:"cause,omitempty"`
}

// Progress is where one release stands in one cluster.
type Progress struct {
	Release
	Standing
	// Joined says that a node from it has been Ready, even if a gate still holds the groups.
	Joined bool `json:"joined"`
	// Wanted says that the cluster's stream names it now, or AWS recommends it.
	Wanted bool `json:"wanted"`
	// Built orders a mirror's releases, whose names need not. It is zero for any other, and for one of a former source.
	Built time.Time `json:"built,omitzero"`
	// Bake is set where a later cluster has one.
	Bake
}

// GivenUp reports whether the cluster has rejected the release, whatever its nodes once did.
func (p Progress) GivenUp() bool {
	return p.Stage == Denied || p.Stage == Failed || p.Stage == RolledBack
}

// AnyVariant is what a failure counts against. The variants of an architecture share most of their bytes, so one that fails holds them all.
func (r Release) AnyVariant() Release { return Release{Line: r.Line, Version: r.Version, Arch: r.Arch} }

func (r Release) sameBuild(other Release) bool { return r.AnyVariant() == other.AnyVariant() }

// Stages gathers where a cluster's releases stand. Its notes may come in any order.
type Stages map[Release]Progress

// weight says which of two notes on a release stands: a rejection outweighs a wait, and a wait what the nodes did.
func (s Stage) weight() int {
	const waiting = "waiting"
	order := []Stage{"", Behind, Untried, Starting, Launched, Joined, waiting, RolledBack, Failed, Denied}
	if i := slices.Index(order, s); i >= 0 {
		return i
	}
	return slices.Index(order, waiting)
}

// Note records a standing of some releases.
func (s Stages) Note(standing Standing, releases ...Release) {
	for _, r := range releases {
		p := s[r]
		if standing.Stage.weight() >= p.Stage.weight() {
			p.Standing = standing
		}
		p.Release, p.Joined = r, p.Joined || standing.Stage == Joined
		s[r] = p
	}
}

// At is Note for a stage that has no particulars.
func (s Stages) At(stage Stage, releases ...Release) { s.Note(Standing{Stage: stage}, releases...) }

// Want records what the source names now.
func (s Stages) Want(releases ...Release) {
	s.At(Behind, releases...)
	for _, r := range releases {
		p := s[r]
		p.Wanted = true
		s[r] = p
	}
}

// Run records what a group names, and whether it has machines on that.
func (s Stages) Run(r Release, launched bool) {
	if s.At(Untried, r); launched {
		s.At(Starting, r)
	}
}

// Deny records a denial. One of a release that has not come up here matters only if later clusters follow this one.
func (s Stages) Deny(r Release, followed bool) {
	if _, known := s[r]; known || followed {
		s.At(Denied, r)
	}
}

// Date records when a release that has come up here was built.
func (s Stages) Date(r Release, built time.Time) {
	if p, known := s[r]; known && !built.IsZero() {
		p.Built = built
		s[r] = p
	}
}

// Decided records what holds a group's offers, and where it is moving.
func (s Stages) Decided(d Decision) {
	for _, o := range d.Held {
		if o.Hold.Stage == RolledBack || o.Hold.Stage == Unfit { // which speak of this group alone
			continue
		}
		for _, r := range o.Releases {
			if o.Hold.Arch == "" || o.Hold.Arch == r.Arch {
				s.Note(o.Hold.Standing, r)
			}
		}
	}
	if d.Action == Write && d.Reason != finding.RolledBack {
		s.At(Moving, d.To.Releases...)
	}
}

// List is never nil, which would mean that the cluster was not read.
func (s Stages) List() []Progress {
	list := slices.DeleteFunc(slices.AppendSeq([]Progress{}, maps.Values(s)), func(p Progress) bool { return p.Version == "" })
	slices.SortFunc(list, func(a, b Progress) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Machine(), b.Machine()))
	})
	return list
}

// Report is a cluster's stages, as the after gate of later clusters reads them.
type Report struct {
	Cluster  string     `json:"cluster"`
	Releases []Progress `json:"releases"`
	// Unknown says why nothing could be learnt of the cluster.
	Unknown string `json:"unknown,omitempty"`
	// Alarm says why it vouches for nothing at the moment.
	Alarm string `json:"alarm,omitempty"`
}

// Find gives the first release that matches, or the zero Progress.
func (r Report) Find(match func(Progress) bool) (p Progress) {
	if i := slices.IndexFunc(r.Releases, match); i >= 0 {
		p = r.Releases[i]
	}
	return p
}

func (r Report) has(match func(Progress) bool) bool { return slices.ContainsFunc(r.Releases, match) }

// Of is where a release stands. It has no Stage if the cluster knows nothing of it.
func (r Report) Of(release Release) Progress {
	return r.Find(func(p Progress) bool { return p.Release == release })
}
