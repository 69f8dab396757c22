package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func (a *app) planCommand() *cobra.Command {
	return a.visitCommand(true, &cobra.Command{
		Use:   "plan",
		Short: "Show what is wrong with a cluster, and what apply would change",
		Long: `Look at each configured cluster, and change nothing. With no config, or with --kubeconfig
or --context, look at kubectl's cluster, under the settings of its entry if it has one.`,
		Example: `  amiferry plan
  amiferry plan --cluster prod -o json
  amiferry plan --kubeconfig auth/kubeconfig --mode repair`,
	})
}

func (a *app) applyCommand() *cobra.Command {
	return a.visitCommand(false, &cobra.Command{
		Use:   "apply",
		Short: "Copy the images that a cluster needs, and repair it",
		Long: `Do what plan shows: copy the image, wait for it, patch the MachineSets and delete
the Machines that failed. Sets that work move to a new image only once a canary Machine
has booted it, which this waits for too. On EKS, move the adopted classes and node groups.
Ctrl-C loses nothing.`,
		Example: `  amiferry apply
  amiferry apply --wait-for-nodes --timeout 30m
  amiferry apply --mode repair --no-wait`,
	})
}

func (a *app) visitCommand(dryRun bool, cmd *cobra.Command) *cobra.Command {
	var mode string
	var yes, skipGates bool
	waits := waitFlags{noWait: true}
	cmd.Args = noArguments
	cmd.Flags().StringVar(&mode, "mode", "", "report, propose, repair or follow, in place of the configured `mode`")
	if !dryRun {
		waits.register(cmd)
		cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
		cmd.Flags().BoolVar(&waits.forNodes, "wait-for-nodes", false, "also wait until each set has the nodes that it lacks, and each changed class a new one")
		cmd.Flags().BoolVar(&skipGates, "skip-gates", false, "move to a new release now, past every gate but soak and deny")
		cmd.MarkFlagsMutuallyExclusive("no-wait", "wait-for-nodes")
	}
	cmd.RunE = a.inAccount(func(ctx context.Context, acct account, _ []string) error {
		clusters, err := a.targets(ctx, acct, dryRun)
		if err != nil {
			return err
		}
		visits := fleet.Visits(clusters, dryRun)
		if skipGates && len(visits) > 1 {
			return errors.New("--skip-gates is for one cluster at a time; choose it with --cluster")
		}
		for i := range visits {
			visits[i].SkipGates, visits[i].ModeGiven = skipGates, mode != ""
			if mode == "" {
				continue
			}
			if visits[i].Cluster.Mode, err = config.ParseMode(mode); err != nil {
				return fmt.Errorf("--mode: %w", err)
			}
		}
		if !dryRun {
			if err := a.announce(ctx, acct, clusters, yes); err != nil {
				return err
			}
		}
		return a.reportVisits(ctx, acct, waits, visits...)
	})
	return cmd
}

func (a *app) reportVisits(ctx context.Context, acct account, flags waitFlags, visits ...fleet.Visit) error {
	if a.saveMemory != nil {
		a.saveMemory()
	}
	waiter := a.waiter(flags)
	waiter.Tell = acct.rememberVisit
	outcomes := waiter.Outcomes(ctx, acct.fleet, visits)
	findings := wait.Findings(outcomes)
	findings = append(findings, fleet.Unmet(visits, findings)...)
	onAWS := slices.ContainsFunc(outcomes, func(out cluster.Outcome) bool { return !out.OffAWS })
	if visits[0].Command.Verb == "" && onAWS && ctx.Err() == nil {
		strays, _ := acct.fleet.StrayCanaries(ctx, outcomes...) // a ledger that cannot be read has been warned of
		findings = append(findings, strays...)
	}
	if len(findings) == 0 {
		fmt.Fprintln(a.stderr, "There was nothing to do.")
	}
	err := a.report(findings)
	if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Reason == finding.SecretUnreadable && f.Object == "cluster" }) {
		fmt.Fprintln(a.stderr, "To reach one cluster with your own kubeconfig instead, add --kubeconfig or --context.")
	}
	return err
}
