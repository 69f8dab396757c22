package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

func (a *app) mirrorCommand() *cobra.Command {
	var (
		dryRun bool
		wait   waitFlags
	)
	cmd := &cobra.Command{
		Use:   "mirror [NAME]",
		Short: "Find, copy, share and publish the mirrors' newest images now",
		Example: `  amiferry mirror
  amiferry mirror scos --dry-run`,
		Args: arguments(0, 1, "at most one mirror's name"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			acct, err := a.account(ctx)
			if err != nil {
				return err
			}
			mirrors, err := namedMirrors(acct.config, args)
			if err != nil {
				return err
			}
			survey := acct.mirrors.Survey(ctx, mirrors...)
			var requests []copies.Request
			var owners []int
			for i, v := range survey.Views {
				for _, w := range v.Wanted {
					req := survey.Request(v, w)
					req.DryRun, req.Retry = dryRun, true
					requests, owners = append(requests, req), append(owners, slices.Repeat([]int{i}, len(req.Regions))...)
				}
			}
			wait.noWait = wait.noWait || dryRun
			copied := make([][]finding.Finding, len(mirrors))
			for i, f := range copyFindings(a.awaitCopies(ctx, acct, wait, requests...)) {
				if f.State != finding.OK {
					copied[owners[i]] = append(copied[owners[i]], f)
				}
			}

			findings := make([][]finding.Finding, len(mirrors))
			if ctx.Err() == nil {
				if finding.Any(slices.Concat(copied...), finding.Changed) {
					survey = acct.mirrors.Survey(ctx, mirrors...)
				}
				findings = acct.mirrors.Tend(ctx, survey, mirror.Options{DryRun: dryRun, AuditAll: true})
			}
			var all []finding.Finding
			for i, m := range mirrors {
				all = finding.Merge(all, finding.InMirror(m.Name, copied[i]))
				all = finding.Merge(all, findings[i])
			}
			acct.remember(ctx, all)
			return a.report(all)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done")
	wait.register(cmd)
	return cmd
}

func namedMirrors(cfg config.Config, names []string) ([]config.Mirror, error) {
	if len(names) > 0 {
		m, err := cfg.FindMirror(names[0])
		return []config.Mirror{m}, err
	}
	if len(cfg.Mirrors) == 0 {
		return nil, errors.New("the config lists no mirrors; add one to amiferry.yaml, or name another file with --config")
	}
	return cfg.Mirrors, nil
}
