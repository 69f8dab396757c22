package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/finding"
)

// failOn is the value of --fail-on, and what the run's findings make of it. It
// decides only the exit status, so a refusal still ends its command.
type failOn struct {
	states []finding.State
	failed bool
}

func (a *app) withFailOn(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Var(&a.failOn, "fail-on", "exit 2 for findings in these `states`, of planned, waiting, warning and attention")
	return cmd
}

func (f *failOn) Type() string { return "states" }

func (f *failOn) String() string {
	var names []string
	for _, state := range f.states {
		names = append(names, string(state))
	}
	return strings.Join(names, ",")
}

func (f *failOn) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		state := finding.State(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains([]finding.State{finding.Planned, finding.Waiting, finding.Warning, finding.Attention}, state) {
			return fmt.Errorf("%q is not one of planned, waiting, warning and attention", name)
		}
		f.states = append(f.states, state)
	}
	return nil
}

// unexamined are the reasons, besides failed looks, for which a command has judged nothing.
var unexamined = []finding.Reason{finding.NotDone, finding.ClusterUnrecognized, finding.WrongAccount, finding.NothingChecked}

// note takes findings that the command reports. One that shows the command could
// not look, or did not start, fails whatever the list says: status 0 would tell a
// monitor that an unreachable cluster has no fault.
func (f *failOn) note(findings []finding.Finding) {
	for _, one := range findings {
		alone := []finding.Finding{one}
		notDone := finding.Blinded(alone) || slices.Contains(unexamined, one.Reason)
		f.failed = f.failed || slices.Contains(f.states, one.State) || notDone && outcome(alone) != nil
	}
}

// judge puts the list's verdict in place of the command's own, where findings alone gave that.
func (f *failOn) judge(err error) error {
	switch {
	case len(f.states) == 0, err != nil && !errors.Is(err, errFindingsRemain):
		return err
	case f.failed:
		return errFindingsRemain
	}
	return nil
}
