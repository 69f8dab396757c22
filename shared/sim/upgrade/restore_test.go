package upgrade_test

import (
	"path"
	"testing"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// hub is the part of an upgrade.Stack that needs no cluster.
type hub struct{ ft.World }

// upgraded is today's handlers over a release's remains. It implements upgrade.Stack.
type upgraded struct {
	hub
	prod *rig.Cluster
	rbac
}

// restore installs only prod, so the cluster down does not answer.
func restore(t *testing.T, left upgrade.Remains) *upgraded {
	u := &upgraded{hub: hub{ft.New(t, "%s", left.Config)}}
	u.Clock.Advance(left.At.Sub(u.Clock.Now()))
	for _, img := range left.Images {
		img.AddTo(u.EC2)
	}
	u.EC2.TakeChanges() // the earlier release had those events
	u.EC2.SetParameter(ft.Home, upgrade.Parameter, left.Published)
	u.restoreLedger(left.Ledger)

	var err error
	u.prod, err = u.Install(t.Context(), "prod", okdsim.Options{Stream: left.Stream})
	ft.Must(t, err)
	for _, resource := range upgrade.Written {
		for _, object := range left.Objects[resource.Plural] {
			ft.Must(t, u.prod.API.Restore(resource, object))
		}
	}
	machines, err := u.prod.Machines(t.Context())
	ft.Must(t, err)
	for _, m := range machines {
		if m.Status.NodeRef != nil {
			ft.Must(t, u.prod.API.Restore(okd.Nodes, okdsim.Object(`{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {conditions: [{type: Ready, status: "True"}]}}`, m.Name)))
		}
		if m.Spec.ProviderID != "" {
			u.EC2.AddInstance(ec2sim.Instance{ID: path.Base(m.Spec.ProviderID), Region: ft.Home, ImageID: m.Spec.ProviderSpec.Value.AMI.ID})
		}
	}
	u.granted = rightsIn(t, left.RBAC[upgrade.Defaults])
	u.prod.API.Before = u.authorize
	return u
}

func (u hub) restoreLedger(items []ledger.Item) {
	for _, item := range items {
		ft.Must(u.T, u.Ledger.Put(u.T.Context(), ledger.Item{Kind: item.Kind, Name: item.Name, Body: item.Body, Version: 1}))
	}
}

func (u *upgraded) Connect() { u.granted = rightsToday(u.T, upgrade.Defaults) }

func (u *upgraded) Sweep() { u.Pass(ft.Interval) }

func (u hub) FinishCopies() {
	u.completeCopies()
	u.deliver()
}

func (u hub) completeCopies() {
	for _, c := range u.Copies() {
		if c.State == image.Pending {
			u.EC2.Enable(c.Ref)
		}
	}
}

func (u hub) Copies() []ec2sim.Image { return u.EC2.Copies(ft.Home) }

func (u hub) Prune() {
	u.Emit(ft.Read(u.T, programs.Root(u.T), "events", "prune-due.json"))
	u.deliver()
}

func (u hub) deliver() {
	_, err := u.Deliver(u.T.Context())
	ft.Must(u.T, err)
}

func (u *upgraded) Take() upgrade.Effects { return u.take(u.takeWrites(u.prod.API)) }

func (u hub) take(writes []string) upgrade.Effects {
	effects := upgrade.Effects{AWS: u.EC2.TakeCalls(), Cluster: writes}
	for _, m := range u.TakeMessages() {
		effects.Messages = append(effects.Messages, m.Findings)
	}
	return effects
}
