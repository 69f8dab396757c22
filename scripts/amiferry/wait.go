package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/finding"
)

// waitFlags are --no-wait and --timeout.
type waitFlags struct {
	noWait, forNodes bool
	timeout          time.Duration
}

func (w *waitFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.noWait, "no-wait", false, "start the work and return")
	cmd.Flags().DurationVar(&w.timeout, "timeout", time.Hour, "stop waiting after this long; nothing is lost")
}

func (a *app) waiter(f waitFlags) wait.Waiter {
	return wait.Waiter{Display: &progress{out: a.stderr, terminal: isTerminal(a.stderr)}, Clock: a.clock, Timeout: f.timeout, NoWait: f.noWait, ForNodes: f.forNodes}
}

// progress is one line on standard error: a bar that redraws on a terminal, and
// a plain line for each new label or tenth of the work in a pipe.
type progress struct {
	out      io.Writer
	terminal bool
	last     string
}

func (p *progress) Show(label string, fraction float64) {
	const width = 24
	line := finding.Plain(label)
	fraction = min(fraction, 1)
	switch {
	case fraction >= 0 && p.terminal:
		filled := int(fraction * width)
		line = fmt.Sprintf("[%s%s] %3d%% %s", strings.Repeat("#", filled), strings.Repeat("-", width-filled), int(fraction*100), line)
	case fraction >= 0:
		line = fmt.Sprintf("%s: %d%%", line, int(fraction*10)*10)
	}
	switch {
	case line == p.last:
	case p.terminal:
		fmt.Fprint(p.out, "\r\x1b[K"+line)
	default:
		fmt.Fprintln(p.out, line)
	}
	p.last = line
}

func (p *progress) End(gaveUp bool) {
	if p.terminal && p.last != "" {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	p.last = ""
	if gaveUp {
		fmt.Fprintln(p.out, "Stopped waiting. Nothing is lost: the same command carries on from here.")
	}
}
