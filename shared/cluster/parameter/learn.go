package parameter

import (
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// upToDate is a parameter's record, with what this look shows of its value and its nodes.
func (s snapshot) upToDate(p parameter) record {
	rec := p.Record
	switch {
	case rec.Intent != nil && rec.Intent.Value == p.Value:
		rec.Marks = rec.Intent.Marks
		rec = rec.withValue(p.Value)
	case rec.Value != p.Value:
		rec = s.overwritten(p)
	}
	rec.Marks, rec.Modified = codec.Stored(s.withVerdicts(p, rec.marks())), p.Modified
	if p.selected() || !s.classesUnread() {
		rec.Unselected = !p.selected()
	}
	return rec
}

// overwritten notes a value that amiferry did not write. An earlier release counts as a person's rollback, and anything else as a revert.
func (s snapshot) overwritten(p parameter) record {
	rec, m := p.Record, p.Record.marks()
	from, to := p.buildOf(rec.Value), p.buildOf(p.Value)
	excused := from.Name != "" && (p.Line.Rejects(s.policy(p), from) || s.offer(p, from).Failed())
	reverted := rec.Value != "" && rec.Value == m.Applied && !excused && !p.Line.Newer(to.Name, from.Name)
	if to.Name != "" && !excused {
		m = rollout.Input{Newer: p.Line.Newer}.Leaving(m, from.Name, to.Name)
	}
	m.Left = slices.DeleteFunc(slices.Clone(m.Left), func(name string) bool { return name == to.Name })
	if reverted && p.selected() {
		m.Reverted = rec.Value
	}
	if reverted && to.Name == "" {
		if rec.Reverted != rec.Value {
			rec.Reverted, rec.Reverts = rec.Value, 0
		}
		rec.Reverts++
	}
	m.Applied, m.Advanced, m.Pinned = "", "", ""
	rec = rec.withValue(p.Value)
	rec.Marks, rec.Stray = codec.Stored(m), reverted && to.Name == ""
	return rec
}

// withVerdicts adds the builds that have given a Ready node, and those whose instances have had their time and given none.
func (s snapshot) withVerdicts(p parameter, m rollout.Marks) rollout.Marks {
	uses := s.uses(p)
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		if uses[name].Ready > 0 && !slices.Contains(m.Joined, name) {
			m = m.With(name, rollout.Verdict{})
			m.Joined = append(slices.Clip(m.Joined), name)
		}
	}
	verdicts := m.Verdicts()
	for _, i := range s.Instances {
		name := p.buildOf(i.Image).Name
		if name == "" || !i.NotReady || slices.Contains(m.Joined, name) || verdicts[name].Failed() || i.Launched.Before(verdicts[name].Since) {
			continue
		}
		if failure := (rollout.Boot{Name: i.ID, Launched: i.Launched}).Failure(s.Now); failure.Reason != "" {
			m = m.With(name, rollout.Verdict{Failure: failure})
			verdicts = m.Verdicts()
		}
	}
	return m
}
