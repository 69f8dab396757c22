package demo

import (
	"context"
	"errors"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

func (d *demo) firstNodes(ctx context.Context) error {
	return d.sweep(ctx, "The sweep sees the nodes, and records that the image works")
}

// badRelease moves the stream to a release whose copy the cluster cannot decrypt.
func (d *demo) badRelease(ctx context.Context) error {
	next, err := okdsim.Publish(d.rig.EC2, okdsim.Stream("9.0.20250910-0"))
	if err := errors.Join(err, d.cluster.SetStream(ctx, next.JSON)); err != nil {
		return err
	}
	d.cluster.Fate = func(img image.Image) okdsim.Fate {
		if img.CopiedFrom == next.Source(image.X86).ID {
			return okdsim.KeyUnusable
		}
		return okdsim.Joins
	}
	if _, err := d.rig.Sweep(ctx); err != nil {
		return err
	}
	d.rig.Clock.Advance(d.rig.EC2.CopyTime)
	d.heading("An upgrade brings a new release. amiferry copies it, and boots a canary first")
	if err := d.deliver(ctx); err != nil {
		return err
	}
	d.rig.TakeMessages()
	d.heading("The cluster has no right to use the new copy's KMS key")
	return errors.Join(d.rig.Launch(ctx, d.cluster), d.showMachines(ctx))
}

func (d *demo) stopped(ctx context.Context) error {
	d.rig.Clock.Advance(event.SweepInterval)
	_, err := d.rig.Sweep(ctx)
	d.showMessages("The sweep finds that the canary died, deletes it, and moves no set")
	return err
}

func (d *demo) unharmed(ctx context.Context) error {
	d.heading("prod-worker scales up, and gets its node from the earlier image")
	return errors.Join(d.cluster.Scale(ctx, "prod-worker", 2), d.rig.Launch(ctx, d.cluster), d.showMachines(ctx))
}
