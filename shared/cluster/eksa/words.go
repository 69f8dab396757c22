package eksa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// untried marks a recovery step that is known only from reading EKS Anywhere's source.
const untried = " (not tried on real hardware)"

func note(state finding.State, reason finding.Reason, about id, next, format string, args ...any) finding.Finding {
	return finding.Finding{Object: about.String(), Reason: reason, State: state, Message: fmt.Sprintf(format, args...), Next: next}
}

func attention(reason finding.Reason, about id, next, format string, args ...any) finding.Finding {
	return note(finding.Attention, reason, about, next, format, args...)
}

func warning(reason finding.Reason, about id, next, format string, args ...any) finding.Finding {
	return note(finding.Warning, reason, about, next, format, args...)
}

// Kubectl is the flags that point a printed kubectl command at the right cluster.
type Kubectl []string

func (k Kubectl) command(words ...string) string {
	return finding.Command(slices.Concat([]string{"kubectl"}, k, words)...)
}

// on spells out the API group, because "cluster" alone may be Cluster API's.
func (k Kubectl) on(verb string, target id, words ...string) string {
	r := resourceOf(target.kind)
	return k.command(append([]string{verb, r.Plural + "." + r.Group, target.name, "-n", target.namespace}, words...)...)
}

// listed joins items as a sentence does.
func listed(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func lines(items ...string) string { return strings.Join(items, "\n") }

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// faultIf is the message if the condition holds, and otherwise "".
func faultIf(wrong bool, format string, args ...any) string {
	if !wrong {
		return ""
	}
	return fmt.Sprintf(format, args...)
}
