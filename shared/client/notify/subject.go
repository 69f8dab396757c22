package notify

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// subject says in words what the first finding is about, and counts those like it.
func subject(findings []finding.Finding, stillOpen int) string {
	if len(findings) == 0 {
		return "amiferry"
	}
	first := findings[0]
	h := headline{place: cmp.Or(first.Cluster, first.Mirror), noun: cmp.Or(nouns[first.Kind()], first.Kind()), name: first.Name(), verdict: happened(first)}
	if first.Account != "" && first.Cluster == "" { // a cluster's name says where it is
		h.flags += first.Account + ": "
	}
	if first.State == finding.Attention {
		h.flags += "needs you: "
	}
	if first.Flapping {
		h.flags += "flapping: "
	}
	alike, limit := 0, maxSubject
	for _, f := range findings {
		if f.State == first.State && f.Kind() == first.Kind() && happened(f) == h.verdict {
			alike++
		}
	}
	switch {
	case alike > 1:
		h.flags, h.noun, h.name = fmt.Sprintf("%s%d %s", h.flags, alike, plural(h.noun)), "", ""
		limit -= len(" [10/10]") // so many may come in parts
	case strings.Contains(first.Object, "://"): // a blob
		h.noun, h.name = "", path.Base(first.Object)
	}
	if len(findings) > alike {
		h.counts += fmt.Sprintf(" (+%d more)", len(findings)-alike)
	}
	if stillOpen > 0 {
		h.counts += fmt.Sprintf("; %d still open", stillOpen)
	}
	return h.within(limit)
}

// headline is a subject in its parts.
type headline struct{ place, flags, noun, name, verdict, counts string }

func (h headline) String() string {
	line := "amiferry: "
	if h.place != "" {
		line += h.place + ": "
	}
	return ascii(line + h.flags + strings.TrimSpace(h.noun+" "+h.name) + h.verdict + h.counts)
}

// within shortens the names, which the text has whole, so that the verdict survives. A name keeps its end:
// an installer's all start with their cluster's, and end in a role and a zone.
func (h headline) within(limit int) string {
	const dots, readable, least = "...", 20, 12
	h.place, h.name = ascii(h.place), ascii(h.name)
	excess := func() int { return len(h.String()) - limit }
	shorten := func(s *string, shortest, head int) {
		if size := max(shortest, len(*s)-excess()); size < len(*s) {
			*s = (*s)[:head] + dots + (*s)[len(*s)-(size-head-len(dots)):]
		}
	}
	if shorten(&h.name, readable, 0); excess() > 0 && h.name != "" {
		h.noun = ""
	}
	shorten(&h.place, readable, readable/3)
	shorten(&h.name, least, 0)
	shorten(&h.place, least, least/3)
	return Truncate(h.String(), maxSubject)
}

func ascii(s string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, s)
}

var nouns = map[string]string{
	"machineset": "MachineSet", "machine": "Machine", "controlplanemachineset": "ControlPlaneMachineSet", "ec2nodeclass": "EC2NodeClass", "nodepool": "NodePool",
}

func plural(noun string) string {
	switch {
	case noun == "copy":
		return "copies"
	case strings.HasSuffix(noun, "s"):
		return noun + "es"
	}
	return noun + "s"
}

// Phrases suit one object or several.
var (
	done = map[finding.Reason]string{
		finding.ImageMissing: "repaired", finding.ImageIDRequired: "repaired", finding.FailedMachineDeleted: "deleted", finding.TemplateDeleted: "deleted",
		finding.CopyReady: "ready", finding.Pruned: "pruned", finding.Published: "published", finding.RolledBack: "rolled back",
		finding.OptedOut: "taken out of the MCO's updates", finding.Adopted: "adopted", finding.Released: "released",
		finding.Staged: "staged", finding.ControlGiven: "is in force", finding.ControlUndone: "was undone", finding.ControlExpired: "has expired",
	}
	standing = map[finding.Reason]string{
		finding.ImageMissing: "cannot launch nodes", finding.ImageIDRequired: "cannot launch nodes", finding.OverrideBroken: "cannot launch nodes",
		finding.ClusterUnreachable: "unreachable", finding.FailedMachineKept: "failed, and not deleted", finding.CopyFailed: "failed",
		finding.SourceDeprecated: "deprecated upstream", finding.SourceGone: "gone upstream", finding.TestMessage: "sent this test message",
		finding.ImageFailed: "gave no node", finding.FailedEarlier: "held back from a release that failed elsewhere",
		finding.GateStuck: "held back until you act", finding.Cleared: "all clear",
	}
	camelWord = regexp.MustCompile(`([A-Z]+)([A-Z][a-z])|([a-z])([A-Z])`)
)

// happened is what follows the object. A reason with no phrase is spelled out.
func happened(f finding.Finding) string {
	phrase := standing[f.Reason]
	if f.State == finding.Changed {
		if phrase = done[f.Reason]; phrase == "" && f.From != "" && f.To != "" {
			phrase = "moved to another image"
		}
	}
	if phrase != "" {
		return " " + phrase
	}
	words := strings.Fields(camelWord.ReplaceAllString(string(f.Reason), "$1$3 $2$4"))
	for i, word := range words {
		if word != strings.ToUpper(word) {
			words[i] = strings.ToLower(word)
		}
	}
	return ": " + strings.Join(words, " ")
}
