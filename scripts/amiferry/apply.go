package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
)

func (a *app) planCommand() *cobra.Command {
	return a.visitCommand(true, &cobra.Command{
		Use:   "plan",
		Short: "Show what is wrong with a cluster, and what apply would change",
		Long: `Show what is wrong with each configured cluster, and what apply would change.
With no config, or with --kubeconfig or --context, look at the cluster that kubectl would.`,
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
the Machines that failed. Ctrl-C loses nothing.`,
		Example: `  amiferry apply
  amiferry apply --mode repair --no-wait`,
	})
}

func (a *app) visitCommand(dryRun bool, cmd *cobra.Command) *cobra.Command {
	var mode string
	wait := waitFlags{noWait: true}
	cmd.Args = noArguments
	cmd.Flags().StringVar(&mode, "mode", "", "report, propose, repair or follow, in place of the configured `mode`")
	if !dryRun {
		wait.register(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		acct, err := a.account(cmd.Context())
		if err != nil {
			return err
		}
		visits, err := a.visits(acct)
		if err != nil {
			return err
		}
		for i := range visits {
			if visits[i].DryRun = dryRun; mode != "" {
				if visits[i].Cluster.Mode, err = config.ParseMode(mode); err != nil {
					return fmt.Errorf("--mode: %w", err)
				}
			}
		}
		return a.reportVisits(cmd.Context(), acct, wait, visits)
	}
	return cmd
}

func (a *app) visits(acct account) ([]fleet.Visit, error) {
	clusters, err := a.targets(acct.config)
	var visits []fleet.Visit
	for _, c := range clusters {
		visits = append(visits, fleet.Visit{Cluster: c})
	}
	return visits, err
}

func visitAll(ctx context.Context, acct account, visits []fleet.Visit) []fleet.Outcome {
	outcomes := make([]fleet.Outcome, len(visits))
	var g errgroup.Group
	g.SetLimit(16)
	for i, v := range visits {
		g.Go(func() error { outcomes[i] = acct.fleet.Run(ctx, v); return nil })
	}
	_ = g.Wait()
	return outcomes
}

// reportVisits visits the clusters, waits for the copies that they need, and
// visits those clusters again.
func (a *app) reportVisits(ctx context.Context, acct account, wait waitFlags, visits []fleet.Visit) error {
	outcomes := visitAll(ctx, acct, visits)
	var pending []copies.Request
	for _, out := range outcomes {
		pending = append(pending, out.Pending...)
	}
	if len(pending) > 0 && !wait.noWait {
		a.awaitCopies(ctx, acct, wait, pending...)
		for i, before := range outcomes {
			if len(before.Pending) > 0 && ctx.Err() == nil {
				changes := slices.DeleteFunc(before.Findings, func(f finding.Finding) bool { return f.State != finding.Changed })
				outcomes[i] = acct.fleet.Run(ctx, visits[i])
				outcomes[i].Findings = finding.Merge(changes, outcomes[i].Findings)
			}
		}
	}
	var findings []finding.Finding
	for _, out := range outcomes {
		findings = append(findings, out.Findings...)
	}
	acct.remember(ctx, findings)
	return a.report(findings)
}
