package rig

import (
	"context"
	"time"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// OnCall is who gives the controls.
const OnCall = "arn:aws:sts::" + ec2sim.Account + ":assumed-role/Operator/on-call"

// Book stores controls in the stack's table.
func (r *Rig) Book() controls.Book {
	return controls.Book{Store: r.Ledger, Clock: r.Clock, Actor: OnCall}
}

// Resolver finds releases as the CLI does.
func (r *Rig) Resolver() controls.Resolver {
	org := r.Organization(env.CLI)
	return controls.Resolver{Org: org, Fleet: r.Fleet(), Home: Region, Clusters: org.Config.Clusters}
}

// Give stores a control and wakes the stack, as the CLI does. Deliver then runs it.
func (r *Rig) Give(ctx context.Context, c control.Control, lasts time.Duration) (control.Event, error) {
	c, err := r.Resolver().Aim(ctx, c)
	if err != nil {
		return control.Event{}, err
	}
	given, err := r.Book().Give(ctx, c, lasts)
	r.Wake(ctx)
	return given, err
}

// Wake tells the stack that the controls have changed.
func (r *Rig) Wake(ctx context.Context) {
	r.fail(r.Put(ctx, []event.Announcement{{Type: event.TypeControlsChanged, Detail: event.ControlsChanged{}}}))
}
