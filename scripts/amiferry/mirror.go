package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/mirroring"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

func (a *app) mirrorCommand() *cobra.Command {
	var (
		dryRun bool
		wait   waitFlags
	)
	cmd := &cobra.Command{
		Use:   "mirror [NAME]",
		Short: "Find, copy, share, publish and stage the mirrors' newest images now",
		Example: `  amiferry mirror
  amiferry mirror scos --dry-run`,
		Args: arguments(0, 1, "at most one mirror's name"),
		RunE: a.inAccount(func(ctx context.Context, acct account, args []string) error {
			mirrors, err := namedMirrors(acct.config, args)
			if err != nil {
				return err
			}
			findings := mirroring.Pass{
				Org: acct.org, Stager: &azure.MirrorStager{Secrets: acct.secrets}, Waiter: a.waiter(wait),
				Depth: mirror.Audit, Retry: true, DryRun: dryRun,
			}.Run(ctx, mirrors)
			acct.remember(ctx, findings)
			return a.report(findings)
		}),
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
