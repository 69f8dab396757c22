package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// RetryTime is just after all that the run has seen.
func (in Input) RetryTime() time.Time { return in.Now.Add(time.Nanosecond) }

// adopt lets amiferry write to a group, and clears what counts against its releases.
func (in Input) adopt(g Group) Decision {
	refuse := func(why Why, reason finding.Reason, because, next string) Decision {
		f := g.NotAdopted(because, next)
		f.Reason = reason
		return Decision{Action: Refuse, Why: why, Finding: f}
	}
	stamp, done := in.Command.At.UTC().Format(time.RFC3339Nano), g.Name+" is adopted."
	switch replaces := g.Effect == ReplacesNodes; {
	case replaces && len(in.Command.Names) == 0:
		return refuse(NotNamed, finding.NotDone, "a move replaces all of its nodes, so each "+in.Objects.Singular+" must be named", Amiferry("adopt", g.Name))
	case replaces && g.Owner != "":
		return refuse(Owned, finding.NotDone, g.whyOwnerWrites(), "Have its manifest edited:\n"+Amiferry("edit", "DIR"))
	case !in.modeWrites(), replaces && !in.follows():
		return refuse(ModeForbids, finding.ModeForbids, fmt.Sprintf("the cluster is in %s mode", in.Mode), "Set the cluster's mode to "+in.Objects.WritingModes+" in amiferry.yaml.")
	case g.Marks.Adopted == stamp:
		return Decision{Why: Done, Marks: g.Marks, Finding: g.say(finding.OK, finding.Adopted, done, "")}
	}
	m := g.Marks.Retrying(g.Against, in.RetryTime())
	m.Adopted, m.Pinned, m.Reverted = stamp, "", ""
	for _, key := range slices.Concat(m.Left, slices.Sorted(maps.Keys(in.Rollbacks.abandoned))) {
		// Another object's rollback is ended by adopting that object.
		othersOnly := !slices.Contains(g.Marks.Left, key) && len(in.Rollbacks.standing(key)) > 0
		if !othersOnly && (key == g.Floor || in.Newer(key, g.Floor)) {
			m.Left, m.Resumed = without(m.Left, key), appended(m.Resumed, key)
		}
	}
	return Decision{Action: Mark, Marks: m, Finding: g.say(finding.Planned, finding.Adopted, g.Name+" will be adopted.", ""), Done: done}
}

// NotAdopted refuses an object's adoption.
func (o Object) NotAdopted(why, next string) finding.Finding {
	return o.say(finding.Attention, finding.NotDone, o.Name+" was not adopted: "+why+".", next)
}

func (o Object) whyOwnerWrites() string {
	return o.Owner + " owns it, and a change that is undone replaces its nodes twice"
}

// retry clears the failures that keep a group back, and moves nothing.
func (in Input) retry(g Group) Decision {
	marks := g.MarksInLedger || in.MayMark(g.Object)
	endsPin := marks && g.rolledBackUnasked()
	switch {
	case len(g.Against) > 0 || endsPin:
	case in.LedgerErr != nil:
		return Decision{Action: Refuse, Why: LedgerUnread, Finding: finding.FromError(g.Ref, in.LedgerErr)}
	default:
		return Decision{Why: Done, Finding: g.say(finding.OK, finding.FailureCleared, "No failure keeps "+g.Name+" back.", "")}
	}
	what := "What counted against " + cmp.Or(strings.Join(g.Against, " and "), g.Previous)
	d := Decision{
		Action: Note, Finding: g.say(finding.Planned, finding.FailureCleared, what+" will be cleared.", ""),
		Done: what + " was cleared. The next sweep or apply tries it again.",
	}
	if marks {
		d.Action, d.Marks = Mark, g.Marks.Retrying(g.Against, in.RetryTime())
	}
	if endsPin {
		d.Marks.Pinned = ""
	}
	return d
}

// unmark hands a group back to its people, with the image that it has.
func (in Input) unmark(g Group) Decision {
	if !g.Marked {
		return Decision{Why: Done, Finding: g.say(finding.OK, finding.Released, g.Name+" has none of amiferry's marks.", "")}
	}
	stays := ", and " + g.Current.Value + " stays."
	return Decision{
		Action: Mark, Finding: g.say(finding.Planned, finding.Released, "The marks on "+g.Name+" will be removed"+stays, ""),
		Done: "The marks on " + g.Name + " were removed" + stays,
	}
}

func (o Object) say(state finding.State, reason finding.Reason, message, next string) finding.Finding {
	return finding.Finding{Object: o.Ref, State: state, Reason: reason, Message: message, Next: next}
}
