package nodegroup_test

import (
	"fmt"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func byObject(found []finding.Finding) map[string][]string {
	gists := map[string][]string{}
	for i, gist := range ft.Gist(found) {
		gists[found[i].Object] = append(gists[found[i].Object], gist)
	}
	return gists
}

func TestReportMode(t *testing.T) {
	w := newWorld(t)
	w.Config.Clusters[0].Mode = config.Report
	w.eks.Release(nextAlias)
	w.EC2.Deregister(w.aws.Image(oldAlias, "1.34", ks.Arm))
	own := w.Release("ours", func(img *ec2sim.Image) { img.Region = rig.Region })
	for _, g := range []group{
		{Name: "current", Release: next}, {Name: "behind", Release: old}, {Name: "failed", Release: next, Nodes: 1},
		{Name: "gone", Release: old, AMIType: "AL2023_ARM_64_STANDARD"}, {Name: "sick", Release: next, Issues: map[string]string{"Ec2SubnetNotFound": "No subnet."}},
		{Name: "windows", Release: "1.34-2026.08.01", AMIType: "WINDOWS_CORE_2022_x86_64"}, {Name: "al2", Release: old, AMIType: "AL2_x86_64"},
		{Name: "custom", Release: own.ID, AMIType: "CUSTOM"}, {Name: "custom-gone", Release: "ami-0123456789abcdef0", AMIType: "CUSTOM"},
	} {
		w.prod.Add(g)
	}
	w.EC2.AddTemplate(ec2sim.LaunchTemplate{Name: "plain", Region: rig.Region, Versions: []cloud.Template{{Image: "ami-0123456789abcdef0"}}})
	w.EC2.AddGroup(rig.Region, cloud.Group{Name: "plain", Tags: map[string]string{"kubernetes.io/cluster/prod": "owned"}, Launches: []cloud.Launch{{Template: cloud.TemplateRef{Name: "plain", Version: "1"}}}})
	w.Tick()

	// It starts and fails between two looks. It keeps the release, as for a new launch template, so it says nothing of that.
	w.prod.Fate = always(groupsim.NeverJoins)
	ft.Must(t, w.prod.Update("failed", groupsim.Request{Version: "1.34", Release: next}))
	ft.Equal(t, "findings", byObject(w.Pass(w.eks.FailTime)), map[string][]string{
		"nodegroup/current": {"ok ImageInOrder"}, "nodegroup/behind": {"ok ImageInOrder", "warning EditProposed"}, "nodegroup/failed": {"attention UpdateFailed"},
		"nodegroup/gone": {"attention ImageNotFound", "warning EditProposed"}, "nodegroup/sick": {"attention GroupUnhealthy"},
		"nodegroup/windows": {"warning ImageUnchecked"}, "nodegroup/al2": {"warning ImageUnchecked"},
		"nodegroup/custom": {"ok ImageInOrder"}, "nodegroup/custom-gone": {"attention ImageNotFound"}, "autoscalinggroup/plain": {"attention ImageNotFound"},
	})
	ft.Equal(t, "images that pruning keeps", w.Fleet().Usage(t.Context(), w.Config.Clusters[0]).Named[own.ID], "nodegroup/custom")
	w.updated(w.prod, "failed:failed")
}

func TestAnUpdateThatKeepsTheReleaseHidesNoDeny(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.Config.Clusters[0].Deny = []string{oldAlias}
	w.prod.Edit("a", func(g *group) { g.Reconfiguring = true })
	ft.Equal(t, "during an update of its config", ft.Gist(w.sweeps(1)), []string{"warning ImageDenied"})

	w.prod.Edit("a", func(g *group) { g.Reconfiguring = false })
	ft.Must(t, w.prod.Update("a", groupsim.Request{Release: old}))
	ft.Says(t, w.visit(w.prod, fleet.Visit{}).Findings, "warning ImageDenied", old)
}

func TestDenyAndRecall(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	w.Configure("clusters: ["+entry+"prod, eksCluster: prod, deny: [%s]}]", next)
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(2), "ok ImageDenied", nextAlias)
	w.updated(w.prod, "")
	w.eks.Release(lastAlias)
	w.sweeps(3)
	w.eks.Release(oldAlias)
	ft.Says(t, w.sweeps(2), "warning PinNotRecommended", "amiferry rollback nodegroup/a --to "+old)
	w.updated(w.prod, "a")
}

func TestAClusterThatEKSLacks(t *testing.T) {
	w := newWorld(t)
	ft.Says(t, w.sweeps(1), "warning NothingChecked", "")
	w.Config.Clusters[0].EKSCluster = "typo"
	ft.Equal(t, "findings", ft.Gist(w.sweeps(1)), []string{"attention EKSClusterMissing"})
}

func (w *world) installKarpenter(name string) rig.EKS {
	c, err := w.InstallKarpenter(w.T.Context(), name, w.aws)
	ft.Must(w.T, err)
	ft.Must(w.T, c.AddClass(w.T.Context(), ks.Class{Name: "a", Alias: oldAlias}))
	ft.Must(w.T, c.AddPool(w.T.Context(), ks.Pool{Name: "a", Class: "a", Nodes: 1, Budgets: []ks.Budget{{Nodes: "100%"}}}))
	ft.Must(w.T, c.Run(w.T.Context()))
	return c
}

func TestAClassAndAGroupOfOneName(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	c := w.installKarpenter("prod")
	w.Config.Clusters[0].Canary = new(false)
	adopt := func(names ...string) []string {
		return ft.Gist(w.visit(w.prod, fleet.Visit{Command: rollout.Command{Verb: rollout.Adopt, Names: names, At: w.Clock.Now()}}).Findings)
	}
	ft.Equal(t, "a wrong group", adopt("a", "nodegroup/typo"), []string{"attention NoSuchObject"})
	ft.Equal(t, "a wrong class", adopt("typo", "nodegroup/a"), []string{"attention NoSuchNodeClass"})
	w.eks.Release(nextAlias)
	found := byObject(w.sweeps(4))
	ft.Equal(t, "the class, which is not adopted", found["ec2nodeclass/a"], []string{"ok NodeJoined", "warning EditProposed"})
	ft.Equal(t, "the group", found["nodegroup/a"], []string{"ok ImageInOrder"})
	ft.Equal(t, "adopt", adopt("a"), []string{"changed Adopted"})
	for range 6 {
		w.sweeps(1)
		ft.Must(t, c.Run(t.Context()))
	}
	class, err := c.Class(t.Context(), "a")
	ft.Must(t, err)
	ft.Equal(t, "alias", class.Alias(), nextAlias)
}

func TestEitherKindComesAfterTheOther(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	const classes = "{kind: karpenter, region: eu-west-1, name: "
	w.Configure("clusters: [" + entry + "prod, eksCluster: prod, after: [first]}, " + classes + "first, eksCluster: first}, " + classes + "third, eksCluster: third, after: [prod]}]")
	first := w.installKarpenter("first")
	w.installKarpenter("third")
	third := func() []finding.Finding { return w.visit(&groupsim.Cluster{Name: "third"}, fleet.Visit{}).Findings }
	w.eks.Release(nextAlias)
	w.sweeps(3)
	w.updated(w.prod, "")
	ft.Says(t, third(), "waiting AwaitingCluster", "prod")
	ft.Must(t, first.SetAlias(t.Context(), "a", nextAlias))
	for range 8 {
		ft.Must(t, first.Run(t.Context()))
		w.sweeps(1)
	}
	w.updated(w.prod, "a")
	ft.Says(t, third(), "warning EditProposed", nextAlias)
}

func TestAccessIsAskedForOnlyWhereKarpenterHasNodes(t *testing.T) {
	w := newWorld(t, group{Name: "a", Nodes: 1})
	ft.Equal(t, "with none", ft.Gist(w.sweeps(1)), []string{"ok ImageInOrder"})
	w.EC2.AddInstance(ec2sim.Instance{Region: rig.Region, Tags: map[string]string{"kubernetes.io/cluster/prod": "owned", "karpenter.k8s.aws/ec2nodeclass": "default"}})
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweeps(1), "attention ClusterUnreachable", "")
	w.updated(w.prod, "a")
	if out := w.visit(w.prod, fleet.Visit{DryRun: true}); !out.Partial || out.Releases != nil {
		t.Errorf("a cluster that is half read must not vouch, and got %+v", out)
	}
}

func TestBudgetOfASettledCluster(t *testing.T) {
	const groups, fewMore = 100, 8
	w := newWorld(t)
	for i := range groups {
		w.prod.Add(group{Name: fmt.Sprint("g", i), Release: old, Nodes: 2})
	}
	w.do(rollout.Adopt, w.prod.Names()...)
	w.eks.Release(nextAlias)
	for _, name := range w.prod.Names() {
		ft.Must(t, w.prod.Put(name, next))
	}
	w.sweeps(2)
	version := func() int64 {
		item, err := w.Ledger.Get(t.Context(), "nodegroups", "eu-west-1/prod")
		ft.Must(t, err)
		t.Log("bytes in the record:", len(item.Body))
		return item.Version
	}
	before := version()
	w.eks.TakeCalls()
	w.EC2.TakeCalls()
	ft.Equal(t, "findings", len(w.sweeps(1)), groups)
	eks, others := w.eks.TakeCalls(), w.EC2.TakeCalls()
	ft.Equal(t, "calls to EKS", len(eks), groups+1)
	ft.Equal(t, "writes to the record", version()-before, 0)
	if t.Log("other calls:", len(others)); len(others) > fewMore {
		t.Errorf("got %v", others)
	}
}
