package main

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/finding"
)

// format is the value of --output.
type format string

// Every command has the first two.
const (
	formatText     format = "text"
	formatJSON     format = "json"
	formatCSV      format = "csv"
	formatHTML     format = "html"
	formatMarkdown format = "markdown"
)

func (f *format) String() string { return string(*f) }

func (f *format) Type() string { return "format" }

// formatChoice is the flag --output, which takes text, json and a command's extra formats.
type formatChoice struct {
	*format
	extra []format
}

// alsoPrints lets a command's --output take more formats than text and json.
func (a *app) alsoPrints(cmd *cobra.Command, extra ...format) {
	choice := formatChoice{&a.output, extra}
	cmd.Flags().VarP(choice, "output", "o", choice.list())
}

func (c formatChoice) list() string {
	names := []string{string(formatText), string(formatJSON)}
	for _, f := range c.extra {
		names = append(names, string(f))
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

func (c formatChoice) Set(s string) error {
	f := format(strings.ToLower(s))
	if f != formatText && f != formatJSON && !slices.Contains(c.extra, f) {
		return fmt.Errorf("use %s", c.list())
	}
	*c.format = f
	return nil
}

// printCSV prints rows under a header. No cell can run as a formula.
func (a *app) printCSV(header []string, rows [][]string) error {
	table := make([][]string, 0, 1+len(rows))
	for _, row := range slices.Concat([][]string{header}, rows) {
		cells := make([]string, len(row))
		for i, text := range row {
			cells[i] = inertCell(text)
		}
		table = append(table, cells)
	}
	return csv.NewWriter(a.stdout).WriteAll(table)
}

// formulaStarts has the full-width signs too, which some spreadsheets take for the plain ones.
const formulaStarts = "=+-@＝＋－＠"

// inertCell puts an apostrophe before whatever a spreadsheet would take for a formula. Where
// the comma is the decimal sign, one also starts a new cell at each semicolon.
func inertCell(text string) string {
	parts := strings.Split(finding.Plain(text), ";")
	for i, part := range parts {
		if start := strings.TrimLeft(strings.TrimSpace(part), `" `); strings.IndexAny(start, formulaStarts) == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// timeCell is empty for a time that is not known.
func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
