package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/editing"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/finding"
)

func (a *app) editCommand() *cobra.Command {
	var dryRun bool
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "edit DIR",
		Short: "Put the images that a cluster needs into its manifests, for you to commit",
		Long: `Copy the image that a cluster needs, wait for it, and write its id into the
MachineSets and Kustomize patches under DIR. For Karpenter, write the proposed pins into
the EC2NodeClasses, their patches or Helm's values. No other byte changes, and nothing is
written to the cluster. What cannot be edited is named with the value to set.`,
		Example: `  amiferry edit clusters/prod --cluster prod
  amiferry edit . --dry-run`,
		Args: arguments(1, 1, "the folder that holds the cluster's manifests"),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show a diff, and neither copy nor write")
	wait.register(cmd)
	cmd.RunE = a.inAccount(func(ctx context.Context, acct account, args []string) error {
		dir, err := os.OpenRoot(args[0])
		if err != nil {
			return fmt.Errorf("%w; give the folder that holds the cluster's manifests", err)
		}
		defer dir.Close()
		clusters, err := a.targets(ctx, acct, dryRun)
		if err != nil {
			return err
		}
		if len(clusters) > 1 {
			return errors.New("edit works on the manifests of one cluster; choose one with --cluster")
		}
		editor := editing.Editor{Cluster: clusters[0], Dir: dir, DryRun: dryRun}
		visits := []fleet.Visit{editor.Visit()}
		wait.noWait = wait.noWait || dryRun
		proposed := a.waiter(wait).Visits(ctx, acct.fleet, visits)
		acct.remember(ctx, proposed)
		findings, diff, err := editor.Edit(ctx, append(proposed, fleet.Unmet(visits, proposed)...))
		if err != nil {
			return err
		}
		return a.reportEdit(findings, diff, dryRun)
	})
	return cmd
}

func (a *app) reportEdit(findings []finding.Finding, diff string, dryRun bool) error {
	if a.output == formatJSON {
		document := struct {
			finding.Document
			Diff string `json:"diff"`
		}{finding.NewDocument(a.complete(findings)), diff}
		if err := a.printJSON(document); err != nil {
			return err
		}
		return outcome(findings)
	}
	err := a.report(findings)
	if !dryRun || diff == "" {
		return err
	}
	fmt.Fprintln(a.stdout)
	for line := range strings.Lines(diff) {
		if isTerminal(a.stdout) { // a pipe gets the exact bytes, for git apply
			line = finding.Plain(strings.TrimRight(line, "\r\n")) + "\n"
		}
		fmt.Fprint(a.stdout, line)
	}
	return err
}
