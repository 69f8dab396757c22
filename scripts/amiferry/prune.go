package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/prune"
)

func (a *app) pruneCommand() *cobra.Command {
	var (
		yes    bool
		forget string
	)
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "List, and with --yes delete, the copies that nothing uses",
		Long: `Say of each copy in the config's regions why it stays or goes. Only clusters and mirrors
with prune give up copies. If anything in a region cannot be read, nothing there is deleted.`,
		Example: `  amiferry prune
  amiferry prune --yes
  amiferry prune --forget old-x7k2p --yes`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			if _, err := a.configuredClusters(acct.config); err != nil {
				return err
			}
			if a.ownKubeconfig() != (a.clusterName != "") {
				return errors.New("prune always covers the whole config; give --cluster and --kubeconfig together to read one cluster with your own kubeconfig, or neither")
			}
			if a.ownKubeconfig() {
				// The wrong cluster's images would be kept in place of this one's.
				if _, err := a.targets(ctx, acct, !yes); err != nil {
					return err
				}
			}
			if len(acct.config.Regions()) == 0 && acct.aws.Region == "" {
				return errors.New("there is no region to look in; set region in amiferry.yaml, or AWS_REGION")
			}
			findings := slices.Concat(parallel.Map(acct.org.All(), func(j jobs.Set) []finding.Finding {
				req := prune.Request{Regions: j.Config.Regions(), DryRun: !yes, Forget: forget}
				if len(acct.config.Regions()) == 0 {
					req.Regions = []string{acct.aws.Region}
				}
				return acct.fleet.Prune(ctx, j, req)
			})...)
			acct.remember(ctx, findings)
			if forget != "" && !slices.ContainsFunc(findings, func(f finding.Finding) bool {
				return f.Reason == finding.ClaimDropped || f.Reason == finding.PruneBlocked || f.Reason == finding.Frozen
			}) {
				fmt.Fprintf(a.stderr, "No copy has a claim of %s, so there was nothing to forget.\n", finding.Plain(forget))
			}
			err := a.report(findings)
			if finding.Any(findings, finding.Planned) {
				fmt.Fprintln(a.stderr, "Nothing was changed. Add --yes to go ahead.")
			} else if len(findings) == 0 && ctx.Err() == nil {
				fmt.Fprintln(a.stderr, "There are no copies.")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "delete")
	cmd.Flags().StringVar(&forget, "forget", "", "drop the claims of the destroyed cluster with this `infraID`")
	return cmd
}
