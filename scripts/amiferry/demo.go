package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a broken cluster being repaired, on the built-in simulator",
		Long: `Run the real handlers and the real AWS SDK against a simulated EC2 and an in-memory
cluster. It needs no account, no cluster and no network.`,
		Example: "  amiferry demo",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.output == formatJSON {
				return errors.New("the demo is a story, and has no JSON form")
			}
			d := &demo{app: a}
			for _, scene := range []func(context.Context) error{d.broken, d.failedLaunch, d.copyReady, d.newMachines, d.quiet} {
				if err := scene(cmd.Context()); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

type demo struct {
	*app
	rig     *rig.Rig
	cluster *rig.Cluster
}

func (d *demo) heading(text string) {
	fmt.Fprintf(d.stdout, "\n%s\n\n", d.paint(bold, "== "+d.rig.Clock.Now().Format("15:04")+"  "+text))
}

func (d *demo) broken(ctx context.Context) error {
	const okd419 = "ami-0c4afb3332ab4602d"
	cfg, err := config.Parse("demo", []byte("clusters: {name: prod, region: eu-west-1, kubeconfigSecret: amiferry/prod}"))
	if err != nil {
		return err
	}
	d.rig = rig.New(cfg)
	document := okdsim.Stream("9.0.20250510-0")
	madeUp, err := stream.Parse("demo", document)
	if err != nil {
		return err
	}
	release, err := okdsim.Publish(d.rig.EC2, bytes.Replace(document, []byte(madeUp.AMIs[image.X86]["us-east-1"].ID), []byte(okd419), 1))
	if err != nil {
		return err
	}
	if d.cluster, err = d.rig.Install(ctx, "prod", okdsim.Options{InfraID: "prod-x7k2p", Stream: release.JSON}); err != nil {
		return err
	}
	for _, name := range []string{"prod-infra", "prod-worker"} {
		err = errors.Join(err, d.cluster.AddSet(ctx, okdsim.Set{Name: name, AMI: okd.AMI{ID: okd419}, Replicas: 1}))
	}
	fmt.Fprintln(d.stdout, "The handlers and the AWS SDK are real. EC2, the cluster and the clock are simulated.")
	d.heading("An OKD cluster in eu-west-1 names an image that exists only in us-east-1")
	return errors.Join(err, d.rig.Launch(ctx, d.cluster), d.showMachines(ctx))
}

func (d *demo) failedLaunch(ctx context.Context) error {
	d.heading("The failed DescribeImages call reaches triage, and reconcile starts a copy")
	if err := d.deliver(ctx); err != nil {
		return err
	}
	for _, c := range d.rig.EC2.Copies(rig.Region) {
		var rows [][]string
		for _, key := range slices.Sorted(maps.Keys(c.Tags)) {
			rows = append(rows, []string{key, c.Tags[key]})
		}
		fmt.Fprintln(d.stdout)
		d.printTable([]string{"TAG ON " + c.ID, "VALUE"}, rows)
	}
	return nil
}

func (d *demo) copyReady(ctx context.Context) error {
	d.rig.Clock.Advance(d.rig.EC2.CopyTime)
	d.heading("EC2 says that the copy is available, and reconcile patches the MachineSets")
	if err := d.deliver(ctx); err != nil {
		return err
	}
	for _, m := range d.rig.TakeMessages() {
		d.heading("The notification")
		for line := range strings.Lines("Subject: " + m.Subject + "\n\n" + m.Text) {
			fmt.Fprintln(d.stdout, strings.TrimRight("| "+line, " \n"))
		}
	}
	return nil
}

func (d *demo) newMachines(ctx context.Context) error {
	d.heading("The MachineSets make new Machines")
	return errors.Join(d.rig.Launch(ctx, d.cluster), d.showMachines(ctx))
}

func (d *demo) quiet(ctx context.Context) error {
	d.rig.Clock.Advance(5 * time.Minute)
	d.heading("The next sweep")
	d.rig.EC2.TakeCalls()
	d.cluster.API.TakeRequests()
	d.rig.Emit(d.rig.Events.Schedule(rig.Region))
	err := d.deliver(ctx)
	calls, requests := d.rig.EC2.TakeCalls(), d.cluster.API.TakeRequests()
	writes := len(calls.Writes())
	for _, r := range requests {
		if r.Writes() {
			writes++
		}
	}
	fmt.Fprintf(d.stdout, "\n%d EC2 calls, %d Kubernetes requests, %d writes, %d notifications.\n", len(calls), len(requests), writes, len(d.rig.TakeMessages()))
	return err
}

func (d *demo) deliver(ctx context.Context) error {
	findings, err := d.rig.Deliver(ctx)
	return errors.Join(err, d.printFindings(finding.InCluster("", findings)))
}

func (d *demo) showMachines(ctx context.Context) error {
	machines, err := d.cluster.Machines(ctx)
	var rows [][]string
	for _, m := range machines {
		_, cause, _ := strings.Cut(m.Status.ErrorMessage, "AMI: ")
		cause, _, _ = strings.Cut(cause, ":")
		rows = append(rows, []string{m.Name, m.Spec.ProviderSpec.Value.AMI.ID, m.Status.Phase, cause})
	}
	d.printTable([]string{"MACHINE", "IMAGE", "PHASE", "ERROR"}, rows)
	return err
}
