package editing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

const (
	// maxBody is under GitHub's limit of 65,536 characters for the body of a pull request.
	maxBody = 60_000
	// maxRows and maxText leave room for the sections that follow a long one.
	maxRows, maxText = 50, 1500
)

// Markdown is the body of a pull request. All that comes from a cluster or a
// file is in code spans, where GitHub makes no link, mention or markup of it.
func (r Report) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "## Boot images of %s\n\n", code(cmp.Or(r.Cluster, "the cluster")))
	left := r.inStates(finding.Attention, finding.Waiting, finding.Planned)
	if len(r.Changes) == 0 {
		b.WriteString("No image changes.\n")
	} else {
		fmt.Fprintf(&b, "This changes the image of %s. %s\n", finding.Count(len(r.Changes), "object"), cost(r.Changes))
	}
	if len(left) > 0 {
		b.WriteString("\n**It is not complete:** see \"Left to do\" below.\n")
	}
	for _, changes := range byMove(r.Changes) {
		writeMove(&b, changes)
	}
	writeFindings(&b, "Left to do", left)
	writeFindings(&b, "Warnings", r.inStates(finding.Warning))
	body := b.String()
	if len(body) > maxBody {
		body = body[:strings.LastIndex(body[:maxBody], "\n")] + "\n\nThe rest is too long for a pull request. `amiferry edit --dry-run` lists it.\n"
	}
	return body
}

// inStates leaves out the edits, which have their own sections.
func (r Report) inStates(states ...finding.State) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool {
		return f.Reason == finding.ManifestEdited || !slices.Contains(states, f.State)
	})
}

// byMove groups the changes that go from one image to one other.
func byMove(changes []Change) (groups [][]Change) {
	index := map[[2]string]int{}
	for _, c := range changes {
		move := [2]string{c.From, c.To}
		if _, ok := index[move]; !ok {
			index[move], groups = len(groups), append(groups, nil)
		}
		groups[index[move]] = append(groups[index[move]], c)
	}
	return groups
}

func writeMove(b *strings.Builder, changes []Change) {
	first, built, ran := changes[0], "not known", "none is known"
	if !first.Built.IsZero() {
		built = first.Built.UTC().Format(time.DateOnly)
	}
	// Classes on one release may run different variants, so a cluster counts only if it counts for all.
	ranIn := slices.Clone(first.RanIn)
	for _, c := range changes {
		ranIn = slices.DeleteFunc(ranIn, func(name string) bool { return !slices.Contains(c.RanIn, name) })
	}
	if len(ranIn) > 0 {
		ran = code(strings.Join(ranIn, ", "))
	}
	if from, to := code(cmp.Or(first.FromRelease, first.From)), code(cmp.Or(first.ToRelease, first.To)); from == to {
		fmt.Fprintf(b, "\n### Another image of the same release, %s\n\n", to)
	} else {
		fmt.Fprintf(b, "\n### From %s to %s\n\n", from, to)
	}
	fmt.Fprintf(b, "- Old image: %s\n- New image: %s\n- Built: %s\n- Clusters where it has given a Ready node: %s\n- Nodes that will be replaced: %d\n- Objects:\n",
		code(first.From), code(first.To), built, ran, replaced(changes))
	writeRows(b, "  ", changes, func(c Change) string {
		row := code(c.Object) + " at " + code(join(c.Places))
		if c.Cost != "" {
			row += ": " + code(c.Cost)
		}
		return row
	})
}

func writeFindings(b *strings.Builder, heading string, findings []finding.Finding) {
	if len(findings) == 0 {
		return
	}
	fmt.Fprintf(b, "\n### %s\n\n", heading)
	writeRows(b, "", findings, func(f finding.Finding) string {
		row := fmt.Sprintf("%s, %s: %s", code(f.Object), f.Reason, code(f.Message))
		for line := range strings.Lines(f.Next) {
			row += "\n  - " + code(line)
		}
		return row
	})
}

func writeRows[T any](b *strings.Builder, indent string, rows []T, text func(T) string) {
	for _, row := range rows[:min(len(rows), maxRows)] {
		b.WriteString(indent + "- " + text(row) + "\n")
	}
	if len(rows) > maxRows {
		fmt.Fprintf(b, "%s- and %d more\n", indent, len(rows)-maxRows)
	}
}

func replaced(changes []Change) (nodes int) {
	for _, c := range changes {
		nodes += c.Replaces
	}
	return nodes
}

func cost(changes []Change) string {
	if nodes := replaced(changes); nodes > 0 {
		return "Once it is synced, **" + finding.Count(nodes, "node") + " will be replaced.**"
	}
	return "No node will be replaced."
}

// code makes a span of one line, between more backticks than any run of them in the text.
func code(text string) string {
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	text = cmp.Or(strings.TrimSpace(finding.Plain(text)), " ")
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}
