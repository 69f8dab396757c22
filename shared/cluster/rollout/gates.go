package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Hold says what keeps a group from an offer, and why. The zero Hold lets it through.
type Hold struct {
	Standing
	// Finding lacks its object.
	Finding finding.Finding
	// Stuck says that waiting will not help, so that the finding should offer --skip-gates, after the safe
	// cure in its Next. SkipIf is the condition for that, if there is more to accept than an untried release.
	Stuck  bool
	SkipIf string
	// Rejected says that an earlier cluster has given the release up.
	Rejected bool
	// Arch is set if the standing is true of that architecture alone, though the whole offer waits.
	Arch image.Arch
}

// NewHold is a hold at a stage, with its finding.
func NewHold(stage Stage, state finding.State, reason finding.Reason, message string) Hold {
	return Hold{Standing: Standing{Stage: stage}, Finding: finding.Finding{State: state, Reason: reason, Message: message}}
}

// SoakHold is a source's hold on a release that is too new.
func SoakHold(release string, until time.Time) Hold {
	hold := NewHold(Soaking, finding.Waiting, finding.Soaking, release+" soaks until "+until.Format(LongTime)+".")
	hold.Until = until
	return hold
}

// Holds reports whether the move must wait.
func (h Hold) Holds() bool { return h.Stage != "" }

// AtGate tells a gate's hold from one that lies in the release itself.
func (h Hold) AtGate() bool {
	return slices.Contains([]Stage{Unread, Frozen, Queued, After, Baking, Alarmed, Canary, Window}, h.Stage)
}

// About is a hold's finding for an object.
func (s Scope) About(o Object, h Hold) finding.Finding {
	f := h.Finding
	f.Object = o.Ref
	if !h.Stuck {
		return f
	}
	skip := "move this cluster all the same:\n" + Amiferry("apply", "--skip-gates")
	if s.InGit(o) {
		skip = "edit its manifest all the same:\n" + Amiferry("edit", "DIR", "--skip-gates")
	}
	f.Next = strings.TrimSpace(f.Next + "\nOnly if " + cmp.Or(h.SkipIf, "you accept an untried release") + ", " + skip)
	return f
}

// Reassure starts a stuck hold's advice with the choice that needs no command, unless the group's own image must go.
func (in Input) Reassure(g Group, h Hold) Hold {
	if h.Stuck && g.Need == Advance && g.Current.Value != "" && !g.Current.Failed() && !g.Current.In(in.Controls.Releases(control.Deny)) {
		h.Finding.Next = strings.TrimSpace("Doing nothing is safe: " + g.Name + " keeps its present image. " + h.Finding.Next)
	}
	return h
}

// failedHold is the hold on an offer that gave victim no node. A retry of the object name ends it.
func failedHold(o Offer, victim, cause, name string) Hold {
	hold := NewHold(Failed, finding.Warning, finding.ImageFailed, fmt.Sprintf("%s is held: it gave %s no node. %s", o.Value, victim, cause))
	hold.Cause, hold.Finding.Next = cause, TryAgain(name)
	return hold
}

// unfit gives the holds that nobody may skip.
func (in Input) unfit(g Group, o Offer) Hold {
	switch siblings := in.Siblings.Hold(o); {
	case o.Hold.Holds():
		return o.Hold
	case o.Failed():
		return failedHold(o, "this cluster", o.Failure.Cause, g.Name)
	case siblings.Holds():
		return siblings
	case !in.GivenUp(g.Marks, g.Need, o.Key):
		return Hold{}
	}
	why, toAdopt := "the cluster has gone back from it", g.Name
	if left := in.Rollbacks.standing(o.Key); len(left) > 0 {
		toAdopt = strings.Join(left, ", ")
		why = "a person rolled " + toAdopt + " back from it"
	}
	wayOut := "write it in yourself"
	if in.follows() && !in.InGit(g.Object) {
		wayOut = "adopt " + toAdopt + ", or " + wayOut
	}
	return NewHold(RolledBack, finding.OK, finding.RolledBack, fmt.Sprintf("%s is passed over, since %s. To take it after all, %s.", o.Value, why, wayOut))
}

// gate gives the first gate that holds an advance, in the order ledger, freeze, queue, after, bake, alarms, canary, window.
func (in Input) gate(g Group, o Offer) Hold {
	if in.LedgerErr != nil {
		f := finding.FromError("", in.LedgerErr)
		f.Message = "No release is followed while " + f.Message
		return Hold{Standing: Standing{Stage: Unread}, Finding: f}
	}
	if hold := in.freezeHold(o); hold.Holds() && g.Need == Advance {
		return hold
	}
	if hold := in.queueHold(g, o); hold.Holds() {
		return hold
	}
	if hold := in.afterHold(o); hold.Holds() {
		return hold
	}
	if hold := in.bakeHold(o); hold.Holds() {
		return hold
	}
	if hold := in.alarmHold(); hold.Holds() && g.Need == Advance {
		return hold
	}
	if !o.Joined() && (in.Canary || in.ForEdit && o.Booting) { // an edit waits for another run's
		return NewHold(Canary, finding.Waiting, finding.CanaryStarting, "A canary must boot "+o.Value+" first.")
	}
	if in.Opens.IsZero() || in.expedites(o) || in.Proposes(g.Object) != 0 { // a person chooses when to commit
		return Hold{}
	}
	hold := NewHold(Window, finding.Waiting, finding.WindowClosed, "The window opens on "+in.Opens.Format(LongTime)+".")
	hold.Until = in.Opens
	return hold
}

// LongTime is how findings give the end of a wait.
const LongTime = "Monday 2006-01-02 at 15:04 MST"

// Opens is the value of Input.Opens for a window, which may be nil.
func Opens(w *config.Window, now time.Time) (at time.Time) {
	if w != nil {
		if opens := w.Opens(now); !opens.Equal(now) {
			at = opens
		}
	}
	return at
}
