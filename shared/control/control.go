// Package control holds what people tell a running stack with no deploy: deny, freeze,
// expedite and silence. It is pure. The ledger stores them, and app/controls gives them.
package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Kind names a control.
type Kind string

// The controls.
const (
	Deny     Kind = "deny"
	Freeze   Kind = "freeze"
	Expedite Kind = "expedite"
	Silence  Kind = "silence"
)

// NamesRelease reports whether its target is one.
func (k Kind) NamesRelease() bool { return k == Deny || k == Expedite }

// MaxComment is the longest comment, in characters.
const MaxComment = 500

// Control is one deny, freeze, expedite or silence. It holds until it is undone or expires.
type Control struct {
	Kind Kind `json:"kind"`
	// Target is a release as LINE@VERSION, an incident's key, or "" for a freeze.
	Target string `json:"target"`
	// Cluster is "" for every cluster and mirror.
	Cluster string    `json:"cluster"`
	Comment string    `json:"comment"`
	Actor   string    `json:"actor"`
	At      time.Time `json:"at"`
	// Until is zero if it lasts until it is undone.
	Until time.Time `json:"until,omitzero"`
	// Images are the release's upstream images. They keep it covered if its mirror is renamed.
	Images []string `json:"images,omitempty"`
}

// Release lists all that the target goes by.
func (c Control) Release() release.List { return append(release.List{c.Target}, c.Images...) }

func (c Control) expired(now time.Time) bool { return !c.Until.IsZero() && !now.Before(c.Until) }

// String is the control as it was typed, such as "deny al2023@v20260714 in prod".
func (c Control) String() string {
	s := strings.TrimSpace(string(c.Kind) + " " + c.Target)
	if c.Cluster != "" {
		s += " in " + c.Cluster
	}
	return finding.Plain(s)
}

// Quote says who gave it and why, for a finding that it holds.
func (c Control) Quote() string {
	until := ""
	if !c.Until.IsZero() {
		until = ", until " + c.Until.UTC().Format(time.RFC3339)
	}
	return finding.Plain(fmt.Sprintf(`%s gave "%s"%s: "%s"`, cmp.Or(c.Actor, "Someone"), c, until, c.Comment))
}

// UndoCommand ends it.
func (c Control) UndoCommand() string {
	words := []string{"amiferry", string(c.Kind)}
	if c.Target != "" {
		words = append(words, c.Target)
	}
	if c.Cluster != "" {
		words = append(words, "--cluster", c.Cluster)
	}
	return finding.Command(append(words, "--undo")...)
}

// HowToEnd is the next step in a finding that it holds.
func (c Control) HowToEnd() string { return "To end the " + string(c.Kind) + ":\n" + c.UndoCommand() }

// Silences reports whether it is a silence of a finding's incident.
func (c Control) Silences(f finding.Finding) bool {
	if c.Kind != Silence || c.Cluster != "" && c.Cluster != f.Cluster {
		return false
	}
	start, open := strings.CutSuffix(c.Target, "*")
	matches := func(key string) bool { return key == c.Target || open && strings.HasPrefix(key, start) }
	key := f.Keyed().Key
	// A cluster or mirror has one name in all accounts.
	return matches(key) || f.Cluster+f.Mirror != "" && matches(strings.TrimPrefix(key, "account/"+f.Account+"/"))
}

// Set is the controls that are in force, oldest first.
type Set struct {
	List []Control
	// Err says that they could not be read, so that there may be others.
	Err error
}

func (s Set) where(keep func(Control) bool) Set {
	s.List = slices.DeleteFunc(slices.Clone(s.List), func(c Control) bool { return !keep(c) })
	return s
}

// In picks those that cover a cluster. Mirrors go by "".
func (s Set) In(cluster string) Set {
	return s.where(func(c Control) bool { return c.Cluster == "" || c.Cluster == cluster })
}

// Of picks those of some kinds.
func (s Set) Of(kinds ...Kind) Set {
	return s.where(func(c Control) bool { return slices.Contains(kinds, c.Kind) })
}

// Releases lists what the controls of a kind name.
func (s Set) Releases(kind Kind) (list release.List) {
	for _, c := range s.List {
		if c.Kind == kind {
			list = append(list, c.Release()...)
		}
	}
	return list
}

// Frozen finds the freeze that lasts longest.
func (s Set) Frozen() (longest Control, found bool) {
	for _, c := range s.List {
		if c.Kind == Freeze && (!found || !longest.Until.IsZero() && !c.expired(longest.Until)) {
			longest, found = c, true
		}
	}
	return longest, found
}

// Silences reports whether a finding's incident is to send nothing. A change is no incident.
func (s Set) Silences(f finding.Finding) bool {
	return f.Alerts() && slices.ContainsFunc(s.List, func(c Control) bool { return c.Silences(f) })
}

// Mark sets Silenced on the findings that are.
func (s Set) Mark(findings []finding.Finding) []finding.Finding {
	for i, f := range findings {
		findings[i].Silenced = s.Silences(f)
	}
	return findings
}

// Same reports whether a run that planned under one set may write under the other.
func (s Set) Same(other Set) bool {
	steering := func(s Set) []Control { return s.Of(Deny, Freeze, Expedite).List }
	return (s.Err == nil) == (other.Err == nil) && slices.EqualFunc(steering(s), steering(other), Control.same)
}

// same leaves out the times, so that a person who repeats a command replaces their own control and nobody else's.
func (c Control) same(other Control) bool {
	return c.Kind == other.Kind && c.Target == other.Target && c.Cluster == other.Cluster && c.Actor == other.Actor && c.Comment == other.Comment
}
