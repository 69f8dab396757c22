package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// Amiferry is a command line to suggest. The fleet and the CLI add the flags that name the cluster.
func Amiferry(words ...string) string {
	return finding.Command(append([]string{"amiferry"}, words...)...)
}

// maxNamed keeps a suggested command short enough to read, and to fit a message whole.
const maxNamed = 5

// AdoptCommands adopts objects, a few to a line.
func AdoptCommands(names []string) string {
	var lines []string
	for some := range slices.Chunk(names, maxNamed) {
		lines = append(lines, Amiferry(append([]string{"adopt"}, some...)...))
	}
	return strings.Join(lines, "\n")
}

// TryAgain is the advice for a failure that keeps objects off a release.
func TryAgain(names ...string) string {
	if len(names) > maxNamed {
		names = []string{"--all"}
	}
	return "Once the cause is removed, try again:\n" + Amiferry(slices.Concat([]string{"adopt"}, names, []string{"--retry"})...)
}

// TryAgain first says where to look, if all that is known is that an instance did not join.
func (f Failure) TryAgain(names ...string) string {
	if f.Reason != finding.NodeNotJoined {
		return TryAgain(names...)
	}
	return "To find the cause, read the instance's system log in the EC2 console, and look for pending CSRs. If the instance is gone, watch the next try.\n" + TryAgain(names...)
}

// ChooseEarlier is the advice where amiferry knows of no release to go back to. placeholder stands for one.
func ChooseEarlier(name, placeholder string) string {
	return "Name an earlier release that you trust:\n" + Amiferry("rollback", name, "--to", placeholder)
}

// GoBack is the advice for an object whose release must go, where a write replaces its nodes.
func GoBack(name, to string) string {
	return "To go back, which replaces its nodes again:\n" + Amiferry("rollback", name, "--to", to)
}

// NoWayOff says that an object's release must go, and that edit has none to put in its place.
func NoWayOff(name, on string) string {
	return name + " should not stay on " + on + ", and amiferry knows of no release to give it."
}

// OrEdit adds to the advice for an edit by hand the command that makes it.
func OrEdit(byHand string) string {
	return byHand + "\nOr have the files edited:\n" + Amiferry("edit", "DIR")
}

// SkipNote is a sentence to append if a person let the write through a gate, and otherwise "".
func (d Decision) SkipNote() string {
	if d.Skipped == "" {
		return ""
	}
	return fmt.Sprintf(" A person skipped the gate %q.", d.Skipped)
}

// WhyNoUndo is the sentence for a Decision.NoUndo, or "". noun is the group's kind.
func (g Group) WhyNoUndo(why Why, noun string) string {
	switch why {
	case TargetHeld:
		return "The " + noun + " cannot go back: " + strings.TrimSuffix(g.Return(g.Previous).Hold.Finding.Message, ".") + "."
	case TargetFailed:
		return "The " + noun + " cannot go back: " + g.Previous + " has failed too."
	case UndoReverted:
		return "Something undoes amiferry's rollback."
	case UndoOff:
		return "rollbackOnFailure is off."
	case RolledBackOnce:
		return "amiferry has rolled this release back once, and does not do so again."
	case LedgerUnread:
		return "It goes back once the ledger shows what is denied."
	}
	return ""
}
