package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

const stopConfig = `region: eu-west-1
clusters:
  - {name: staging, kubeconfigSecret: amiferry/staging}
  - {name: prod, kubeconfigSecret: amiferry/prod, after: [staging]}
  - {name: shop, kind: karpenter, eksCluster: shop, mode: follow}
mirrors:
  - name: scos
    source: {owner: "531415883065", name: "scos-*", region: us-east-1, architectures: [x86_64]}
    regions: [eu-west-1]
    publish: /images/scos
`

// The releases of the story. Each bad one gives Ready nodes, and so passes every gate.
const (
	GoodCoreOS = "9.0.20250510-0"
	BadCoreOS  = "9.0.20250910-0"
	GoodPin    = "al2023@v20260818"
	BadPin     = "al2023@v20260828"
)

// Company is two OKD clusters, a Karpenter cluster and a mirror.
type Company struct {
	*rig.Rig
	OKD  []*rig.Cluster
	Shop rig.EKS
}

// NewCompany installs what a config like the demo's names, on the good releases.
func NewCompany(ctx context.Context, cfg config.Config) (*Company, error) {
	c := &Company{Rig: rig.New(cfg)}
	release, err := okdsim.Publish(c.EC2, okdsim.Stream(GoodCoreOS))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"staging", "prod"} {
		cluster, err := c.Install(ctx, name, okdsim.Options{InfraID: name + "-x7k2p", Stream: release.JSON})
		if err != nil {
			return nil, err
		}
		installed := cluster.AddInstallerCopy(release.Source(image.X86))
		if err := cluster.AddSet(ctx, okdsim.Set{Name: "worker", AMI: okd.AMI{ID: installed.ID}, Replicas: 1}); err != nil {
			return nil, err
		}
		c.OKD = append(c.OKD, cluster)
	}
	aws := &karpentersim.AWS{EC2: c.EC2, Region: rig.Region}
	aws.Release(GoodPin, "1.34")
	if c.Shop, err = c.InstallKarpenter(ctx, "shop", aws); err != nil {
		return nil, err
	}
	err = errors.Join(
		c.Shop.AddClass(ctx, karpentersim.Class{Name: "default", Alias: GoodPin}),
		c.Shop.AddPool(ctx, karpentersim.Pool{Name: "general", Class: "default", Nodes: 6, Budgets: []karpentersim.Budget{{Nodes: "50%"}}}),
		c.Shop.Run(ctx),
	)
	shop, _ := cfg.Cluster("shop")
	c.Fleet().Run(ctx, fleet.Visit{Cluster: shop, Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"default"}, At: c.Clock.Now()}})
	return c, errors.Join(err, c.Pass(ctx, time.Hour))
}

// Release has upstream publish the bad releases.
func (c *Company) Release(ctx context.Context) error {
	c.Shop.AWS.Release(BadPin, "1.34")
	next, err := okdsim.Publish(c.EC2, okdsim.Stream(BadCoreOS))
	for _, cluster := range c.OKD {
		err = errors.Join(err, cluster.SetStream(ctx, next.JSON))
	}
	return err
}

// Pass lets the controllers and the sweeps run for a time.
func (c *Company) Pass(ctx context.Context, d time.Duration) (err error) {
	for range d / event.SweepInterval {
		c.Clock.Advance(event.SweepInterval)
		err = errors.Join(err, c.Shop.Run(ctx))
		for _, cluster := range c.OKD {
			err = errors.Join(err, c.Launch(ctx, cluster))
		}
		_, sweepErr := c.Sweep(ctx)
		err = errors.Join(err, sweepErr)
	}
	return err
}

// Boots has a row for each object and the parameter: where it is, its name, and its release.
func (c *Company) Boots(ctx context.Context) (rows [][]string) {
	for i, out := range c.Fleet().RunAll(ctx, fleet.Visits(c.Config.Clusters, true)) {
		for _, img := range out.Images {
			rows = append(rows, []string{"cluster " + c.Config.Clusters[i].Name, img.Object, img.Release})
		}
	}
	const parameter = "/images/scos/x86_64"
	for _, copied := range c.EC2.Copies(rig.Region) {
		if copied.ID == c.EC2.Parameter(rig.Region, parameter) {
			rows = append(rows, []string{"mirror scos", parameter, copied.Release()})
		}
	}
	return rows
}

// Stop lets two bad releases through every gate, and ends them with deny and rollback --from.
func Stop(ctx context.Context, screen Screen) error {
	cfg, err := config.Parse("demo", []byte(stopConfig))
	if err != nil {
		return err
	}
	company, err := NewCompany(ctx, cfg)
	if err != nil {
		return err
	}
	s := &stopping{demo{Screen: screen, rig: company.Rig}, company}
	fmt.Fprintf(s.Out, "%s\n\n%s", whatIsReal, stopConfig)
	if err := errors.Join(company.Release(ctx), company.Pass(ctx, 2*time.Hour)); err != nil {
		return err
	}
	company.TakeMessages()
	s.showBoots(ctx, "Two new releases gave Ready nodes, and reached everything. Then pods begin to fail")
	if err := s.deny(ctx, BadCoreOS, "pods lose DNS"); err != nil {
		return err
	}
	s.showMessages("A notification")
	s.showBoots(ctx, "The stack was woken. It has taken back what replaces no node")
	if err := errors.Join(s.deny(ctx, BadPin, "containerd hangs"), s.rollBack(ctx, BadPin), company.Pass(ctx, 2*time.Hour)); err != nil {
		return err
	}
	s.showBoots(ctx, "Two hours of sweeps later, with no deploy")
	return nil
}

type stopping struct {
	demo
	company *Company
}

func (s *stopping) showBoots(ctx context.Context, heading string) {
	s.heading(heading)
	s.Table([]string{"WHERE", "OBJECT", "RELEASE"}, s.company.Boots(ctx))
}

func (s *stopping) deny(ctx context.Context, release, comment string) error {
	s.heading(fmt.Sprintf("amiferry deny %s --comment %q", release, comment))
	given, err := s.rig.Give(ctx, control.Control{Kind: control.Deny, Target: release, Comment: comment}, 0)
	if err != nil {
		return err
	}
	users, _ := s.rig.Resolver().Users(ctx, given.Control)
	if err := s.Findings(append([]finding.Finding{given.Finding()}, users...)); err != nil {
		return err
	}
	_, err = s.rig.Deliver(ctx)
	return err
}

func (s *stopping) rollBack(ctx context.Context, release string) error {
	s.heading("amiferry rollback --from " + release)
	resolver := s.rig.Resolver()
	rel, err := resolver.Resolve(ctx, release)
	if err != nil {
		return err
	}
	visits, findings := controls.Rollbacks(rel, resolver.Uses(ctx, rel))
	for _, out := range resolver.Fleet.RunAll(ctx, visits) {
		findings = append(findings, out.Findings...)
	}
	return s.Findings(findings)
}
