package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/editing"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/finding"
)

func (a *app) editCommand() *cobra.Command {
	var dryRun, skipGates bool
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "edit DIR",
		Short: "Put the images that a cluster needs into its files, for you to commit",
		Long: `Copy the image that a cluster needs, wait for it, and write its id, or Karpenter's
pin, into the files under DIR. A comment names the line, in any text file:

  alias: al2023@v20260707  # amiferry: shop/ec2nodeclass/default

With no such marker, edit changes only a manifest, a Kustomize patch or Helm's values that
leave no doubt. No other byte changes, and nothing is written to the cluster.

Exit status: 0 the cluster's files name the right images; 1 bad input; 2 work remains.`,
		Example: `  amiferry edit clusters/prod --cluster prod
  amiferry edit . --dry-run
  amiferry edit . --cluster prod -o markdown`,
		Args: arguments(1, 1, "the folder that holds the cluster's manifests"),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show a diff, and neither copy nor write")
	cmd.Flags().BoolVar(&skipGates, "skip-gates", false, "make the edits now, whatever the cluster's gates say")
	cmd.Flags().VarP(formatChoice{&a.output, []format{formatMarkdown}}, "output", "o", "text, json, or markdown for the body of a pull request")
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
		editor := editing.Editor{Cluster: clusters[0], Configured: acct.config.Clusters, Dir: dir, DryRun: dryRun, SkipGates: skipGates}
		wait.noWait = wait.noWait || dryRun
		out := a.waiter(wait).Outcomes(ctx, acct.fleet, []fleet.Visit{editor.Visit()})[0]
		acct.remember(ctx, out.Findings)
		report, err := editor.Edit(ctx, out)
		if err != nil {
			return err
		}
		return a.reportEdit(report, dryRun)
	})
	return cmd
}

func (a *app) reportEdit(r editing.Report, dryRun bool) (err error) {
	a.complete(r.Findings)
	switch a.output {
	case formatJSON:
		err = a.printExactJSON(struct {
			finding.Document
			Diff string `json:"diff"`
		}{finding.NewDocument(r.Findings), r.Diff})
	case formatMarkdown:
		_, err = io.WriteString(a.stdout, r.Markdown())
	default:
		if err = a.printFindings(r.Findings); dryRun && r.Diff != "" {
			a.printDiff(r.Diff)
		}
	}
	return cmp.Or(err, outcome(r.Findings))
}

func (a *app) printDiff(diff string) {
	fmt.Fprintln(a.stdout)
	for line := range strings.Lines(diff) {
		if isTerminal(a.stdout) { // a pipe gets the exact bytes, for git apply
			line = finding.Plain(strings.TrimRight(line, "\r\n")) + "\n"
		}
		fmt.Fprint(a.stdout, line)
	}
}
