package rollout

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
)

// undo takes back an advance whose image has since failed. Where a write replaces
// nodes it does so only if that replaces no working one, and leaves the rest to a person.
func (in Input) undo(g Group) (d Decision) {
	from := g.Current
	if g.Effect == ReplacesNodes && g.Served || !from.Failed() || g.Marks.Advanced != from.Value || g.Marks.Applied != from.Value || g.Need.broken() || in.Proposes(g.Object) != 0 {
		return d
	}
	switch d.To = g.Return(g.Previous); {
	case !in.UndoesFailures:
		d.Why = UndoOff
	case g.Marks.RolledBack == from.Source:
		d.Why = RolledBackOnce
	case in.Controls.Err != nil: // a deny may be why it left
		d.Why = LedgerUnread
	case d.To.Hold.Holds():
		d.Why = TargetHeld
	case d.To.Failed():
		d.Why = TargetFailed
	case d.To.Reverts >= maxReverts:
		d.Why = UndoReverted
	default:
		d.Action, d.Reason = Write, finding.RolledBack
		d.Marks = in.written(g, d.To, d.Reason).With(cmp.Or(from.FailedAs, from.Value), Verdict{Failure: from.Failure})
		d.Marks.Pinned, d.Marks.RolledBack = from.Source, from.Source
	}
	return d
}

func (in Input) rollback(g Group) (d Decision) {
	cmd, ownChange := in.Command, g.Marks.Applied == g.Current.Value
	if cmd.To != "" {
		d.To = g.Return(cmd.To)
	}
	switch {
	case cmd.From != nil: // the group is on that release, so it is not back, whatever its marks say
		if cmd.To == "" {
			d.To = in.WayBack(g)
		}
		if d.To.Value == g.Current.Value || d.To.In(cmd.From) {
			d.To = Offer{}
		}
	case (cmd.To == "" || d.To.Value == g.Current.Value) && in.isBack(g):
		return in.stayBack(g)
	case cmd.To != "":
	case len(cmd.Names) == 0 && !ownChange:
		return Decision{Action: Refuse, Why: NotOwnChange}
	default:
		if d.To = in.WayBack(g); d.To.Value != "" && d.To.Value == g.Current.Value { // someone has put it back
			return in.stayBack(g)
		}
	}

	d.Action, d.Reason = Refuse, finding.RolledBack
	switch chosen := cmd.To != ""; {
	case d.To.Value == "":
		d.Why = NoWayBack
	case d.To.Failed() && !chosen:
		d.Why = TargetFailed
	case d.To.Hold.Holds():
		d.Why = TargetHeld
	case in.LedgerErr != nil && !chosen && g.Effect == ReplacesNodes: // a wrong guess would replace them for nothing
		d.Why = LedgerUnread
	case in.Controls.Err != nil && !chosen: // a deny may be why it left
		d.Why = LedgerUnread
	case in.Proposes(g.Object) != 0:
		d.Action, d.Why = Propose, in.Proposes(g.Object)
	default:
		d.Action, d.Marks = Write, in.Leaving(in.written(g, d.To, d.Reason), g.Current.Key, d.To.Key)
		d.Marks.Pinned, d.Marks.RolledBack, d.Marks.Left = g.Pin, "", without(d.Marks.Left, d.To.Key)
	}
	return d
}

// isBack reports whether a group is where a rollback put it.
func (in Input) isBack(g Group) bool {
	if g.Marks.Pinned != "" && (g.Marks.Pinned == g.Pin || g.Pin == "" && g.rolledBackUnasked()) {
		return true
	}
	if g.Marks.Applied != g.Current.Value || len(g.Marks.Left) == 0 || g.Previous == "" {
		return false
	}
	left := g.Return(g.Previous).Key
	return slices.Contains(g.Marks.Left, left) && in.Newer(left, g.Current.Key)
}

// stayBack answers a second rollback, which would otherwise return to what the first one left.
// A pin that amiferry made becomes the person's, so that a late node does not end it.
func (in Input) stayBack(g Group) Decision {
	d := Decision{Why: Done}
	if g.rolledBackUnasked() && in.MayMark(g.Object) {
		d.Action, d.Marks = Mark, in.Leaving(g.Marks, g.Return(g.Previous).Key, g.Current.Key)
		if d.Marks.RolledBack = ""; g.Pin == "" {
			d.Marks.Pinned = ""
		}
	}
	return d
}

// Leaving returns marks once a person has taken their object from one release to another.
func (in Input) Leaving(m Marks, from, to string) Marks {
	if from != "" && from != to && !in.Newer(to, from) {
		m.Left, m.Resumed = appended(m.Left, from), without(m.Resumed, from)
	}
	return m
}

// Fit reports whether amiferry would send a group back to an offer.
func (in Input) Fit(g Group, o Offer) bool {
	return o.Value != "" && o.Value != g.Current.Value && !o.Hold.Holds() && !o.Failed() && !in.Rollbacks.reject(g.Marks, o.Key)
}

// WayBack is the latest earlier release that has given a node, or else what amiferry last replaced.
func (in Input) WayBack(g Group) Offer {
	for value := range each(g.Proven) {
		// A person's own image has no place among the releases.
		if o := g.Return(value); in.Fit(g, o) && (o.Key == "" || in.Newer(g.Current.Key, o.Key)) {
			return o
		}
	}
	if g.Previous == "" {
		return Offer{}
	}
	o := g.Return(g.Previous)
	if o.Value != g.Current.Value && (in.Rollbacks.reject(g.Marks, o.Key) || slices.Contains(g.Marks.Resumed, o.Key)) {
		return Offer{}
	}
	return o
}

// WayOff is what to offer a group whose release must go. It may be none.
func (in Input) WayOff(g Group) Offer {
	if o := in.WayBack(g); in.Fit(g, o) {
		return o
	}
	in.Siblings.Unread = "" // the group must leave, so only what is known rules a release out
	for value := range each(g.Others) {
		if o := g.Return(value); in.Fit(g, o) && !in.Siblings.Hold(o).Holds() {
			return o
		}
	}
	return Offer{}
}

// Safest is the newest image of the source's that has given a node, up to a release.
func (in Input) Safest(g Group, limit string) (Offer, bool) {
	for value := range each(g.Proven) {
		if o := g.Return(value); in.Fit(g, o) && o.Source != "" && !in.Newer(o.Key, limit) {
			return o, true
		}
	}
	return Offer{}, false
}
