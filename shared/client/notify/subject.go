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
	line := "amiferry: "
	if name := cmp.Or(first.Cluster, first.Mirror); name != "" {
		line += name + ": "
	}
	if first.Account != "" && first.Cluster == "" { // a cluster's name says where it is
		line += first.Account + ": "
	}
	if first.State == finding.Attention {
		line += "needs you: "
	}
	if first.Flapping {
		line += "flapping: "
	}
	alike, words := 0, happened(first)
	for _, f := range findings {
		if f.State == first.State && f.Kind() == first.Kind() && happened(f) == words {
			alike++
		}
	}
	noun := cmp.Or(nouns[first.Kind()], first.Kind())
	switch {
	case alike > 1:
		line += fmt.Sprintf("%d %s%s", alike, plural(noun), words)
	case strings.Contains(first.Object, "://"): // a blob
		line += path.Base(first.Object) + words
	default:
		line += strings.TrimSpace(noun+" "+first.Name()) + words
	}
	if len(findings) > alike {
		line += fmt.Sprintf(" (+%d more)", len(findings)-alike)
	}
	if stillOpen > 0 {
		line += fmt.Sprintf("; %d still open", stillOpen)
	}
	return Truncate(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, line), maxSubject)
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
		finding.Cleared: "all clear",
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
