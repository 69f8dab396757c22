// Command amiferry runs from a laptop the same code that the stack runs unattended.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/rs/zerolog"
	"golang.org/x/term"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Exit statuses.
const (
	exitDone    = 0
	exitError   = 1
	exitRemains = 2
)

// errRemains ends a command whose output has said that work remains or that a
// person is needed. errReported ends one whose output has explained a failure.
// errFindingsRemain is the errRemains that --fail-on may overrule.
var (
	errRemains        = errors.New("work remains")
	errFindingsRemain = fmt.Errorf("%w in the findings", errRemains)
	errReported       = errors.New("failed")
)

// app is what commands share: the outside world, and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	clock          clock.Clock
	loadAWS        func(context.Context) (aws.Config, error)
	// interactive is set if a person can answer a question.
	interactive bool
	// own is kubectl's kubeconfig, once it has been read.
	own *rest.Config

	configPath  string
	clusterName string
	kubeconfig  string
	kubeContext string
	output      format
	failOn      failOn
	verbose     bool
	noStack     bool
	// writing is set for a command that may change clusters or images.
	writing bool
	// saveMemory, if set, trades CPU for memory, for a command that mostly waits for clusters.
	saveMemory func()
}

// memoryTarget has the collector work harder near the budget of 256 MB. By
// default it lets the heap of a large input double.
const memoryTarget = 176 << 20

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryTarget)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, clock: clock.Real{}, loadAWS: awsconfig.Load}
	a.interactive = term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
	if os.Getenv("GOGC") == "" {
		a.saveMemory = func() { debug.SetGCPercent(25) }
	}
	status := a.run(ctx, os.Args[1:])
	stop()
	os.Exit(status)
}

func (a *app) run(ctx context.Context, args []string) int {
	// client-go would repeat, in its own format, errors that are reported anyway.
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
	console := zerolog.ConsoleWriter{Out: a.stderr, NoColor: true, PartsExclude: []string{zerolog.TimestampFieldName}}
	log := zerolog.New(finding.PlainLog{Out: console}).Level(zerolog.ErrorLevel)

	a.stdin = interruptible{ctx, a.stdin}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	switch err := a.failOn.judge(root.ExecuteContext(log.WithContext(ctx))); {
	case ctx.Err() != nil && (err == nil || errors.Is(err, errRemains)):
		// A step that was cut short may have left no finding.
		fmt.Fprintln(a.stderr, "Interrupted. Run the same command again to finish.")
		return exitRemains
	case err == nil:
		return exitDone
	case errors.Is(err, errRemains):
		return exitRemains
	case errors.Is(err, errReported):
		return exitError
	default:
		a.printError(err)
		return exitError
	}
}

func (a *app) printError(err error) {
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSpace(finding.Plain(line)); line != "" {
			fmt.Fprintln(a.stderr, "amiferry:", line)
		}
	}
	if p, ok := errors.AsType[*finding.Problem](err); ok && p.Next != "" {
		next := finding.Finding{Next: a.invocation(a.clusterName).Complete(p.Next)}.Plain().Next
		fmt.Fprintln(a.stderr, "next:", strings.ReplaceAll(next, "\n", "\n      "))
	}
}

func (a *app) warn(err error) { fmt.Fprintln(a.stderr, "warning:", finding.Plain(err.Error())) }

func (a *app) config() (config.Config, error) {
	cfg, warnings, err := config.LoadWithWarnings(a.configPath)
	for _, w := range warnings {
		a.warn(w)
	}
	return cfg, err
}
