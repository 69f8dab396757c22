package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/finding"
)

// writes reports whether a command, with its flags, may change clusters or images. Any other only reads the ledger.
func writes(cmd *cobra.Command) bool {
	switch cmd.Name() {
	case "apply":
		return true
	case "prune":
		yes, _ := cmd.Flags().GetBool("yes")
		return yes
	}
	dryRun := cmd.Flags().Lookup("dry-run") // which every other command that writes has
	return dryRun != nil && dryRun.Value.String() == "false"
}

// records is the one ledger of a command.
func (a *app) records(acct account) ledger.Store {
	var once sync.Once
	return &ledger.Chosen{File: acct.local, ReadOnly: !a.writing, Warn: a.warn, Table: func() (ledger.Store, error) {
		deployed, err := acct.stacks.Stack()
		if finding.Is(err, finding.StackMissing) {
			return nil, nil
		} else if err == nil && a.writing {
			once.Do(func() { a.warnOfOtherConfig(acct, deployed) })
		}
		return deployed.Ledger, err
	}}
}

func (a *app) warnOfOtherConfig(acct account, deployed stack.Stack) {
	if !deployed.Runs(acct.written) {
		a.warn(fmt.Errorf("stack %s was deployed with another config, so its next sweep may undo what this command does; give its file to --config, or deploy this one", acct.config.StackName))
	}
}

// checkNoStack refuses --no-stack where there is one, whose table may know what this machine does not.
func (a *app) checkNoStack(acct account) error {
	if !a.noStack {
		return nil
	}
	if deployed, err := acct.stacks.Stack(); err == nil {
		return errors.New("--no-stack: stack " + acct.config.StackName + " is deployed in " + deployed.Region + "; leave the flag out")
	}
	return nil
}

// lookBeside also looks for the stack in the region of kubectl's cluster, where init would put it, if the config names none.
func (a *app) lookBeside(ctx context.Context, acct account) error {
	own, err := a.kubectl()
	if err != nil {
		return err
	}
	defer own.Close()
	if acct.written.Region != "" {
		return nil
	}
	found, _ := fleet.Detect(ctx, own) // a failure comes up again in the visit
	acct.stacks.AlsoIn(found.Region)
	return a.checkNoStack(acct)
}
