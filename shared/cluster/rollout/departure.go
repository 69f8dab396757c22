package rollout

import "slices"

// MaxWitnesses is how many of the groups that run a release are remembered, to see later who left it.
const MaxWitnesses = 3

// Departure is what a cluster remembers of having left a release. Both fields stand until a group names it again.
type Departure struct {
	// Abandoned says that the whole cluster has gone back from it by a person's choice.
	Abandoned bool `json:"abandoned,omitempty"`
	// Excused says that it was left while it had failed or was denied, which is no rejection.
	Excused bool `json:"excused,omitempty"`
}

// Witness is a group that once ran a release, and the value that it names now. A group
// that has been deleted is none, since deleting it is how any trial ends.
type Witness struct {
	Marks Marks
	Value string
}

// Exodus is what a cluster shows now of one release.
type Exodus struct {
	Release string
	// Named lists the comparable releases that its groups name.
	Named []string
	// Excuse says that the release has failed or is denied.
	Excuse    bool
	Witnesses []Witness
}

// Rejects reports whether a group's leaving counts against the release. amiferry's own move or repair rejects nothing.
func (e Exodus) Rejects(w Witness) bool {
	return !e.Excuse && (w.Marks.Applied != w.Value || slices.Contains(w.Marks.Left, e.Release))
}

// After brings the record up to date.
func (d Departure) After(e Exodus, newer func(a, than string) bool) Departure {
	if slices.Contains(e.Named, e.Release) {
		return Departure{}
	}
	behind := len(e.Named) > 0 && !slices.ContainsFunc(e.Named, func(other string) bool { return !newer(e.Release, other) })
	return Departure{
		Abandoned: d.Abandoned || behind && !d.Excused && slices.ContainsFunc(e.Witnesses, e.Rejects),
		Excused:   d.Excused || e.Excuse,
	}
}
