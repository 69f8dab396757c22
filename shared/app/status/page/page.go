// Package page writes a status as one HTML file, which has no script and loads nothing.
// Reading the status is left to app/status.
package page

import (
	"cmp"
	_ "embed"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/finding"
)

//go:embed page.css
var style string

// view is what the page shows.
type view struct {
	status.Status
	// Causes is what is unsettled. The numbers count its findings that are not silenced.
	Causes                               []cause
	Attention, Warnings, Unread, Planned int
	// ControlsUnread and HistoryUnread say that an empty list proves nothing.
	ControlsUnread, HistoryUnread bool
	Lines                         []line
	// Unknown has the clusters whose stages are not known for sure.
	Unknown folded[status.Rollout]
	Chart   chart
}

// folded is a list whose end opens on a click, so that the page stays short for a large fleet.
type folded[T any] struct{ Shown, Folded []T }

func fold[T any](list []T, shown int) folded[T] {
	if len(list) <= shown+1 { // the link would take as much room as the one that it hides
		return folded[T]{Shown: list}
	}
	return folded[T]{list[:shown], list[shown:]}
}

// cause is the findings of one state and reason, in all clusters.
type cause struct {
	State    finding.State
	Reason   finding.Reason
	Silenced bool
	Count    int
	folded[finding.Group]
}

// Write writes the page.
func Write(w io.Writer, s status.Status) error {
	v := view{Status: s, Causes: causes(s.Findings), Lines: lines(s.Rollouts), Chart: chartOf(s.Ages, s.At)}
	v.Unknown = fold(slices.DeleteFunc(slices.Clone(s.Rollouts), func(r status.Rollout) bool { return r.Unknown == "" }), 3)
	for _, f := range s.Findings {
		switch {
		case f.Silenced:
		case f.State == finding.Attention:
			v.Attention++
		case f.State == finding.Warning:
			v.Warnings++
		case f.State == finding.Planned:
			v.Planned++
		case unsettled(f):
			v.Unread++
		}
		v.ControlsUnread = v.ControlsUnread || f.Object == status.ControlsObject
		v.HistoryUnread = v.HistoryUnread || f.Reason == finding.HistoryIncomplete
	}
	return v.document().Render(w)
}

// unsettled is true of a planned finding too, since that is how status shows a broken
// cluster that nothing has repaired, and of a failed look, which may hide anything.
func unsettled(f finding.Finding) bool {
	return slices.Contains([]finding.State{finding.Attention, finding.Warning, finding.Planned}, f.State) || f.State == finding.Waiting && f.Reason.FailedLook()
}

func causes(findings []finding.Finding) (list []cause) {
	type key struct {
		state    finding.State
		reason   finding.Reason
		silenced bool
	}
	byKey := map[key][]finding.Finding{}
	for _, f := range findings {
		if k := (key{f.State, f.Reason, f.Silenced}); unsettled(f) {
			byKey[k] = append(byKey[k], f.Plain())
		}
	}
	rank := func(k key) int {
		if k.silenced {
			return 0
		}
		return k.state.Urgency()
	}
	for _, k := range slices.SortedFunc(maps.Keys(byKey), func(a, b key) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.reason, b.reason), cmp.Compare(a.state, b.state))
	}) {
		list = append(list, cause{State: k.state, Reason: k.reason, Silenced: k.silenced, Count: len(byKey[k]), folded: fold(finding.Grouped(byKey[k]), 1)})
	}
	return list
}

// places names the first few clusters or mirrors of some findings.
func places(groups []finding.Group) string {
	const room = 8
	var names []string
	for _, g := range groups {
		switch name := cmp.Or(g.Cluster, g.Mirror, g.Object); {
		case slices.Contains(names, name):
		case len(names) == room:
			return strings.Join(names, ", ") + " and others"
		default:
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
