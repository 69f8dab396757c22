package rollout

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// Refused is the finding for a rollback that Decide refused. to spells its target as --to takes it,
// and choose is the platform's advice on finding another.
func (in Input) Refused(g Group, d Decision, to, choose string) finding.Finding {
	insist := Amiferry("rollback", g.Name, "--to", to)
	switch d.Why {
	case NotOwnChange:
		return g.NotRolledBack("its image is not one that amiferry gave it", choose)
	case TargetHeld:
		return g.NotRolledBack(d.To.Hold.Finding.Message, choose)
	case TargetFailed:
		return g.NotRolledBack(to+" gave no node here", choose+"\nTo go back to it all the same:\n"+insist)
	case LedgerUnread:
		why := fmt.Sprintf("whether %s has failed, or was recalled or denied, is not known: %v", to, cmp.Or(in.LedgerErr, in.Controls.Err))
		return g.NotRolledBack(why, "If you trust that release:\n"+insist)
	}
	return g.NotRolledBack("amiferry knows of no earlier release to give it", choose)
}

// NotRolledBack refuses an object's rollback.
func (o Object) NotRolledBack(why, next string) finding.Finding {
	return o.say(finding.Attention, finding.RollbackRefused, o.Name+" was not rolled back: "+strings.TrimSuffix(why, ".")+".", next)
}

// LeftToOwner refuses a rollback that would replace nodes, and that the object's owner would undo. edit says how to make it there.
func (o Object) LeftToOwner(edit string) finding.Finding {
	return o.NotRolledBack(o.whyOwnerWrites(), edit)
}

// NothingToRollBack is for an object that a rollback of many passes over.
func (o Object) NothingToRollBack() finding.Finding {
	return o.say(finding.OK, finding.Ignored, o.Name+" has nothing to roll back.", "")
}
