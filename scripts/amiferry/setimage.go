package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/finding"
)

type setImageFlags struct {
	request     eksa.Request
	probe       probeFlags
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

Exit status: 0 done; 1 error or bad input; 2 refused, only planned, or not finished.`,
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
	flags.probe.register(cmd)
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
	change, err := a.planImageChange(ctx, client, flags.request)
	if err != nil {
		return err
	}
	if !change.Needed() {
		// An earlier run may have been interrupted while it watched.
		flags.wait.noWait = flags.wait.noWait || flags.dryRun
		return a.report(append([]finding.Finding{change.Finding(finding.OK)}, a.watchReimage(ctx, client, change, flags.wait)...))
	}

	answers, err := a.probeImages(ctx, change.Edit, flags.probe)
	if err != nil {
		return err
	}
	preflight := change.Judge(answers, a.clock.Now())
	if finding.Any(preflight, finding.Attention) {
		return a.refuseImageChange(change, preflight)
	}
	planned := append(slices.Clone(preflight), change.Finding(finding.Planned))
	if flags.dryRun {
		return a.reportCheck(change.Rows(), planned)
	}
	if err := a.consentToReimage(change, preflight, flags.yes); err != nil {
		if a.output == formatJSON {
			return a.reportCheck(change.Rows(), planned)
		}
		return err
	}

	// The question and --verify take time, and resourceVersion guards one object only.
	fresh, err := a.planImageChange(ctx, client, flags.request)
	if err != nil {
		return err
	}
	if !fresh.SameBasis(change) {
		return a.report([]finding.Finding{finding.FromError(change.Finding(finding.Planned).Object, change.Conflict())})
	}
	if again := fresh.Judge(answers, a.clock.Now()); finding.Any(again, finding.Attention) {
		return a.refuseImageChange(fresh, again)
	}
	return a.applyImageChange(ctx, client, fresh, preflight, flags.wait)
}

func (a *app) planImageChange(ctx context.Context, client *kube.Client, request eksa.Request) (eksa.Change, error) {
	state, err := a.observeBareMetal(ctx, client)
	if err != nil {
		return eksa.Change{}, err
	}
	return eksa.PlanChange(state, request)
}

func (a *app) refuseImageChange(change eksa.Change, findings []finding.Finding) error {
	err := a.reportCheck(change.Rows(), findings)
	fmt.Fprintln(a.stderr, "Nothing was changed.")
	return err
}

// consentToReimage shows the preflight, and asks unless --yes has answered.
func (a *app) consentToReimage(change eksa.Change, preflight []finding.Finding, yes bool) error {
	if a.output != formatJSON || !yes {
		show := *a
		if a.output == formatJSON {
			// Standard output is kept for the one document.
			show.stdout, show.output = a.stderr, formatText
		}
		if err := show.reportCheck(change.Rows(), preflight); err != nil {
			return err
		}
	}
	if yes {
		return nil
	}
	f := change.Finding(finding.Planned)
	return a.confirm(fmt.Sprintf("Set osImageURL of %s to %s and re-image these nodes?", f.Object, f.To))
}

func (a *app) applyImageChange(ctx context.Context, client *kube.Client, change eksa.Change, preflight []finding.Finding, wait waitFlags) error {
	result := []finding.Finding{change.Finding(finding.Changed)}
	if err := change.Apply(ctx, client); finding.Is(err, finding.WriteConflict) {
		return a.report([]finding.Finding{finding.FromError(result[0].Object, err)})
	} else if err != nil {
		return err
	}
	if !wait.noWait {
		fmt.Fprintln(a.stderr, "The URL is set. Watching the controller; Ctrl-C stops only the watching.")
		result = append(result, a.watchReimage(ctx, client, change, wait)...)
	}
	if a.output == formatJSON {
		return a.reportCheck(change.Rows(), slices.Concat(preflight, result))
	}
	return a.report(result)
}

// watchReimage follows the controller, and returns the last that was seen of it.
func (a *app) watchReimage(ctx context.Context, client *kube.Client, change eksa.Change, wait waitFlags) []finding.Finding {
	object := change.Finding(finding.Changed).Object
	last := []finding.Finding{{
		Object: object, Reason: finding.ReimageRunning, State: finding.Waiting,
		Message: "the cluster's status has not been read yet", Next: "Run the same command again to go on watching.",
	}}
	waiter := a.waiter(wait)
	waiter.Until(ctx, func() bool {
		state, err := a.observeBareMetal(ctx, client)
		switch {
		case finding.Is(err, finding.ClusterUnreachable):
			// A management cluster's API server goes away while its own control plane rolls.
			waiter.Show("the API server does not answer; still watching", -1)
			return false
		case err != nil:
			last = []finding.Finding{finding.FromError(object, err)}
			return true
		}
		last = change.Progress(state)
		i := slices.IndexFunc(last, func(f finding.Finding) bool { return f.State == finding.Waiting })
		if i < 0 || finding.Any(last, finding.Attention) {
			return true
		}
		waiter.Show(last[i].Object+": "+last[i].Message, -1)
		return false
	})
	return last
}
