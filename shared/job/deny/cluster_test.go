package deny_test

import (
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// oneCluster takes the ids in deny.
const oneCluster = "region: eu-west-1\nclusters: [{name: prod, kubeconfigSecret: prod, canary: false, deny: [%s]}]"

// world is an account with no members, whose cluster has booted one release and then another.
type world struct {
	ft.World
	cluster   *rig.Cluster
	good, bad image.Ref
}

func newWorld(t *testing.T) world {
	w := world{World: ft.New(t, oneCluster, "")}
	good, err := okdsim.Publish(w.EC2, okdsim.Stream("9.0.20250510-0"))
	ft.Must(t, err)
	w.cluster, err = w.Install(t.Context(), "prod", okdsim.Options{InfraID: "prod-x7k2p", Stream: good.JSON})
	ft.Must(t, err)
	ft.Must(t, w.cluster.AddSet(t.Context(), okdsim.Set{Name: "worker", AMI: okd.AMI{ID: good.Source(image.X86).ID}}))
	w.Settle()
	bad, err := okdsim.Publish(w.EC2, okdsim.Stream("9.0.20250710-0"))
	ft.Must(t, err)
	ft.Must(t, w.cluster.SetStream(t.Context(), bad.JSON))
	w.Settle()
	w.good, w.bad = good.Source(image.X86), bad.Source(image.X86)
	w.boots("at the start", w.bad)
	return w
}

func (w world) boots(when string, source image.Ref) {
	w.T.Helper()
	set, err := w.cluster.Set(w.T.Context(), "worker")
	ft.Must(w.T, err)
	ft.Equal(w.T, "the set's image "+when, set.AMI().ID, w.CopyOf(source, ft.Home).ID)
}

func TestAClustersDenyOutlastsTheCopy(t *testing.T) {
	for name, earlierRelease := range map[string]bool{"registered when it was made": false, "made by an earlier release": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if earlierRelease {
				w.Ledger.Wipe()
			}
			c := w.CopyOf(w.bad, ft.Home).Ref
			w.Configure(oneCluster, c.ID)
			w.Settle()
			w.boots("once the copy is denied", w.good)
			w.EC2.Deregister(c)
			w.Settle()
			w.Settle()
			w.boots("once it has gone", w.good)
			ft.Equal(t, "copies", len(w.EC2.Copies(ft.Home)), 1)
		})
	}
}

func TestASourceThatHasGoneIsKnownByItsCopy(t *testing.T) {
	w := newWorld(t)
	w.Ledger.Wipe()
	w.EC2.Deregister(w.bad)
	ft.Equal(t, "absent", w.Jobs().Mirrors.Denials.Look(t.Context(), []string{w.bad.ID}).Absent(w.bad.ID), false)
}

func TestAClusterReportsAnIDThatNamesNothing(t *testing.T) {
	const typo = "ami-0123456789abcdef0"
	w := newWorld(t)
	w.Configure(oneCluster, typo+", "+w.good.ID)
	w.Ledger.Wipe()
	var unknown []string
	for _, f := range w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0], DryRun: true}).Findings {
		if f.Reason == finding.DenyUnknown && f.State == finding.Warning {
			unknown = append(unknown, f.Name())
		}
	}
	ft.Equal(t, "reported", unknown, []string{typo})
	records, err := w.Ledger.List(t.Context(), "denied")
	ft.Must(t, err)
	ft.Equal(t, "records after a dry run", records, nil)
}

func TestADenyOutlastsTheInstallersCopy(t *testing.T) {
	w := newWorld(t)
	installers := w.cluster.AddInstallerCopy(w.bad)
	w.Configure(oneCluster, installers.ID)
	w.Settle()
	w.boots("once the installer's copy is denied", w.good)
	w.EC2.Deregister(installers.Ref)
	w.Settle()
	w.Settle()
	w.boots("once it has gone", w.good)
}

func TestACopyThatPackerMadeDeniesItsSource(t *testing.T) {
	w := ft.New(t, `mirrors: [{name: cis, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1]}]`)
	source := w.Release("cis-1", func(img *ec2sim.Image) { img.Owner, img.Public = ec2sim.Account, false })
	for name, same := range map[string]bool{"cis-1": true, "cis-1-with-agents": false} {
		made := w.Release(name, func(img *ec2sim.Image) {
			img.Owner, img.Public, img.Region, img.CopiedFrom, img.CopiedFromRegion = ec2sim.Account, false, ft.Home, source.ID, source.Region
		})
		wider, err := w.Jobs().Mirrors.Denials.Look(t.Context(), []string{made.ID}).Widen([]string{made.ID})
		ft.Must(t, err)
		ft.Equal(t, name+" denies the source", slices.Contains(wider, source.ID), same)
		named, err := w.Resolver().Resolve(t.Context(), made.ID)
		ft.Must(t, err)
		ft.Equal(t, name+" names its release", named.Name == "cis@1", same)
	}
}
