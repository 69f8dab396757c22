package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/amiferry/amiferry/shared/finding"
)

// format is the value of --output.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }

func (f *format) Type() string { return "format" }

func (f *format) Set(s string) error {
	*f = format(strings.ToLower(s))
	if *f != formatText && *f != formatJSON {
		return errors.New("use text or json")
	}
	return nil
}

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
	v := finding.Invocation{Config: a.configPath, Cluster: a.clusterName, Kubeconfig: a.kubeconfig, Context: a.kubeContext}
	if a.clusterName != "" && cluster != "" && cluster != a.clusterName { // the kubeconfig is not that cluster's
		return finding.Invocation{Config: a.configPath, Cluster: cluster}
	}
	return v
}

// complete gives findings their keys, and the commands in them this run's flags, in place.
func (a *app) complete(findings []finding.Finding) []finding.Finding {
	for i, f := range findings {
		f.Next = a.invocation(f.Cluster).Complete(f.Next)
		findings[i] = f.Keyed()
	}
	return findings
}

func outcome(findings []finding.Finding) error {
	if finding.Any(findings, finding.Planned, finding.Waiting, finding.Attention) {
		return errRemains
	}
	return nil
}

func (a *app) printJSON(value any) error {
	enc := json.NewEncoder(a.stdout)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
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
		rows[i] = []string{string(g.State), g.Object, string(g.Reason), change(g.Finding)}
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

// printTable prints aligned rows under a header.
func (a *app) printTable(header []string, rows [][]string) {
	for i, line := range align(append([][]string{header}, rows...)) {
		if i == 0 {
			line = a.paint(bold, line)
		}
		fmt.Fprintln(a.stdout, line)
	}
}

// align pads cells into columns. text/tabwriter would do it, but could not let
// other lines stand between the rows.
func align(rows [][]string) []string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var b strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&b, "%-*s  ", widths[i], finding.Plain(cell))
		}
		lines[r] = strings.TrimRight(b.String(), " ")
	}
	return lines
}

const bold = "1"

var stateColours = map[finding.State]string{
	finding.OK: "32", finding.Changed: "1;32", finding.Planned: "36",
	finding.Waiting: "36", finding.Warning: "33", finding.Attention: "1;31",
}

func (a *app) paint(colour, text string) string {
	if !isTerminal(a.stdout) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// width is the terminal's. It is 0 for a pipe, where a line should stay whole for grep.
func (a *app) width() int {
	f, ok := a.stdout.(*os.File)
	if !ok {
		return 0
	}
	columns, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return columns
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}
