package finding

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Group is a finding, and the objects of those that say the same but for names.
type Group struct {
	Finding
	Others []string
}

// Singly makes a group of each finding.
func Singly(findings []Finding) (groups []Group) {
	for _, f := range findings {
		groups = append(groups, Group{Finding: f})
	}
	return groups
}

// Grouped folds findings that share a cause into the first of them. Two are as
// quickly read as a group, and stay apart.
func Grouped(findings []Finding) (groups []Group) {
	type tally struct {
		count int
		// group counts from 1, and is 0 until the cause has one.
		group int
	}
	byCause, tallies := map[Finding]*tally{}, make([]*tally, len(findings))
	for i, f := range findings {
		cause := f.cause()
		if byCause[cause] == nil {
			byCause[cause] = &tally{}
		}
		tallies[i] = byCause[cause]
		tallies[i].count++
	}
	for i, f := range findings {
		if t := tallies[i]; t.group > 0 && t.count > 2 {
			groups[t.group-1].Others = append(groups[t.group-1].Others, f.Object)
		} else {
			groups = append(groups, Group{Finding: f})
			t.group = len(groups)
		}
	}
	return groups
}

// cause is f without the names in its fields. The rest of its text must
// be the same too, since a server's own words may be all that differs.
func (f Finding) cause() Finding {
	for _, name := range [...]string{f.Related.Machine, f.Related.Instance, f.Related.Template, path.Base(f.Object), path.Base(f.Owner)} {
		f.Message, f.Next = without(f.Message, name), without(f.Next, name)
	}
	f.Object, f.Owner, f.Related, f.Key = f.Kind(), "", Related{}, ""
	return f
}

// without blanks a name wherever it is not part of a longer one.
func without(text, name string) string {
	if name == "" || name == "." || !strings.Contains(text, name) {
		return text
	}
	inName := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' }
	pieces := strings.Split(text, name)
	for i, piece := range pieces[1:] {
		if inName(utf8.DecodeLastRuneInString(pieces[i])) || inName(utf8.DecodeRuneInString(piece)) {
			pieces[i+1] = name + piece
		} else {
			pieces[i+1] = "*" + piece
		}
	}
	return strings.Join(pieces, "")
}

// Likewise names the other objects, as many as fit in a short paragraph.
func (g Group) Likewise() string {
	const room = 600
	var names []string
	size := 0
	for _, object := range g.Others {
		name := Plain(strings.TrimPrefix(object, g.Kind()+"/"))
		if size += len(name) + len(", "); size > room {
			names = append(names, fmt.Sprintf("and %d others", len(g.Others)-len(names)))
			break
		}
		names = append(names, name)
	}
	return fmt.Sprintf("The same for %d more: %s.", len(g.Others), strings.Join(names, ", "))
}

// Summary counts findings by state, the most urgent first.
func Summary(findings []Finding) string {
	count := map[State]int{}
	var states []State
	for _, f := range findings {
		if count[f.State]++; count[f.State] == 1 {
			states = append(states, f.State)
		}
	}
	slices.SortFunc(states, func(a, b State) int { return cmp.Compare(b.Urgency(), a.Urgency()) })
	parts := make([]string, len(states))
	for i, state := range states {
		parts[i] = fmt.Sprintf("%d %s", count[state], state)
	}
	return "Summary: " + strings.Join(parts, ", ") + "."
}
