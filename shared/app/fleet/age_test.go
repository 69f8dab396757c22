package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const tooOld = "warning NodesTooOld"

// toldOfAge sweeps a few times, and lists the reasons of what the messages said about nodes.
func toldOfAge(w ft.World) (told []finding.Reason) {
	for range 3 {
		w.Pass(5 * time.Minute)
	}
	for _, m := range w.TakeMessages() {
		for _, f := range m.Findings {
			if f.Object == "nodes" && !f.Reason.FailedLook() && f.Reason != finding.NodesNotFound && (f.Reason != finding.Cleared || f.Key == "cluster/k.example.com/nodes/NodesTooOld") {
				told = append(told, f.Reason)
			}
		}
	}
	return told
}

func TestMaxAgeWarnsOnceAndClearsOnlyAfterALook(t *testing.T) {
	w := ft.New(t, "clusters: [{name: k.example.com, kind: kops, region: eu-west-1, mode: report, maxAge: 90d}]")
	start := func(cluster, group string, days int) []string {
		id := nodesim.Publish(w.EC2, rig.Region, "base", w.Clock.Now().AddDate(0, 0, -days))
		return nodesim.Add(w.EC2, nodesim.Group{Platform: inventory.Kops, Region: rig.Region, Cluster: cluster, Name: group, Image: id, Count: 2})
	}
	stop := func(ids []string) {
		for _, id := range ids {
			w.EC2.Terminate(id, "")
		}
	}
	w.EC2.AddGroup(rig.Region, cloud.Group{Name: "spare", Off: true, Launches: make([]cloud.Launch, 1), Tags: map[string]string{"KubernetesCluster": "k.example.com"}})
	start("other.example.com", "nodes", 900)
	old := slices.Concat(start("k.example.com", "a", 100), start("k.example.com", "b", 400))
	ft.Equal(t, "at first", toldOfAge(w), []finding.Reason{finding.NodesTooOld})
	ft.Says(t, w.Tick(), tooOld, "4 of 4 nodes booted from an image that is over the maxAge of 90d. Group b has 2")

	w.Clock.Advance(48 * time.Hour)
	stop(old[2:])
	ft.Equal(t, "as days pass and the groups change", toldOfAge(w), nil)

	stop(old[:2])
	ft.Equal(t, "with no node found", slices.Contains(toldOfAge(w), finding.Cleared), false)
	start("k.example.com", "a", 10)
	for action, failure := range map[string]*ec2sim.Error{"DescribeInstances": ec2sim.ErrDenied, "DescribeImages": ec2sim.ErrThrottled} {
		w.EC2.Fail(action, "", -1, failure)
		ft.Equal(t, "while "+action+" fails", toldOfAge(w), nil)
		w.EC2.Heal()
	}
	ft.Equal(t, "after a look", toldOfAge(w), []finding.Reason{finding.Cleared})
}

func TestMaxAgeSaysWhatHoldsAMachineSet(t *testing.T) {
	for settings, want := range map[string]string{
		"mode: follow":  "their set has moved on, and nothing replaces nodes that run",
		"mode: propose": "the edit that amiferry proposed for machineset/worker is not merged",
		"mode: follow, window: {days: [sun], from: '01:00', to: '02:00'}": "machineset/worker is held (WindowClosed)",
	} {
		t.Run(settings, func(t *testing.T) {
			const entry = "clusters: [{name: live, region: eu-west-1, kubeconfigSecret: s, canary: false, maxAge: 90d, %s}]"
			w := ft.New(t, entry, "mode: follow")
			first, err := okdsim.Publish(w.EC2, okdsim.Stream("9.0.20250510-0"))
			ft.Must(t, err)
			c, err := w.Install(t.Context(), "live", okdsim.Options{Stream: first.JSON})
			ft.Must(t, err)
			ft.Must(t, c.AddSet(t.Context(), okdsim.Set{Name: "worker", AMI: okd.AMI{ID: first.Source(image.X86).ID}, Replicas: 2}))
			w.Settle()
			ft.Must(t, w.Launch(t.Context(), c))
			ft.Says(t, w.Tick(), tooOld, "machineset/worker stays on that image")

			w.Configure(entry, settings)
			next, err := okdsim.Publish(w.EC2, okdsim.Stream("9.0.20260820-0"))
			ft.Must(t, err)
			ft.Must(t, c.SetStream(t.Context(), next.JSON))
			w.Settle()
			ft.Says(t, w.Tick(), tooOld, "worker has 2 on 9.0.20250510-0, 479 days old: "+want)
		})
	}
}

func TestMaxAgeSaysThatADriftIsBlocked(t *testing.T) {
	w := ft.New(t, "clusters: [{name: shop, kind: karpenter, region: eu-west-1, eksCluster: eks-shop, mode: report, maxAge: 30d}]")
	aws := &karpentersim.AWS{EC2: w.EC2, Region: rig.Region}
	aws.Release("al2023@v20260828", "1.34")
	c, err := w.InstallKarpenter(t.Context(), "shop", aws)
	ft.Must(t, err)
	ft.Must(t, c.AddClass(t.Context(), karpentersim.Class{Name: "default", Alias: "al2023@v20260828"}))
	ft.Must(t, c.Run(t.Context()))
	ft.Says(t, w.Tick(), "ok NodesWithinAge", "Running nodes: 0")

	old := nodesim.Publish(w.EC2, rig.Region, "amazon-eks-node-al2023-x86_64-standard-1.34-v20260601", w.Clock.Now().AddDate(0, 0, -92))
	nodesim.Add(w.EC2,
		nodesim.Group{Platform: inventory.Karpenter, Region: rig.Region, Cluster: "eks-shop", Name: "general", Image: old},
		nodesim.Group{Platform: inventory.NodeGroup, Region: rig.Region, Cluster: "eks-shop", Name: "system", Image: old})
	ft.Says(t, w.Tick(), tooOld, "their drift is blocked or under way. Group system has 1 on v20260601, 92 days old: amiferry looks after node groups only in a cluster of kind eks")
}

func TestMaxAgeFindsAKarpenterClusterByItsClaims(t *testing.T) {
	w := ft.New(t, "clusters: [{name: live, kind: karpenter, region: eu-west-1, kubeconfigSecret: s, maxAge: 30d}]")
	aws := &karpentersim.AWS{EC2: w.EC2, Region: rig.Region}
	aws.Release("al2023@v20260828", "1.34")
	c, err := w.InstallKarpenter(t.Context(), "eks-shop", aws)
	ft.Must(t, err)
	w.Alias("live", "eks-shop")
	ft.Must(t, c.AddClass(t.Context(), karpentersim.Class{Name: "default", Alias: "al2023@v20260828"}))
	ft.Must(t, c.AddPool(t.Context(), karpentersim.Pool{Name: "general", Class: "default", Nodes: 2}))
	ft.Must(t, c.Run(t.Context()))
	w.Clock.Advance(40 * 24 * time.Hour)
	aws.Release("al2023@v20261008", "1.34")
	ft.Says(t, w.Tick(), tooOld, "Group general has 2 on v20260828, 40 days old: the edit that amiferry proposed for ec2nodeclass/default is not merged")
	ft.Equal(t, "nodes under the entry's name", len(w.Fleet().Nodes(t.Context(), w.Config.Clusters).Configured()["live"]), 2)
}
