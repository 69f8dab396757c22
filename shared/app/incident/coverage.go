package incident

import (
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
)

// coverage is what a report did and did not get to see. Only a successful look clears an alert.
type coverage struct {
	Report
	// at says where in Findings each subject comes up.
	at map[string][]int
	// hindered says that a failed look may have kept whole objects out of the report.
	hindered bool
}

func newCoverage(report Report) coverage {
	v := coverage{Report: report, at: map[string][]int{}, hindered: finding.Blinded(report.Findings)}
	for i, f := range report.Findings {
		v.at[f.Subject()] = append(v.at[f.Subject()], i)
	}
	return v
}

func (v coverage) about(subject string) (own []finding.Finding) {
	for _, i := range v.at[subject] {
		own = append(own, v.Findings[i])
	}
	return own
}

func (v coverage) changed(subject string) bool { return finding.Any(v.about(subject), finding.Changed) }

func (v coverage) stuck(subject string) bool {
	return slices.ContainsFunc(v.about(subject), isStuck)
}

func isStuck(f finding.Finding) bool { return f.Reason == finding.GateStuck }

// waitOf is a wait, or the stuck gate of its subject, which outlasts any other.
func (v coverage) waitOf(f finding.Finding) finding.Finding {
	own := v.about(f.Subject())
	if i := slices.IndexFunc(own, isStuck); i >= 0 {
		return own[i]
	}
	return f
}

// wouldShow reports whether the report would have an alert's finding if it still held.
func (v coverage) wouldShow(s OpenAlert) bool {
	own := v.about(s.Object)
	interrupted := slices.ContainsFunc(own, func(f finding.Finding) bool { return passing(f.Reason, f.State) })
	switch {
	case v.relayed:
		return false
	case v.changed(s.Object):
		return true
	case slices.Contains(v.Unchecked, s.Reason):
		return false
	case len(own) == 0:
		// A look that fails again says so again.
		return !v.Partial && (!v.hindered || s.Reason.FailedLook())
	case !slices.ContainsFunc(own, func(f finding.Finding) bool { return f.State != finding.Waiting || f.Reason == finding.GateStuck }):
		// An object that is only waiting may still have its earlier fault, but a set at a gate was judged in
		// full. Throttling is over once the object waits for something else.
		return s.State == finding.Waiting && s.passing() && !interrupted
	case s.Reason == finding.ImageURLGone:
		return !slices.ContainsFunc(own, func(f finding.Finding) bool { return f.Reason.FailedLook() })
	}
	// One failed look takes another's place, unless it is transient, and so may end before any message is sent.
	return s.Reason.FailedLook() && !interrupted || !finding.Blinded(own)
}
