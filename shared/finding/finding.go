// Package finding holds the one shape that every result takes, and the reasons
// that people filter and alert on. Printing and sending are left to others.
package finding

import (
	"embed"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
)

// State says what, if anything, is left to do.
type State string

// The states.
const (
	OK        State = "ok"
	Planned   State = "planned"
	Waiting   State = "waiting"
	Changed   State = "changed"
	Warning   State = "warning"
	Attention State = "attention"
)

// Urgency ranks a state; higher is more urgent.
func (s State) Urgency() int {
	return slices.Index([]State{OK, Waiting, Planned, Warning, Changed, Attention}, s)
}

// Reason is a stable CamelCase word. A platform reuses the reasons of the
// category "rollout" before it adds one.
//
// Declare a reason in a reasons_*.go file, in a const block under a comment such
// as "Category: rollout". Its own comment is what amiferry explain and the
// reference say: the cause, then a line that starts with "Cure:".
type Reason string

// Declarations holds the files that declare the reasons, for package explain.
//
//go:embed reasons_*.go
var Declarations embed.FS

// Finding is one result about one object.
type Finding struct {
	// Account is set for a member account.
	Account string `json:"account,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Mirror  string `json:"mirror,omitempty"`
	Object  string `json:"object"`
	Reason  Reason `json:"reason"`
	State   State  `json:"state"`
	Message string `json:"message"`
	// Next is the command or edit that comes next. It may have several lines.
	// A command has a line to itself, so that it can be copied and given the run's flags.
	Next string `json:"next,omitempty"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Owner is the object that replaces this one under ever new names, as a set does its Machines.
	Owner   string  `json:"owner,omitempty"`
	Related Related `json:"related,omitzero"`
	// Key is the same for an alert, its reminders and its all-clear.
	Key string `json:"key,omitempty"`
	// Flapping marks, in a notification, an alert that came back soon after its all-clear.
	Flapping bool `json:"flapping,omitempty"`
	// Silenced says that a silence keeps the finding out of notifications.
	Silenced bool `json:"silenced,omitempty"`
}

// Related names the parts of an object that its finding speaks of.
type Related struct {
	Machine  string `json:"machine,omitempty"`
	Instance string `json:"instance,omitempty"`
	Template string `json:"template,omitempty"`
}

// Schema is the version of Document.
const Schema = 1

// Document is the JSON form of a run's findings.
type Document struct {
	Schema   int       `json:"schema"`
	Findings []Finding `json:"findings"`
}

// NewDocument wraps findings. The list is never null.
func NewDocument(findings []Finding) Document {
	return Document{Schema: Schema, Findings: append([]Finding{}, findings...)}
}

// Any reports whether some finding is in one of the states.
func Any(findings []Finding, states ...State) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(states, f.State) })
}

// Filter picks some findings, and leaves the list as it is. A large repair has
// thousands, so where it picks them all, it returns the list itself and no copy.
func Filter(findings []Finding, keep func(Finding) bool) (kept []Finding) {
	if !slices.ContainsFunc(findings, func(f Finding) bool { return !keep(f) }) {
		return slices.Clip(findings)
	}
	for _, f := range findings {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// Changes picks those that are in the state "changed".
func Changes(findings []Finding) []Finding {
	return Filter(findings, func(f Finding) bool { return f.State == Changed })
}

// Merge appends later findings to earlier ones, leaving out an "ok" about an
// object that the earlier ones have more to say about.
func Merge(earlier, later []Finding) []Finding {
	type place struct{ account, cluster, mirror, object string }
	key := func(f Finding) place { return place{f.Account, f.Cluster, f.Mirror, f.Object} }
	told := map[place]bool{}
	for _, f := range earlier {
		told[key(f)] = true
	}
	earlier = slices.Grow(earlier, len(later))
	for _, f := range later {
		if f.State != OK || !told[key(f)] {
			earlier = append(earlier, f)
		}
	}
	return earlier
}

// Heading names the cluster or mirror that f is about, and its member account. It may be "".
func (f Finding) Heading() string {
	var parts []string
	if f.Cluster != "" {
		parts = append(parts, "cluster "+f.Cluster)
	} else if f.Mirror != "" {
		parts = append(parts, "mirror "+f.Mirror)
	}
	if f.Account != "" {
		parts = append(parts, "account "+f.Account)
	}
	return strings.Join(parts, " in ")
}

// InAccount labels findings with their member account, in place.
func InAccount(id string, findings []Finding) []Finding {
	for i := range findings {
		findings[i].Account = id
	}
	return findings
}

// InCluster labels findings with their cluster, in place.
func InCluster(name string, findings []Finding) []Finding {
	for i := range findings {
		findings[i].Cluster = name
	}
	return findings
}

// InMirror labels findings with their mirror, in place.
func InMirror(name string, findings []Finding) []Finding {
	for i := range findings {
		findings[i].Mirror = name
	}
	return findings
}

// Lines points at the fields that hold one line of outside text.
func (f *Finding) Lines() [11]*string {
	return [...]*string{&f.Cluster, &f.Mirror, &f.Object, &f.Owner, &f.Key, &f.Message, &f.From, &f.To, &f.Related.Machine, &f.Related.Instance, &f.Related.Template}
}

// Plain returns f with nothing in it that a terminal or mail reader would
// obey. Names and messages come from clusters, images and events.
func (f Finding) Plain() Finding {
	for _, field := range f.Lines() {
		*field = Plain(*field)
	}
	lines := strings.Split(f.Next, "\n")
	for i, line := range lines {
		lines[i] = Plain(line)
	}
	f.Next = strings.Join(lines, "\n")
	return f
}

// Plain turns line breaks, control and direction characters into spaces.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, s)
}

// Command joins words into one shell line that is safe to paste.
func Command(words ...string) string {
	return Plain(shellescape.QuoteCommand(words))
}
