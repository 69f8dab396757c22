package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/mirroring"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

func (a *app) mirrorCommand() *cobra.Command {
	var (
		dryRun bool
		forget string
		wait   waitFlags
	)
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use:   "mirror [NAME]",
		Short: "Find, copy, share, publish and stage the mirrors' newest images now",
		Long: `Do what the stack does on each sweep. That takes back the access that the config no longer
asks for: with no NAME, also that of mirrors which it no longer has.`,
		Example: `  amiferry mirror
  amiferry mirror scos --dry-run`,
		Args: arguments(0, 1, "at most one mirror's name"),
		RunE: a.inAccount(func(ctx context.Context, acct account, args []string) error {
			if cmd.Flags().Changed("forget") {
				return a.forgetGrants(ctx, acct, forget, args, dryRun)
			}
			mirrors, err := namedMirrors(acct.config, args)
			if err != nil {
				return err
			}
			// A dry run is also the preview of a deployment, whose first sweep will take that access back.
			beside := acct.besideOtherConfig()
			if beside && dryRun {
				fmt.Fprintln(a.stderr, "The stack has another config. The access of mirrors that this one lacks ends only once this one is deployed.")
			}
			neighbours, err := a.neighbours(ctx, acct, dryRun)
			if err != nil {
				return err
			}
			for _, m := range neighbours.Mirrors {
				fmt.Fprintln(a.stderr, finding.Plain("Mirror "+m.Name+" is in "+neighbours.FileOf[m.Name]+", so its access stays."))
			}
			findings := mirroring.Pass{
				Org: acct.org, Stager: &azure.MirrorStager{Secrets: acct.secrets}, Waiter: a.waiter(wait),
				Depth: mirror.Audit, Retry: true, DryRun: dryRun, Named: len(args) > 0, Guest: beside && !dryRun, Neighbours: neighbours,
			}.Run(ctx, mirrors)
			if len(mirrors)+len(findings) == 0 {
				return errors.New("the config lists no mirrors; add one to amiferry.yaml, or name another file with --config")
			}
			acct.remember(ctx, findings)
			return a.report(findings)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done")
	cmd.Flags().StringVar(&forget, "forget", "", "stop tracking the access that is left in this `account or region`, which amiferry cannot enter")
	wait.register(cmd)
	return cmd
}

// besideOtherConfig reports whether the stack is deployed, and with another config than this command's.
func (acct account) besideOtherConfig() bool {
	deployed, err := acct.stacks.Stack()
	if err != nil {
		return false // in doubt, the record of grants cannot be read either, and no leftover is revoked
	}
	return !deployed.Runs(acct.written)
}

// neighbours finds the other config files that have run on this machine. A stack has none.
func (a *app) neighbours(ctx context.Context, acct account, dryRun bool) (none mirroring.Neighbours, _ error) {
	if _, err := acct.stacks.Stack(); !finding.Is(err, finding.StackMissing) {
		return none, nil
	}
	path, err := filepath.Abs(cmp.Or(a.configPath, config.DefaultPath))
	if err != nil {
		return none, err
	}
	return mirroring.FindNeighbours(ctx, acct.Mirrors, path, dryRun), nil
}

func namedMirrors(cfg config.Config, names []string) ([]config.Mirror, error) {
	if len(names) > 0 {
		m, err := cfg.FindMirror(names[0])
		return []config.Mirror{m}, err
	}
	return cfg.Mirrors, nil
}

func (a *app) forgetGrants(ctx context.Context, acct account, place string, args []string, dryRun bool) error {
	if len(args) > 0 || place == "" {
		return errors.New("--forget takes the account id or region from an AccessLeft finding, and no mirror's name")
	}
	neighbours, err := a.neighbours(ctx, acct, true)
	if err = cmp.Or(err, neighbours.Err); err != nil {
		return err
	}
	findings, err := neighbours.Beside(acct.Mirrors).Forget(ctx, place, dryRun)
	if err != nil {
		return err
	}
	acct.remember(ctx, findings)
	return a.report(findings)
}
