package rollout

import (
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// Input is what a cluster's decisions have in common.
type Input struct {
	Scope
	// Now is by the cluster's clock.
	Now     time.Time
	Objects Objects
	// Newer orders the source's releases, by their keys or their versions.
	Newer func(a, than string) bool
	// UndoesFailures is the cluster's rollbackOnFailure.
	UndoesFailures bool

	Rollbacks Rollbacks
	Siblings  Siblings

	// LedgerErr means that a failure or a recall may be unknown.
	LedgerErr error
	// After names the clusters that must vouch. Earlier has their reports, and those of the clusters before them.
	After   []string
	Earlier []Report
	// Canary says that an advance waits for one.
	Canary bool
	// Opens is when the window next opens, or zero if it is open.
	Opens     time.Time
	SkipGates bool
}

// Sweep is the input of an ordinary run, for a command that goes on by the ordinary rules.
func (in Input) Sweep() Input {
	in.Command = Command{}
	return in
}

// Action is what a decision asks of the driver.
type Action int

// The actions.
const (
	Stay Action = iota
	// Write gives the group To, and Marks with it.
	Write
	// Propose leaves that write to a person.
	Propose
	// GiveUp is for a write that something keeps undoing.
	GiveUp
	// Mark writes Marks alone. Note puts a retry in the ledger, where the object may not be marked.
	Mark
	Note
	// Refuse is for a command that cannot be carried out.
	Refuse
)

// Why explains an action.
type Why int

// The explanations.
const (
	// These say why a change is proposed, or an adoption refused.
	Owned Why = iota + 1
	Editing
	ModeForbids
	NotAdopted
	WasReverted
	NotNamed
	InPreview

	// Done says that a command had been carried out already.
	Done

	// These say why a group does not go back.
	NotOwnChange
	NoWayBack
	TargetHeld
	TargetFailed
	LedgerUnread
	UndoOff
	RolledBackOnce
	UndoReverted
)

// Decision is what to do with one group.
type Decision struct {
	Action Action
	Why    Why
	To     Offer
	// Reason is that of a write.
	Reason finding.Reason
	Marks  Marks

	// Held lists the offers that were passed over. Nearest is the one of them that is closest to going ahead.
	Held    []Offer
	Nearest Offer
	// Skipped is the gate that a person let the write through.
	Skipped Stage
	// NoUndo says why a failed advance is not taken back, if the group has had one.
	NoUndo Why

	// Finding and Done word a command's result, before and after its write. A platform may add to them.
	Finding finding.Finding
	Done    string
}

// Decide says what becomes of a group in this run.
func Decide(in Input, g Group) Decision {
	in = in.withControls()
	switch in.Command.Verb {
	case Adopt:
		return in.adopt(g)
	case Retry:
		return in.retry(g)
	case Rollback:
		if in.offFrom(g) {
			return Decision{Why: Done}
		}
		return in.rollback(g)
	case Unmark:
		return in.unmark(g)
	}
	undo := in.undo(g)
	if undo.Action == Write {
		return undo
	}
	d := in.move(g)
	d.NoUndo = undo.Why
	return d
}

// move takes the best offer that nothing holds. Waiting for the newest of all would
// starve a cluster whose soak, or whose wait for others, outlasts the time between releases.
func (in Input) move(g Group) (d Decision) {
	if g.Need == Keep || g.Need == AskPerson {
		return d
	}
	var lastResort Offer
	for offer := range each(g.Offers) {
		same := offer.Value != "" && offer.Value == g.Current.Value && !offer.Hold.Holds()
		if same && g.Need == Restate {
			return in.write(g, offer, d)
		}
		if hold := in.unfit(g, offer); hold.Holds() {
			if g.Need == Repair && !offer.Hold.Holds() && lastResort.Value == "" {
				lastResort = offer
			}
			d.passOver(offer, hold)
			continue
		}
		if same {
			d.To = offer
			return d
		}
		switch hold := in.Reassure(g, in.gate(g, offer)); {
		case !hold.Holds():
		case g.Need == Restate:
			offer = g.Current
		case g.Need == Leave && in.Controls.Err != nil: // it still launches, and the offer may be denied too
			d.passOver(offer, hold)
			return d
		case g.Need != Advance: // no gate holds a repair, but it prefers what is known to work
			if proven, found := in.Safest(g, offer.Key); found && !offer.Joined() {
				offer = proven
			}
		case in.SkipGates && hold.Stage != Unread:
			d.Skipped = hold.Stage
		case slices.Contains([]Stage{Frozen, Queued, After, Baking}, hold.Stage): // the gates that an older release may have passed
			d.passOver(offer, hold)
			continue
		default:
			d.passOver(offer, hold)
			return d
		}
		return in.write(g, offer, d)
	}
	if lastResort.Value != "" { // nothing else launches, and the cause may yet be removed
		return in.write(g, lastResort, d)
	}
	return d
}

// byNearness orders the holds, from the one that is furthest from going ahead.
var byNearness = []Stage{"", Denied, Behind, Copying, Incomplete, RolledBack, Soaking, Failed, Unread, Frozen, Queued, After, Baking, Alarmed, Canary, Window, Unfit}

func (d *Decision) passOver(offer Offer, hold Hold) {
	offer.Hold = hold
	d.Held = append(d.Held, offer)
	// Of two that soak or bake, the older is done first.
	if rank, best := slices.Index(byNearness, hold.Stage), slices.Index(byNearness, d.Nearest.Hold.Stage); rank > best || rank == best && (hold.Stage == Soaking || hold.Stage == Baking && !hold.Until.IsZero()) {
		d.Nearest = offer
	}
}

// maxReverts is how often a write that replaces no node may be reverted before amiferry stops.
const maxReverts = 3

func (in Input) write(g Group, to Offer, d Decision) Decision {
	d.To, d.Reason = to, g.Reason
	if d.Skipped != "" {
		d.Reason = finding.GatesSkipped
	}
	switch d.Why = in.Proposes(g.Object); {
	case d.Why != 0:
		d.Action = Propose
	case to.Reverts >= maxReverts:
		d.Action = GiveUp
	default:
		d.Action, d.Marks = Write, in.written(g, to, d.Reason)
		if !g.Need.broken() {
			d.Marks.Advanced = to.Value
		}
	}
	return d
}

// written is a group's marks once amiferry has given it an offer.
func (in Input) written(g Group, to Offer, reason finding.Reason) Marks {
	m := in.Rollbacks.beforeWrite(g.Marks)
	m.Applied, m.Source, m.Previous, m.Changed = to.Value, to.Source, g.Stored, NewStamp(in.Now, reason)
	m.Advanced, m.Pinned, m.NewlyOptedOut, m.Resumed = "", "", "", without(m.Resumed, to.Key)
	return m
}
