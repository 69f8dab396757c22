package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/amiferry/amiferry/shared/finding"
)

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
