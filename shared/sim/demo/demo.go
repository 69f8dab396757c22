// Package demo tells amiferry's story with the real handlers, on the simulators.
package demo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// Screen shows the story as the CLI shows its own output.
type Screen struct {
	Out      io.Writer
	Bold     func(string) string
	Table    func(header []string, rows [][]string)
	Findings func([]finding.Finding) error
}

// Run plays every scene.
func Run(ctx context.Context, screen Screen) error {
	d := &demo{Screen: screen}
	for _, scene := range []func(context.Context) error{d.broken, d.plan, d.failedLaunch, d.copyReady, d.newMachines, d.firstNodes, d.badRelease, d.stopped, d.unharmed, d.quiet} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

const whatIsReal = "The handlers and the AWS SDK are real. EC2, Kubernetes and the clock are simulated."

type demo struct {
	Screen
	rig     *rig.Rig
	cluster *rig.Cluster
}

func (d *demo) heading(text string) {
	fmt.Fprintf(d.Out, "\n%s\n\n", d.Bold("== "+d.rig.Clock.Now().Format("15:04")+"  "+text))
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
	fmt.Fprintln(d.Out, whatIsReal)
	d.heading("An OKD cluster in eu-west-1 names an image that exists only in us-east-1")
	return errors.Join(err, d.rig.Launch(ctx, d.cluster), d.showMachines(ctx))
}

func (d *demo) plan(ctx context.Context) error {
	d.heading("amiferry plan")
	return d.Findings(d.rig.Fleet().Run(ctx, fleet.Visit{Cluster: d.rig.Config.Clusters[0], DryRun: true}).Findings)
}

func (d *demo) failedLaunch(ctx context.Context) error {
	d.heading("The failed DescribeImages call reaches amiferry, which starts a copy")
	if err := d.deliver(ctx); err != nil {
		return err
	}
	for _, c := range d.rig.EC2.Copies(rig.Region) {
		var rows [][]string
		for _, key := range slices.Sorted(maps.Keys(c.Tags)) {
			rows = append(rows, []string{key, c.Tags[key]})
		}
		fmt.Fprintln(d.Out)
		d.Table([]string{"TAG ON " + c.ID, "VALUE"}, rows)
	}
	return nil
}

func (d *demo) copyReady(ctx context.Context) error {
	d.rig.Clock.Advance(d.rig.EC2.CopyTime)
	d.heading("EC2 says that the copy is available, and amiferry patches the MachineSets")
	if err := d.deliver(ctx); err != nil {
		return err
	}
	d.showMessages("The notification")
	return nil
}

func (d *demo) showMessages(heading string) {
	for _, m := range d.rig.TakeMessages() {
		d.heading(heading)
		for line := range strings.Lines("Subject: " + m.Subject + "\n\n" + m.Text) {
			fmt.Fprintln(d.Out, strings.TrimRight("| "+line, " \n"))
		}
	}
}

func (d *demo) newMachines(ctx context.Context) error {
	d.heading("The MachineSets make new Machines")
	return errors.Join(d.rig.Launch(ctx, d.cluster), d.showMachines(ctx))
}

func (d *demo) quiet(ctx context.Context) error {
	d.rig.EC2.TakeCalls()
	d.cluster.API.TakeRequests()
	err := d.sweep(ctx, "The next sweep")
	calls, requests := d.rig.EC2.TakeCalls(), d.cluster.API.TakeRequests()
	writes := len(calls.Writes())
	for _, r := range requests {
		if r.Writes() {
			writes++
		}
	}
	fmt.Fprintf(d.Out, "\n%d EC2 calls, %d Kubernetes requests, %d writes, %d notifications.\n", len(calls), len(requests), writes, len(d.rig.TakeMessages()))
	return err
}

func (d *demo) sweep(ctx context.Context, heading string) error {
	d.rig.Clock.Advance(event.SweepInterval)
	d.heading(heading)
	d.rig.Emit(d.rig.Events.Schedule(rig.Region))
	return d.deliver(ctx)
}

func (d *demo) deliver(ctx context.Context) error {
	findings, err := d.rig.Deliver(ctx)
	return errors.Join(err, d.Findings(finding.InCluster("", findings)))
}

func (d *demo) showMachines(ctx context.Context) error {
	machines, err := d.cluster.Machines(ctx)
	var rows [][]string
	for _, m := range machines {
		_, cause, _ := strings.Cut(m.Status.ErrorMessage, "AMI: ")
		cause, _, _ = strings.Cut(cause, ":")
		rows = append(rows, []string{m.Name, m.Spec.ProviderSpec.Value.AMI.ID, m.Status.Phase, cmp.Or(cause, m.Status.ErrorMessage)})
	}
	d.Table([]string{"MACHINE", "IMAGE", "PHASE", "ERROR"}, rows)
	return err
}
