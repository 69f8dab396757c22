package parameter_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// newNeighbours has the kops cluster prod, whose parameter holds build 1, and the Karpenter cluster shop, whose class has one term.
func newNeighbours(t *testing.T, term func(*world) ks.Term) (*world, rig.EKS) {
	w := newWorld(t, "")
	w.sweeps(1)
	w.staging = nil
	w.Configure("%s\nclusters: [{name: shop, kind: karpenter, region: eu-west-1, eksCluster: shop}, {name: prod, kind: kops, region: eu-west-1, publish: {cis: /prod}}]", cis)
	shop, err := w.InstallKarpenter(t.Context(), "shop", &ks.AWS{EC2: w.EC2, Region: rig.Region})
	rigtest.Must(t, errors.Join(err, shop.AddClass(t.Context(), ks.Class{Name: "default", Terms: []ks.Term{term(w)}})))
	return w, shop
}

func byName(*world) ks.Term { return ks.Term{SSMParameter: x86} }

func byID(w *world) ks.Term { return ks.Term{ID: w.id("1")} }

func TestAnotherClustersClassKeepsAWriteAProposal(t *testing.T) {
	for name, term := range map[string]func(*world) ks.Term{
		"by name": byName,
		"by ARN": func(*world) ks.Term {
			return ks.Term{SSMParameter: fmt.Sprintf("arn:aws:ssm:%s:%s:parameter%s", rig.Region, ec2sim.Account, x86)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, shop := newNeighbours(t, term)
			rigtest.Says(t, w.follow("2"), "warning EditProposed", "publish: {cis: /images/shop/cis}")
			w.finds(w.command(rollout.Adopt, "", "/prod"), "attention NotDone")
			w.sweeps(2)
			w.holds(x86, "1")

			rigtest.Must(t, shop.Client.Patch(t.Context(), ks.Classes, "default", map[string]any{"spec": map[string]any{"amiSelectorTerms": []ks.Term{byID(w)}}}))
			w.sweeps(2)
			w.holds(x86, "2")
		})
	}
}

func TestAClusterWhoseClassesWereNeverReadHoldsAWrite(t *testing.T) {
	w, shop := newNeighbours(t, byID)
	down := func(kubesim.Request) error { return errors.New("down") }
	shop.API.Before = down
	rigtest.Says(t, w.follow("2"), "waiting AwaitingCluster", "shop")
	w.holds(x86, "1")

	shop.API.Before = nil
	w.sweeps(2)
	shop.API.Before = down
	w.follow("3")
	w.holds(x86, "3")
}

func TestWithNoStackTheOtherClusterIsAsked(t *testing.T) {
	for want, term := range map[string]func(*world) ks.Term{"1": byName, "2": byID} {
		w, _ := newNeighbours(t, term)
		clusters := w.Config.Clusters
		w.Config.Clusters = nil
		w.follow("2")
		w.Config.Clusters = clusters
		w.Fleet().With(fleet.NewDirectory(t.Context(), clusters, w.Connect)).Run(t.Context(), fleet.Visit{Cluster: *w.settings()})
		w.holds(x86, want)
	}
}

func TestKarpenterOnKopsNeedsThePathAdopted(t *testing.T) {
	w := newWorld(t, "")
	w.sweeps(1)
	w.finds(w.command(rollout.Adopt, "", "/prod"), "changed Adopted") // when that cost no node
	nodesim.Add(w.EC2, nodesim.Group{
		Platform: inventory.Kops, Region: rigtest.Home, Cluster: "prod", Name: "spot", Image: w.id("1"), Tags: map[string]string{"karpenter.k8s.aws/ec2nodeclass": "spot"},
	})
	rigtest.Says(t, w.follow("2"), "warning EditProposed", "amiferry adopt "+x86)
	w.holds(x86, "1")
	w.finds(w.command(rollout.Adopt, ""), "attention NotDone")
	rigtest.Says(t, w.command(rollout.Adopt, "", "/prod"), "changed Adopted", "spot")
	w.sweeps(1)
	w.holds(x86, "2")

	w.give(control.Deny, "cis@2")
	rigtest.Says(t, w.sweeps(1), "attention ImageDenied", "rollback "+x86)
	w.holds(x86, "2")
}
