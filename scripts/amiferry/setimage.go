package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/reimage"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/finding"
)

type setImageFlags struct {
	request     eksa.Request
	probe       reimage.Probe
	wait        waitFlags
	yes, dryRun bool
}

func (a *app) setImageCommand() *cobra.Command {
	var flags setImageFlags
	cmd := &cobra.Command{
		Use:   "set-image --url URL",
		Short: "Change the osImageURL of an EKS Anywhere cluster, if that is safe",
		Long: `set-image runs the same preflight as check, asks, makes one patch and watches the
controller. A new URL re-images every node that it covers. It needs the
management cluster's kubeconfig, with the right to patch the config.

Exit status: 0 done, or with --no-wait written; 1 error or bad input; 2 refused,
only planned, or not finished.`,
		Example: `  amiferry set-image --url https://images.example.com/ubuntu-1-31-b.gz --dry-run
  amiferry set-image --url https://images.example.com/ubuntu-1-31-b.gz
  amiferry set-image --name edge --machine-config edge-workers --url https://images.example.com/ubuntu-1-31-b.gz --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.setImage(cmd.Context(), flags) },
	}
	cmd.Flags().StringVar(&flags.request.URL, "url", "", "the new image's `URL`")
	cmd.Flags().StringSliceVar(&flags.request.Clusters, "name", nil, "the EKS Anywhere `cluster`, if there are several; name all that share the config")
	cmd.Flags().StringVar(&flags.request.MachineConfig, "machine-config", "", "the machine config to change, by `name`, if each has its own URL")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "run the preflight and write nothing")
	registerProbe(cmd, &flags.probe)
	flags.wait.register(cmd)
	return cmd
}

func (a *app) setImage(ctx context.Context, flags setImageFlags) error {
	if flags.request.URL == "" {
		return errors.New("give the new image with --url")
	}
	client, err := a.oneCluster(ctx)
	if err != nil {
		return err
	}
	plan, err := reimage.Cluster{Client: client, Kubectl: a.kubectlFlags(), Clock: a.clock}.Plan(ctx, flags.request, a.probe(flags.probe))
	if err != nil {
		return err
	}
	planned := append(slices.Clone(plan.Preflight), plan.Finding(finding.Planned))
	switch {
	case !plan.Needed():
		// An earlier run may have been interrupted while it watched.
		flags.wait.noWait = flags.wait.noWait || flags.dryRun
		return a.report(append([]finding.Finding{plan.Finding(finding.OK)}, plan.Watch(ctx, a.waiter(flags.wait))...))
	case finding.Any(plan.Preflight, finding.Attention):
		return a.refuseImageChange(plan)
	case flags.dryRun:
		return a.reportCheck(plan.Rows(), planned)
	}
	if err := a.consentToReimage(plan, flags.yes); err != nil {
		if a.output == formatJSON {
			return notMade(a.reportCheck(plan.Rows(), planned))
		}
		return err
	}
	return a.applyImageChange(ctx, plan, flags.wait)
}

func (a *app) refuseImageChange(plan *reimage.Plan) error {
	err := a.reportCheck(plan.Rows(), plan.Preflight)
	fmt.Fprintln(a.stderr, "Nothing was changed.")
	return notMade(err)
}

// notMade keeps --fail-on from passing a run that did not make its change.
func notMade(reported error) error {
	if errors.Is(reported, errRemains) {
		return errRemains
	}
	return reported
}

// consentToReimage shows the preflight, and asks unless --yes has answered.
func (a *app) consentToReimage(plan *reimage.Plan, yes bool) error {
	if a.output != formatJSON || !yes {
		a.failOn.note(plan.Preflight)
		show := *a
		if a.output == formatJSON {
			// Standard output is kept for the one document.
			show.stdout, show.output = a.stderr, formatText
		}
		if err := show.reportCheck(plan.Rows(), plan.Preflight); err != nil {
			return err
		}
	}
	if yes {
		return nil
	}
	f := plan.Finding(finding.Planned)
	return a.confirm(fmt.Sprintf("Set osImageURL of %s to %s and re-image these nodes?", f.Object, f.To))
}

func (a *app) applyImageChange(ctx context.Context, plan *reimage.Plan, wait waitFlags) error {
	result := []finding.Finding{plan.Finding(finding.Changed)}
	switch err := plan.Apply(ctx); {
	case errors.Is(err, reimage.ErrRefused):
		return a.refuseImageChange(plan)
	case finding.Is(err, finding.WriteConflict):
		return notMade(a.report([]finding.Finding{finding.FromError(result[0].Object, err)}))
	case err != nil:
		return err
	}
	// Before the watch, which may take hours and be cut short.
	change := result[0]
	change.Cluster = a.clusterName
	a.remember(ctx, change)
	if wait.noWait {
		fmt.Fprintln(a.stderr, "The URL is set, and the roll is still to come. Run the same command without --no-wait to watch it.")
	} else {
		fmt.Fprintln(a.stderr, "The URL is set. Watching the controller; Ctrl-C stops only the watching.")
		result = append(result, plan.Watch(ctx, a.waiter(wait))...)
	}
	if a.output == formatJSON {
		return a.reportCheck(plan.Rows(), slices.Concat(plan.Preflight, result))
	}
	return a.report(result)
}
