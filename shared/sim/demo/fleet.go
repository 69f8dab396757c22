package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

const (
	fleetConfig = `region: eu-west-1
clusters:
  - {name: shop-staging, kind: karpenter, eksCluster: shop-staging, mode: follow}
  - {name: shop-prod, kind: karpenter, eksCluster: shop-prod, mode: follow, after: [shop-staging]}
  - {name: payments, kind: karpenter, eksCluster: payments, mode: follow, after: [shop-staging]}
  - {name: ml-training, kind: karpenter, eksCluster: ml-training, mode: propose}
  - {name: core-staging, kubeconfigSecret: amiferry/core-staging}
  - name: core-prod
    kubeconfigSecret: amiferry/core-prod
    after: [core-staging]
    window: {days: [thu], from: "14:00", to: "16:00"}
  - {name: warehouse, kubeconfigSecret: amiferry/warehouse}
`
	springPin, summerPin, newestPin     = "al2023@v20260409", "al2023@v20260714", "al2023@v20260825"
	ancientCore, springCore, newestCore = "9.0.20250510-0", "10.0.20260615-0", "10.0.20260812-0"
	fleetVersion                        = "1.34"
	stackActor                          = "arn:aws:lambda:eu-west-1:" + ec2sim.Account + ":function:reconcile"
)

// company is a fleet on the morning of a rollout.
type company struct {
	*rig.Rig
	aws *karpentersim.AWS
	eks []rig.EKS
	okd map[string]*rig.Cluster
}

// Fleet plays a company's morning, and reads its status in the middle of a rollout.
func Fleet(ctx context.Context) (status.Status, error) {
	cfg, err := config.Parse("demo", []byte(fleetConfig))
	if err != nil {
		return status.Status{}, err
	}
	c := &company{Rig: rig.New(cfg), okd: map[string]*rig.Cluster{}}
	c.aws = &karpentersim.AWS{EC2: c.EC2, Region: rig.Region}
	ctx = notify.As(ctx, stackActor, rig.Region)
	for _, scene := range []func(context.Context) error{c.installEKS, c.installOKD, c.giveControls, c.rollOut} {
		if err := scene(ctx); err != nil {
			return status.Status{}, err
		}
	}
	wire := func(ledger.Store) (jobs.Organization, fleet.Fleet) { return c.Organization(env.CLI), c.Fleet() }
	reader := status.Reader{Stacks: c, Local: &ledger.Memory{}, Wire: wire, Ages: true}
	reader.Org, reader.Fleet = wire(nil)
	return reader.Read(ctx, cfg.Clusters, ""), nil
}

// Stack is the rig's, for status.Reader.
func (c *company) Stack() (stack.Stack, error) { return stack.Stack{Ledger: c.Ledger}, nil }

// release has AWS recommend a pin, whose images are as old as its name says.
func (c *company) release(pin string) error {
	c.aws.Release(pin, fleetVersion)
	version := pin[strings.Index(pin, "@")+1:]
	built, err := time.Parse("v20060102", version)
	for _, img := range c.EC2.Images(rig.Region) {
		if strings.HasSuffix(img.Name, version) {
			c.EC2.EditImage(img.Ref, func(img *ec2sim.Image) { img.Created = built })
		}
	}
	return err
}

func (c *company) installEKS(ctx context.Context) error {
	err := errors.Join(c.release(springPin), c.release(summerPin))
	for _, each := range []struct {
		name, pin, budget string
		nodes             int
	}{
		{"shop-staging", summerPin, "100%", 14}, {"shop-prod", summerPin, "15%", 120}, {"payments", summerPin, "10%", 36}, {"ml-training", springPin, "10%", 22},
	} {
		cluster, installErr := c.InstallKarpenter(ctx, each.name, c.aws)
		if installErr != nil {
			return installErr
		}
		err = errors.Join(err,
			cluster.AddClass(ctx, karpentersim.Class{Name: "default", Alias: each.pin}),
			cluster.AddPool(ctx, karpentersim.Pool{Name: "general", Class: "default", Nodes: each.nodes, Budgets: []karpentersim.Budget{{Nodes: each.budget}}}),
			cluster.Run(ctx),
		)
		if settings, _ := c.Config.Cluster(each.name); settings.Mode == config.Follow {
			c.Fleet().Run(ctx, fleet.Visit{Cluster: settings, Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"default"}, At: c.Clock.Now()}})
		}
		cluster.JoinTime, c.eks = 4*time.Minute, append(c.eks, cluster)
	}
	return err
}

func (c *company) installOKD(ctx context.Context) error {
	ancient, ancientErr := okdsim.Publish(c.EC2, okdsim.Stream(ancientCore))
	spring, springErr := okdsim.Publish(c.EC2, okdsim.Stream(springCore))
	err := errors.Join(ancientErr, springErr)
	for _, each := range []struct {
		name    string
		release okdsim.Release
		nodes   int
	}{{"core-staging", spring, 6}, {"core-prod", spring, 42}, {"warehouse", ancient, 9}} {
		cluster, installErr := c.Install(ctx, each.name, okdsim.Options{InfraID: each.name + "-x7k2p", Stream: each.release.JSON})
		if installErr != nil {
			return installErr
		}
		installed := cluster.AddInstallerCopy(each.release.Source(image.X86))
		err = errors.Join(err, cluster.AddSet(ctx, okdsim.Set{Name: "worker", AMI: okd.AMI{ID: installed.ID}, Replicas: each.nodes}), c.Launch(ctx, cluster))
		cluster.JoinTime, c.okd[each.name] = 4*time.Minute, cluster
	}
	return errors.Join(err, c.sweep(ctx))
}

func (c *company) giveControls(ctx context.Context) error {
	freeze := control.Control{Kind: control.Freeze, Cluster: "payments", Comment: "Month-end close. Ask the payments on-call first."}
	_, err := c.Give(ctx, freeze, 72*time.Hour)
	return err
}

// rollOut brings a release of each line, and stops while shop-prod's nodes are being replaced.
func (c *company) rollOut(ctx context.Context) error {
	next, err := okdsim.Publish(c.EC2, okdsim.Stream(newestCore))
	err = errors.Join(err, c.release(newestPin), c.okd["core-staging"].SetStream(ctx, next.JSON), c.okd["core-prod"].SetStream(ctx, next.JSON))
	// Somebody adds a set by hand, with an image that has since been deleted.
	err = errors.Join(err, c.okd["warehouse"].AddSet(ctx, okdsim.Set{Name: "scanners", AMI: okd.AMI{ID: "ami-0d15ea5ed0c0ffee1"}}))
	const patience, partWay, busySweeps = 100, 36, 12
	shop, id := c.eks[1], c.aws.Image(newestPin, fleetVersion, karpentersim.X86).ID
	for round := 0; err == nil && shop.Nodes[id] < partWay; round++ {
		switch {
		case round == patience:
			return fmt.Errorf("%s did not reach %s", newestPin, shop.Name)
		case round < busySweeps || shop.Nodes[id] == 0:
			err = c.sweep(ctx)
		default: // only Karpenter has work left
			c.Clock.Advance(shop.JoinTime)
			err = shop.Run(ctx)
		}
	}
	staging := c.okd["core-staging"]
	return errors.Join(err, staging.Scale(ctx, "worker", 8), c.Launch(ctx, staging), c.sweep(ctx))
}

// sweep lets the clusters' controllers act, and then is one.
func (c *company) sweep(ctx context.Context) (err error) {
	c.Clock.Advance(event.SweepInterval)
	for _, cluster := range c.eks {
		err = errors.Join(err, cluster.Run(ctx))
	}
	for _, settings := range c.Config.Clusters {
		if cluster := c.okd[settings.Name]; cluster != nil {
			err = errors.Join(err, c.Launch(ctx, cluster))
		}
	}
	_, sweepErr := c.Sweep(ctx)
	return errors.Join(err, sweepErr)
}
