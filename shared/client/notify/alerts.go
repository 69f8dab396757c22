package notify

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// OpenAlert is a finding that has not cleared.
type OpenAlert struct {
	Cluster string         `json:"cluster,omitempty"`
	Mirror  string         `json:"mirror,omitempty"`
	Object  string         `json:"object"`
	Reason  finding.Reason `json:"reason"`
	State   finding.State  `json:"state"`
	Since   time.Time      `json:"since"`
	Sent    time.Time      `json:"sent,omitzero"`
	// InDoubt is set while a message that raises or clears it may or may not have
	// gone out. The next run then reports its state, whether open or cleared.
	InDoubt bool `json:"inDoubt,omitempty"`
}

// key identifies an alert. It includes the target image, so that a proposal for a
// newer one is sent too. A wait leaves it out, so that its age counts across attempts.
func key(f finding.Finding) string {
	if f.State == finding.Waiting {
		return f.Object + " waiting"
	}
	return fmt.Sprintf("%s %s %s %s", f.Object, f.Reason, f.State, f.To)
}

// compare returns the alerts that are open after a report, the findings for those
// that it cleared, and whether a message is due.
func compare(before map[string]OpenAlert, report Report, now time.Time) (after map[string]OpenAlert, cleared []finding.Finding, news bool) {
	after = map[string]OpenAlert{}
	settled, changed := map[string]bool{}, map[string]bool{}
	// holds is by object and reason alone: a fault that comes back with another target or state has not cleared.
	holds := map[OpenAlert]bool{}
	for _, f := range report.Findings {
		// An object that is only waiting may still have its earlier fault.
		settled[f.Object] = settled[f.Object] || f.State != finding.Waiting
		changed[f.Object] = changed[f.Object] || f.State == finding.Changed
		if f.State != finding.Warning && f.State != finding.Attention && f.State != finding.Waiting {
			continue
		}
		holds[OpenAlert{Object: f.Object, Reason: f.Reason}] = true
		s, known := before[key(f)]
		if !known {
			s = OpenAlert{Cluster: f.Cluster, Mirror: f.Mirror, Object: f.Object, Reason: f.Reason, State: f.State, Since: now}
		}
		after[key(f)], news = s, news || s.due(now)
	}
	for _, k := range slices.Sorted(maps.Keys(before)) {
		s := before[k]
		isSettled, mentioned := settled[s.Object]
		switch _, stillOpen := after[k]; {
		case stillOpen:
		case mentioned && !isSettled, !mentioned && report.Partial:
			if now.Sub(s.Since) < forget || now.Sub(s.Sent) < forget {
				after[k] = s
			}
		case !s.Sent.IsZero() || s.InDoubt:
			news = true
			if !changed[s.Object] && !holds[OpenAlert{Object: s.Object, Reason: s.Reason}] {
				cleared = append(cleared, s.cleared())
			}
		}
	}
	return after, cleared, news
}

// inDoubt marks the alerts that a message is about to raise or clear. It is stored
// before publishing, in case the run dies before it can record the outcome.
func inDoubt(before, after map[string]OpenAlert, report Report, now time.Time) map[string]OpenAlert {
	stored := maps.Clone(after)
	for k, s := range before {
		if _, stillOpen := after[k]; !stillOpen && (!s.Sent.IsZero() || s.InDoubt) {
			s.Sent, s.InDoubt = time.Time{}, true
			stored[k] = s
		}
	}
	for _, f := range report.Findings {
		if s, ok := stored[key(f)]; ok && s.due(now) {
			s.InDoubt = true
			stored[key(f)] = s
		}
	}
	return stored
}

func (s OpenAlert) due(now time.Time) bool {
	switch s.State {
	case finding.Waiting:
		return s.Sent.IsZero() && now.Sub(s.Since) >= waitingNotice
	case finding.Attention:
		return s.Sent.IsZero() || now.Sub(s.Sent) >= reminder
	default:
		return s.Sent.IsZero()
	}
}

func (s OpenAlert) cleared() finding.Finding {
	return finding.Finding{
		Cluster: s.Cluster, Mirror: s.Mirror, Object: s.Object, Reason: finding.Cleared, State: finding.OK,
		Message: fmt.Sprintf("The earlier %s no longer holds.", s.Reason),
	}
}

// resendAfter marks an object's open alerts as unsent when an older change to it
// was published late. That message would otherwise read as an all-clear.
func resendAfter(open map[string]OpenAlert, late []finding.Finding) {
	for k, s := range open {
		if !s.Sent.IsZero() && slices.ContainsFunc(late, func(f finding.Finding) bool { return f.Object == s.Object }) {
			s.Sent, s.InDoubt = time.Time{}, true
			open[k] = s
		}
	}
}

func markSent(open map[string]OpenAlert, report Report, now time.Time) {
	for _, f := range report.Findings {
		// A wait under an hour old may be listed in another finding's message. Leave
		// it unsent, so that it gets its own message at one hour.
		if s, ok := open[key(f)]; ok && (s.State != finding.Waiting || s.due(now)) {
			s.Sent, s.InDoubt = now, false
			open[key(f)] = s
		}
	}
}
