package eksa

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
)

// What set-image records on the object that it patches.
const (
	previousAnnotation    = "amiferry/previous"
	appliedAnnotation     = "amiferry/applied"
	generationsAnnotation = "amiferry/generations"
)

// generations are the counters from just before a patch. With them any later
// run can tell whether the controller has acted, even if a group has finished
// rolling and looks settled again.
type generations struct {
	Clusters map[string]int64 `json:"clusters"`
	Machines map[string]int64 `json:"machines"`
}

func (c Change) generations() generations {
	all := generations{Clusters: map[string]int64{}, Machines: map[string]int64{}}
	for _, edit := range c.clusters {
		all.Clusters[edit.before.Meta.Name] = edit.before.Status.ChildrenReconciled
		for _, g := range edit.before.groups {
			if m, ok := c.state.machinesOf(g); ok {
				all.Machines[m.Meta.Name] = m.Meta.Generation
			}
		}
	}
	return all
}

// recorded reads what set-image left, unless someone has set another URL since.
func (g group) recorded() (before generations, ok bool) {
	marks := g.holder.Meta.Annotations
	if g.url == "" || marks[appliedAnnotation] != g.url {
		return before, false
	}
	return before, json.Unmarshal([]byte(marks[generationsAnnotation]), &before) == nil
}

// rolled reports whether machines that take their URL from holder have begun to
// be replaced, in any cluster. It errs towards yes.
func (s State) rolled(holder id) bool {
	return slices.ContainsFunc(s.groups(), func(g group) bool {
		m, ok := s.machinesOf(g)
		before, _ := g.recorded()
		was, known := before.Machines[m.Meta.Name]
		return ok && g.holder.id() == holder && (m.rolling() || known && was != m.Meta.Generation)
	})
}

const doNotRevert = "Do not put the old URL back: machines have begun to roll, and that would start a second roll on top of the first."

// revertAdvice says whether and how to undo a URL change that the controller refuses.
func (s State) revertAdvice(l layout) []string {
	var advice []string
	for _, g := range l.groups {
		before, ours := g.recorded()
		pending := ours && before.Clusters[l.Meta.Name] == l.Status.ChildrenReconciled
		m, _ := s.machinesOf(g)
		switch {
		case m.rolling() || pending && s.rolled(g.holder.id()):
			return []string{doNotRevert}
		case pending:
			advice = appendNew(advice, "Or, as no machine has rolled, put the old URL back"+untried+":", s.revertCommand(g.holder.object))
		}
	}
	return advice
}

// revertCommand uses kubectl, as set-image refuses to touch a failing cluster.
func (s State) revertCommand(holder object) string {
	previous := holder.Meta.Annotations[previousAnnotation]
	patch := s.Kubectl.on("patch", holder.id(), "--type", "merge", "-p")
	if web.Redact(previous) != previous {
		// The shell fetches a URL with a secret in it, so that it is never shown.
		get := s.Kubectl.on("get", holder.id(), "-o", "jsonpath={.metadata.annotations."+previousAnnotation+"}")
		return patch + ` "{\"spec\":{\"osImageURL\":\"$(` + get + `)\"}}"`
	}
	quoted, _ := json.Marshal(previous) // a string always encodes
	return patch + " " + finding.Command(fmt.Sprintf(`{"spec":{"osImageURL":%s}}`, quoted))
}

// Progress says how far the controller is with a change, for each cluster that
// has the URL. It is over when no finding is waiting, or one needs attention.
func (c Change) Progress(s State) []finding.Finding {
	var found []finding.Finding
	for _, l := range s.layouts() {
		if g, ok := first(l.groups, func(g group) bool { return g.holder.id() == c.holder.id() }); ok {
			found = appendNew(found, s.progress(l, g, c.to)...)
		}
	}
	if len(found) == 0 {
		return []finding.Finding{attention(finding.WriteConflict, c.holder.id(), "Find out who changed the cluster before you try again.", "no cluster takes its URL from this object any more")}
	}
	return found
}

func (s State) progress(l layout, g group, want string) []finding.Finding {
	if g.url != want {
		return []finding.Finding{attention(finding.WriteConflict, g.holder.id(), "Find out who changed it before you try again.", "someone has since set osImageURL to %s", web.Redact(g.url))}
	}
	if l.failure() != "" {
		return []finding.Finding{s.wedged(l)}
	}
	if holds := s.holds(l); len(holds) > 0 {
		return holds
	}
	why := s.unsettled(l)
	if before, ok := g.recorded(); ok && len(why) == 0 {
		if was, known := before.Clusters[l.Meta.Name]; known && was == l.Status.ChildrenReconciled {
			why = []string{"the controller has not applied the new URL yet"}
		}
	}
	if len(why) == 0 {
		return []finding.Finding{note(finding.OK, finding.ReimageDone, l.id(), "", "reconciled with %s", web.Redact(want))}
	}
	next, stage := "Run the same command again to go on watching.", ""
	if s.rolled(g.holder.id()) {
		next, stage = lines(next, doNotRevert), "machines are rolling, so do not put the old URL back"
	}
	return []finding.Finding{note(finding.Waiting, finding.ReimageRunning, l.id(), next, "%s: %s", cmp.Or(stage, "no machine has rolled yet"), strings.Join(why, "; "))}
}
