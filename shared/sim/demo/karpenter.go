package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

const (
	karpenterConfig = `clusters:
  - {name: shop, kind: karpenter, region: eu-west-1, eksCluster: shop-prod, mode: follow, soak: 5d}
`
	oldPin, newPin = "al2023@v20260818", "al2023@v20260828"
)

// Karpenter takes a release through its soak, a canary, a proposal and the drift, and then has an upgrade kill a pin.
func Karpenter(ctx context.Context, screen Screen) error {
	cfg, err := config.Parse("demo", []byte(karpenterConfig))
	if err != nil {
		return err
	}
	p := &pins{demo: demo{Screen: screen, rig: rig.New(cfg)}, settings: cfg.Clusters[0]}
	fmt.Fprintf(p.Out, "%s\n\n%s", whatIsReal, karpenterConfig)
	for _, scene := range []func(context.Context) error{p.install, p.soak, p.propose, p.adopt, p.follow, p.upgrade} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

type pins struct {
	demo
	settings config.Cluster
	shop     rig.EKS
	simErr   error
}

func (p *pins) install(ctx context.Context) (err error) {
	aws := &karpentersim.AWS{EC2: p.rig.EC2, Region: p.settings.Region}
	aws.Release(oldPin, "1.34")
	if p.shop, err = p.rig.InstallKarpenter(ctx, p.settings.Name, aws); err != nil {
		return err
	}
	helm := map[string]string{"app.kubernetes.io/managed-by": "Helm"}
	if err := errors.Join(
		p.shop.AddClass(ctx, karpentersim.Class{Name: "default", Alias: oldPin}),
		p.shop.AddPool(ctx, karpentersim.Pool{Name: "general", Class: "default", Nodes: 2, Budgets: []karpentersim.Budget{{Nodes: "50%"}}}),
		p.shop.AddClass(ctx, karpentersim.Class{Name: "gpu", Alias: oldPin, Labels: helm}),
		p.shop.AddPool(ctx, karpentersim.Pool{Name: "training", Class: "gpu", Variant: karpentersim.X86Nvidia, Nodes: 2}),
		p.shop.Run(ctx),
	); err != nil {
		return err
	}
	p.shop.JoinTime = 2 * time.Minute
	return p.show("Two EC2NodeClasses pin a release. Helm owns gpu", p.visit(ctx, fleet.Visit{DryRun: true}))
}

func (p *pins) soak(ctx context.Context) error {
	p.shop.AWS.Release(newPin, "1.34", "1.35")
	findings, err := p.pass(ctx, event.SweepInterval)
	return errors.Join(err, p.show("AWS recommends a new release, and it soaks", findings))
}

func (p *pins) propose(ctx context.Context) error {
	// Karpenter answers a write while the sweep pauses for it.
	p.rig.Clock.OnAdvance(func() { p.simErr = errors.Join(p.simErr, p.shop.Run(ctx)) })
	findings, err := p.pass(ctx, time.Duration(p.settings.Soak))
	if err := errors.Join(err, p.show("Five days later, a spare node tries it for each kind of node", findings)); err != nil {
		return err
	}
	_, err = p.pass(ctx, event.SweepInterval)
	p.showMessages("Both became Ready and are deleted, and amiferry proposes the release")
	return err
}

func (p *pins) adopt(ctx context.Context) error {
	adopt := rollout.Command{Verb: rollout.Adopt, Names: []string{"default"}, At: p.rig.Clock.Now()}
	return p.show("amiferry adopt default", p.visit(ctx, fleet.Visit{Command: adopt}))
}

func (p *pins) follow(ctx context.Context) error {
	for _, heading := range []string{"The next sweep moves the pin", "Karpenter replaces the nodes, one at a time", "All of its nodes have followed"} {
		findings, sweepErr := p.pass(ctx, event.SweepInterval)
		var own []finding.Finding
		for _, f := range findings {
			if f.Name() == "default" {
				own = append(own, f)
			}
		}
		nodes, nodesErr := p.shop.Fleet(ctx, "general")
		if err := errors.Join(p.simErr, sweepErr, nodesErr, p.show(heading, own)); err != nil {
			return err
		}
		fmt.Fprintf(p.Out, "\nReady nodes in pool general: %s\n", nodes)
	}
	p.rig.TakeMessages()
	return nil
}

func (p *pins) upgrade(ctx context.Context) error {
	if err := p.show("amiferry check --cluster shop --kubernetes-version 1.35", p.rig.Fleet().CheckUpgrade(ctx, p.settings, "1.35")); err != nil {
		return err
	}
	p.shop.API.SetVersion("1.35")
	_, err := p.pass(ctx, event.SweepInterval)
	p.showMessages("The cluster is upgraded all the same. gpu's pin is dead, and its class says Ready")
	return err
}

// pass lets time go by, and then is a sweep.
func (p *pins) pass(ctx context.Context, d time.Duration) ([]finding.Finding, error) {
	p.rig.Clock.Advance(d)
	return p.rig.Sweep(ctx)
}

func (p *pins) visit(ctx context.Context, v fleet.Visit) []finding.Finding {
	v.Cluster = p.settings
	return p.rig.Fleet().Run(ctx, v).Findings
}

func (p *pins) show(heading string, findings []finding.Finding) error {
	p.heading(heading)
	return p.Findings(finding.InCluster("", findings))
}
