package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
)

func (a *app) copyCommand() *cobra.Command {
	var (
		from, member string
		to           []string
		dryRun       bool
		waits        waitFlags
	)
	cmd := &cobra.Command{
		Use:   "copy IMAGE --from REGION --to REGION[,REGION]",
		Short: "Copy an image to other regions, once",
		Long: `Copy an image to each region, unless amiferry has a copy of it there already.
It is safe to repeat, and to run beside the stack. A copy made by hand is never pruned.`,
		Example: `  amiferry copy ami-0c4afb3332ab4602d --from us-east-1 --to eu-west-1,eu-central-1
  amiferry copy ami-0c4afb3332ab4602d --from us-east-1 --to eu-west-1 --no-wait -o json`,
		Args: arguments(1, 1, "the id of the image to copy"),
		RunE: a.inAccount(func(ctx context.Context, acct account, args []string) error {
			if len(to) == 0 {
				to = []string{""}
			}
			req, err := copies.ManualRequest(copies.Field{Name: "IMAGE", Values: args}, copies.Field{Name: "--from", Values: []string{from}}, copies.Field{Name: "--to", Values: to})
			if err != nil {
				return err
			}
			in, err := a.place(acct.config, member)
			if err != nil {
				return err
			}
			for _, region := range append([]string{from}, to...) {
				if err := config.DoubtRegion(region); err != nil {
					a.warn(err)
				}
			}
			req.DryRun, waits.noWait = dryRun, waits.noWait || dryRun
			results := a.waiter(waits).Copies(ctx, wait.Order{Service: acct.org.In(in.account).Copies, Request: req})
			var findings []finding.Finding
			for _, r := range results {
				findings = append(findings, r.News())
			}
			acct.remember(ctx, findings)
			if a.output == formatJSON {
				err = a.printJSON(struct {
					finding.Document
					Copies []copies.Result `json:"copies"`
				}{finding.NewDocument(a.complete(findings)), results})
			} else {
				err = a.printFindings(findings)
			}
			started := !slices.ContainsFunc(results, func(r copies.Result) bool { return r.Err != nil || r.State == copies.Planned })
			if err != nil || waits.noWait && started {
				return err
			}
			return outcome(findings)
		}),
	}
	cmd.Flags().StringVar(&from, "from", "", "the `region` that the image is in")
	cmd.Flags().StringSliceVar(&to, "to", nil, "the `regions` to copy it to")
	cmd.Flags().StringVar(&member, "account", "", "make the copies in the member account with this `id` (default: that of --cluster, or the hub)")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be copied")
	waits.register(cmd)
	return cmd
}
