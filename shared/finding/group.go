package finding

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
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
	causes, count, at := make([]Finding, len(findings)), map[Finding]int{}, map[Finding]int{}
	for i, f := range findings {
		causes[i] = f.cause()
		count[causes[i]]++
	}
	for i, f := range findings {
		if first, seen := at[causes[i]]; seen && count[causes[i]] > 2 {
			groups[first].Others = append(groups[first].Others, f.Object)
			continue
		}
		at[causes[i]], groups = len(groups), append(groups, Group{Finding: f})
	}
	return groups
}

var nameLike = regexp.MustCompile(`[\w-]+(\.[\w-]+)*`)

// cause is f without the names of its object, its owner, and their Machines and instances.
func (f Finding) cause() Finding {
	name, owner := path.Base(f.Object), path.Base(f.Owner)
	unnamed := func(word string) string {
		if word == name || word == owner || strings.HasPrefix(word, name+"-") || strings.HasPrefix(word, "i-") {
			return "*"
		}
		return word
	}
	f.Message, f.Next = nameLike.ReplaceAllStringFunc(f.Message, unnamed), nameLike.ReplaceAllStringFunc(f.Next, unnamed)
	f.Object, f.Owner, f.Key = f.Kind(), "", ""
	return f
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
