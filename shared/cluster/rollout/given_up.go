package rollout

import (
	"maps"
	"slices"
	"time"
)

// Rollbacks gathers the releases that people have taken a cluster's objects back from. The zero value has none.
type Rollbacks struct {
	left      map[string][]leaver
	abandoned map[string]bool
	retried   map[string]time.Time
}

// leaver is an object that was rolled back, and the time of its last change, which is no earlier than that. Earlier releases noted none.
type leaver struct {
	name string
	at   time.Time
	// alone says that an earlier retry has freed the other objects.
	alone bool
}

// NewRollbacks is for the methods that add to it.
func NewRollbacks() Rollbacks {
	return Rollbacks{map[string][]leaver{}, map[string]bool{}, map[string]time.Time{}}
}

// AddMarks takes in an object's rollbacks.
func (r Rollbacks) AddMarks(name string, m Marks) {
	for _, key := range m.Left {
		r.left[key] = append(r.left[key], leaver{name, m.Changed.at(), slices.Contains(m.Resumed, key)})
	}
}

// AddAbandoned takes in a release that the whole cluster has gone back from.
func (r Rollbacks) AddAbandoned(key string) { r.abandoned[key] = true }

// AddRetry takes in that a release's failure was cleared. The rollbacks that the failure led to then hold no other object.
func (r Rollbacks) AddRetry(key string, at time.Time) {
	if at.After(r.retried[key]) {
		r.retried[key] = at
	}
}

// Releases lists them all.
func (r Rollbacks) Releases() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(r.left)), maps.Keys(r.abandoned))
}

// standing names a few of the objects whose rollback keeps the others off a release.
func (r Rollbacks) standing(key string) (names []string) {
	for _, l := range r.left[key] {
		if len(names) == maxNamed {
			break
		} else if !l.alone && !r.retriedSince(key, l.at) {
			names = append(names, l.name)
		}
	}
	return names
}

func (r Rollbacks) retriedSince(key string, at time.Time) bool {
	return !at.IsZero() && at.Before(r.retried[key])
}

// beforeWrite notes in an object's marks which of its rollbacks a retry came after. A new stamp would hide that.
func (r Rollbacks) beforeWrite(m Marks) Marks {
	for _, key := range m.Left {
		if r.retriedSince(key, m.Changed.at()) {
			m.Resumed = appended(m.Resumed, key)
		}
	}
	return m
}

// reject counts another object's rollback too, unless an adoption has resumed the release for this one.
func (r Rollbacks) reject(m Marks, key string) bool {
	return slices.Contains(m.Left, key) || (r.abandoned[key] || len(r.standing(key)) > 0) && !slices.Contains(m.Resumed, key)
}

// GivenUp reports whether a rollback or a revert keeps an object off a release. One that must
// move at once may go back further than its own rollback did.
func (in Input) GivenUp(m Marks, need Need, key string) bool {
	return key != "" && (need == Advance && m.Leaves(key, in.Newer) || in.Rollbacks.reject(m, key))
}

// Leaves reports whether an object's own rollback keeps it off a release. That lasts until a newer one comes.
func (m Marks) Leaves(key string, newer func(a, than string) bool) bool {
	return slices.ContainsFunc(m.Left, func(left string) bool { return left == key || newer(left, key) })
}

// TookBack reports whether an object, now on a release, has gone back on a value that amiferry gave it.
// One that a person has moved further has not, be that forward after an advance or back after a rollback.
func (m Marks) TookBack(value, on string, keyOf func(value string) string, newer func(a, than string) bool) bool {
	written, applied := keyOf(value), value == m.Applied
	left := m.Leaves(written, newer) || written == m.RolledBack && !applied
	return newer(written, on) && !left || applied && on != "" && on == keyOf(m.Previous)
}
