package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/amiferry/amiferry/shared/finding"
)

// report prints findings and gives the command's result: errRemains if one is
// planned, waiting or needs a person.
func (a *app) report(findings []finding.Finding) error {
	if err := a.printFindings(findings); err != nil {
		return err
	}
	return outcome(findings)
}

// invocation is this run's flags, for the commands that it suggests about a cluster.
func (a *app) invocation(cluster string) finding.Invocation {
	v := finding.Invocation{Config: a.configPath, Cluster: a.clusterName, Kubeconfig: a.kubeconfig, Context: a.kubeContext, NoStack: a.noStack}
	if a.clusterName != "" && cluster != "" && cluster != a.clusterName { // the kubeconfig is not that cluster's
		return finding.Invocation{Config: a.configPath, Cluster: cluster, NoStack: a.noStack}
	}
	return v
}

// complete makes findings plain, and gives them their keys and their commands this run's flags, in place.
// Every finding that a command reports passes through it, so --fail-on sees them here.
func (a *app) complete(findings []finding.Finding) []finding.Finding {
	a.failOn.note(findings)
	for i, f := range findings {
		f.Next = a.invocation(f.Cluster).Complete(f.Next)
		findings[i] = f.Keyed().Plain()
	}
	return findings
}

func outcome(findings []finding.Finding) error {
	if finding.Any(findings, finding.Planned, finding.Waiting, finding.Attention) {
		return errFindingsRemain
	}
	return nil
}

// printJSON prints a value without the control characters in its strings, which come from clusters and images.
func (a *app) printJSON(value any) error { return a.encode(value, finding.PlainJSON) }

// printExactJSON is for a person's own text, such as their config or a diff of their files.
func (a *app) printExactJSON(value any) error { return a.encode(value, finding.EscapedJSON) }

func (a *app) encode(value any, clean func([]byte) []byte) error {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return err
	}
	_, err := a.stdout.Write(clean(text.Bytes()))
	return err
}

// printFindings prints a row for each cause. One that is not ok also gets its
// message and next step, on lines of their own so that commands can be copied.
func (a *app) printFindings(findings []finding.Finding) error {
	a.complete(findings)
	if a.output == formatJSON {
		return a.printJSON(finding.NewDocument(findings))
	}
	groups, width := finding.Grouped(findings), a.width()
	if a.verbose {
		groups = finding.Singly(findings)
	}
	rows := make([][]string, len(groups))
	for i, g := range groups {
		reason := string(g.Reason)
		if g.Silenced {
			reason += " (silenced)"
		}
		rows[i] = []string{string(g.State), g.Object, reason, change(g.Finding)}
	}
	var b strings.Builder
	heading := ""
	for i, line := range align(rows) {
		f := groups[i].Plain()
		if h := f.Heading(); h != heading {
			heading = h
			if i > 0 {
				b.WriteString("\n")
			}
			if h != "" {
				b.WriteString(a.paint(bold, h) + "\n")
			}
		}
		// A row that is too wide gives up its last cell, which is the message or the change.
		cell := strings.TrimRight(change(f), " ")
		tooWide := width > 0 && utf8.RuneCountInString(line) > width
		if tooWide {
			line = strings.TrimRight(strings.TrimSuffix(line, cell), " ")
		}
		b.WriteString(a.paint(stateColours[f.State], string(f.State)) + line[len(f.State):] + "\n")
		if tooWide && cell != "" {
			b.WriteString(finding.Wrap("    ", cell, width))
		}
		if change(f) != f.Message {
			b.WriteString(finding.Wrap("    ", f.Message, width))
		}
		if f.Next != "" {
			b.WriteString(finding.WrapSteps("    next: ", f.Next, width))
		}
		if len(groups[i].Others) > 0 {
			b.WriteString(finding.Wrap("    ", groups[i].Likewise(), width))
		}
	}
	if len(findings) > 1 {
		summary := finding.Summary(findings)
		if len(groups) < len(findings) {
			summary += " --verbose lists each."
		}
		b.WriteString("\n" + finding.Wrap("", summary, width))
	}
	_, err := io.WriteString(a.stdout, b.String())
	return err
}

func change(f finding.Finding) string {
	switch {
	case f.From != "" && f.To != "":
		return f.From + " -> " + f.To
	case f.State == finding.OK:
		return f.Message
	}
	return cmp.Or(f.To, f.From)
}
