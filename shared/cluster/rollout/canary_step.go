package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// CanaryTrial is what is known of one subject that is due for a canary, and has no verdict yet.
type CanaryTrial struct {
	// Ref is its name in findings, and What says what the canary boots.
	Ref, What string
	// Waiting names the groups that it holds.
	Waiting []string
	Last    Attempt
	// Live is the canary whose verdict would count, if there is one.
	Live *LiveCanary
	// NodesErr says why no node can be seen to be Ready, and EvidenceErr why a failure may not show.
	NodesErr, EvidenceErr error
	// Tried says that this run has asked for the canary of Last, and CreateErr is the answer.
	Tried     bool
	CreateErr error
}

// LiveCanary is the platform's reading of a canary.
type LiveCanary struct {
	Name     string
	Created  time.Time
	Launched bool
	// Unfinished says that the platform has a further part of it to make.
	Unfinished bool
	// Vanishes says that the platform may remove it, so that its launch must be noted.
	Vanishes bool
	// Trouble says what keeps it from launching. It says nothing of the image. Final says that it will not pass.
	Trouble string
	Final   bool
}

// CanaryStep takes a trial one step further.
type CanaryStep struct {
	// Record is stored as the last attempt. Note words that, and is "" if nothing waits for it.
	Record *Attempt
	Note   string
	// Start says that Record is a new attempt.
	Start bool
	// Create asks for the canary of the last attempt, or for the rest of it, and describes that.
	Create *finding.Finding
	// Keep spares the live canary. Busy says that one is running, or about to.
	Keep, Busy bool
	Findings   []finding.Finding
}

func (t CanaryTrial) says(state finding.State, reason finding.Reason, message, next string) []finding.Finding {
	return []finding.Finding{{Object: t.Ref, State: state, Reason: reason, Message: message, Next: next}}
}

// NextCanary says what becomes of a trial in this round.
func (in Input) NextCanary(t CanaryTrial) (s CanaryStep) {
	switch last := t.Last; {
	case in.ForEdit:
		s.Findings = t.awaitOthers()
	case last.Pending && t.Tried && (t.Live == nil || t.Live.Unfinished):
		s = t.afterCreate()
		s.Keep = t.Live != nil
	case t.Live != nil:
		return in.watch(t, *t.Live)
	case t.NodesErr != nil:
		s.Findings = t.cannotJudge()
	case last.Pending && (last.Forbidden || in.Now.Sub(last.At) < createTime):
		// Two runs that get here both use this attempt's name, so they make one canary.
		s.Create, s.Busy = t.creation(), true
	case last.Pending:
		// Its run has ended. It may have made a canary that has gone since, so the name is not used again.
		return in.start(t, last.Number)
	case last.Number >= maxAttempts:
		s.Findings = t.says(finding.Attention, finding.CanaryBlocked, fmt.Sprintf("%d canaries gave no verdict. %s", last.Number, last.why()), TryAgain(t.Waiting...))
	case last.Number > 0 && in.Now.Sub(last.At) < attemptPause:
		s.Findings = t.says(finding.Waiting, finding.CanaryBlocked, fmt.Sprintf("%s The next is made at %s.", last.why(), last.At.Add(attemptPause).UTC().Format(time.RFC3339)), "")
	default:
		return in.start(t, last.Number+1)
	}
	return s
}

func (in Input) start(t CanaryTrial, number int) CanaryStep {
	return CanaryStep{Record: &Attempt{Number: number, At: in.Now, Pending: true}, Note: t.creation().Message, Start: true, Busy: true}
}

func (t CanaryTrial) creation() *finding.Finding {
	f := t.says(finding.Planned, finding.CanaryStarting, "A canary will boot "+t.What+".", "")[0]
	if t.Last.Forbidden {
		f.Message, f.Next = f.Message+" The last try was refused: "+t.Last.Blocked+".", GrantCanary
	}
	return &f
}

// awaitOthers is for edit, which makes no canary and deletes none.
func (t CanaryTrial) awaitOthers() []finding.Finding {
	message := "edit makes no canary, and no node has been Ready on this image yet."
	if t.Live != nil {
		message = t.Live.Name + " is still booting."
	}
	return t.says(finding.Waiting, finding.CanaryStarting, message,
		"Run edit again once the stack, or this command, has booted it:\n"+Amiferry("apply")+
			"\nTo go without one, give the cluster canary: false, or for this once:\n"+Amiferry("edit", "DIR", "--skip-gates"))
}

// cannotJudge is for a canary whose node could not be read.
func (t CanaryTrial) cannotJudge() []finding.Finding {
	f := finding.FromError(t.Ref, t.NodesErr)
	f.Message = "A canary cannot be judged: " + f.Message
	if f.Reason == finding.ClusterForbidden {
		f.Next = GrantCanary
	}
	return []finding.Finding{f}
}

// afterCreate deals with a canary that this run tried to create, and that is not there.
func (t CanaryTrial) afterCreate() (s CanaryStep) {
	last, err := t.Last, t.CreateErr
	switch forbidden := finding.Is(err, finding.ClusterForbidden); {
	case err == nil:
		s.Record, s.Note = new(last.Made()), "The canary was removed at once."
	case forbidden && last.Forbidden:
		s.Findings = t.says(finding.Attention, finding.ClusterForbidden, "No canary could be made: "+last.Blocked+".", GrantCanary)
	case forbidden:
		last.Blocked, last.Forbidden = Clip(err.Error()), true
		s.Record, s.Note = &last, last.Blocked
	case finding.Is(err, finding.WriteRefused):
		s.Record, s.Note, s.Findings = new(last.Made()), err.Error(), []finding.Finding{finding.FromError(t.Ref, err)}
		s.Record.Blocked = Clip(err.Error()) + "."
	default:
		s.Busy, s.Findings = true, []finding.Finding{finding.FromError(t.Ref, err)}
	}
	return s
}

// whyBlocked says why a canary will give no verdict, or is "".
func (t CanaryTrial) whyBlocked(c LiveCanary, age time.Duration) string {
	switch {
	case c.Final, c.Trouble != "" && !c.Launched && age >= LaunchTime:
		return c.Trouble
	case !c.Launched && age >= JoinTime:
		return c.Name + " was never launched."
	case age <= LaunchTime+JoinTime+sweepTime:
		return ""
	}
	if err := cmp.Or(t.NodesErr, t.EvidenceErr); err != nil {
		return fmt.Sprintf("What came of %s could not be read: %v.", c.Name, err)
	}
	return "What came of " + c.Name + " could not be read."
}

// watch keeps a canary that may yet give a verdict.
func (in Input) watch(t CanaryTrial, c LiveCanary) CanaryStep {
	last, age := t.Last, in.Now.Sub(c.Created)
	s := CanaryStep{Keep: true, Busy: true}
	switch blocked := t.whyBlocked(c, age); {
	case blocked != "" && (last.Blocked != "" && !last.Pending || age > longestLife):
		return CanaryStep{Findings: t.says(finding.Waiting, finding.CanaryBlocked, blocked, "")}
	case blocked != "":
		s.Record, s.Note = &Attempt{Number: max(last.Number, 1), At: in.Now, Blocked: Clip(blocked)}, blocked+" That canary will be deleted."
		return s
	case t.NodesErr != nil:
		s.Findings = t.cannotJudge()
	default:
		s.Findings = t.says(finding.Waiting, finding.CanaryStarting,
			fmt.Sprintf("%s has been booting %s since %s.", c.Name, strings.TrimSuffix(t.What, "."), c.Created.UTC().Format(time.RFC3339)),
			"Nothing, if the stack is deployed. Otherwise run this until the canary is gone:\n"+Amiferry("apply"))
	}
	switch noteLaunch := c.Vanishes && c.Launched; {
	case c.Unfinished:
		s.Create = t.creation()
	case last.Pending, noteLaunch && !last.Launched:
		s.Record = new(last.Made())
		s.Record.Launched = noteLaunch
	}
	return s
}

// SpentCanary is one that no trial keeps.
type SpentCanary struct {
	// Ref is its name in findings. Describe and Delete are a person's commands for it.
	Ref, Describe, Delete string
	// Deleted is zero unless it is on its way out.
	Created, Deleted time.Time
	// Unrecorded says that its verdict would be lost with it.
	Unrecorded bool
}

// Retire says whether to delete a spent canary now, or to wait for its verdict to be recorded. With
// remove, the finding describes the deletion. Otherwise it may be the zero Finding.
func (in Input) Retire(c SpentCanary) (remove, wait bool, f finding.Finding) {
	say := func(state finding.State, message, next string) finding.Finding {
		return finding.Finding{Object: c.Ref, State: state, Reason: finding.CanaryDeleted, Message: message, Next: next}
	}
	switch deleting := !c.Deleted.IsZero(); {
	case c.Unrecorded && !deleting && in.Now.Sub(c.Created) <= longestLife: // a record that cannot be made must not keep it running
		return false, true, f
	case in.ForEdit: // the run that made it deletes it
	case deleting && in.Now.Sub(c.Deleted) > deleteTime:
		f = say(finding.Attention, fmt.Sprintf("This canary was deleted at %s, and is still there. Its instance may be running.", c.Deleted.UTC().Format(time.RFC3339)),
			"Find the hook or the error that holds it:\n"+c.Describe)
	case deleting:
	case !in.TendsCanaries():
		f = say(finding.Attention, fmt.Sprintf("This canary still runs, and in %s mode amiferry deletes nothing.", in.Mode), c.Delete)
	default:
		return true, false, say(finding.Planned, "This canary is no longer needed, and will be deleted.", "")
	}
	return false, false, f
}
