package nodegroup_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// The releases, as aliases and as groups on Kubernetes 1.34 spell them.
const (
	oldAlias, old   = "al2023@v20260801", "1.34.1-20260801"
	nextAlias, next = "al2023@v20260808", "1.34.8-20260808"
	lastAlias, last = "al2023@v20260815", "1.34.15-20260815"
)

type group = groupsim.Group

// world has the cluster prod, in follow mode.
type world struct {
	ft.World
	aws  *ks.AWS
	eks  *groupsim.Sim
	prod *groupsim.Cluster
}

const entry = "{kind: eks, region: eu-west-1, mode: follow, name: "

// newWorld adopts each of the groups.
func newWorld(t *testing.T, groups ...group) *world {
	w := &world{World: ft.New(t, "clusters: ["+entry+"prod, eksCluster: prod}]")}
	w.aws = &ks.AWS{EC2: w.EC2, Region: rig.Region}
	w.eks = w.NodeGroups(w.aws)
	w.eks.Release(oldAlias)
	w.prod = w.eks.Add(groupsim.Cluster{Name: "prod"})
	w.adopt(w.prod, groups...)
	return w
}

// withStaging puts a cluster before prod.
func (w *world) withStaging(prodKeys string, groups ...group) *groupsim.Cluster {
	w.Configure("clusters: ["+entry+"prod, eksCluster: prod, after: [staging], %s}, "+entry+"staging, eksCluster: staging}]", prodKeys)
	staging := w.eks.Add(groupsim.Cluster{Name: "staging"})
	w.adopt(staging, groups...)
	return staging
}

func (w *world) adopt(c *groupsim.Cluster, groups ...group) {
	w.T.Helper()
	for _, g := range groups {
		if g.Release == "" {
			g.Release = old
		}
		c.Add(g)
		ft.Says(w.T, w.command(c, rollout.Command{Verb: rollout.Adopt}, g.Name), "changed Adopted", "")
	}
}

func (w *world) visit(c *groupsim.Cluster, v fleet.Visit) cluster.Outcome {
	v.Cluster, _ = w.Config.Cluster(c.Name)
	return w.Fleet().Run(w.T.Context(), v)
}

func (w *world) command(c *groupsim.Cluster, cmd rollout.Command, names ...string) []finding.Finding {
	w.Clock.Advance(time.Second)
	cmd.At = w.Clock.Now()
	for _, name := range names {
		cmd.Names = append(cmd.Names, "nodegroup/"+name)
	}
	return w.visit(c, fleet.Visit{Command: cmd}).Findings
}

func (w *world) do(verb rollout.Verb, names ...string) []finding.Finding {
	return w.command(w.prod, rollout.Command{Verb: verb}, names...)
}

// sweeps returns prod's findings at the last one.
func (w *world) sweeps(n int) (found []finding.Finding) {
	for range n {
		found = w.Pass(ft.Interval)
	}
	return slices.DeleteFunc(found, func(f finding.Finding) bool { return f.Cluster != "prod" })
}

// updated checks a cluster's updates in order, each as NAME or NAME:failed, and that amiferry's are as safe as EKS allows.
func (w *world) updated(c *groupsim.Cluster, want string) {
	w.T.Helper()
	type started struct {
		groupsim.Update
		name string
	}
	var all []started
	for _, name := range c.Names() {
		for _, u := range c.Group(name).Updates {
			all = append(all, started{u, name})
		}
	}
	slices.SortStableFunc(all, func(a, b started) int { return a.Started.Compare(b.Started) })
	var got []string
	for i, u := range all {
		got = append(got, u.name+map[string]string{"Failed": ":failed"}[u.Status])
		if u.Asked.Token == "" {
			continue
		}
		ft.Equal(w.T, "the request", u.Asked, groupsim.Request{Version: c.Group(u.name).Version, Release: u.Release, Token: u.Asked.Token})
		if i > 0 && all[i-1].Asked.Token != "" && u.Started.Sub(all[i-1].Started) < w.eks.UpdateTime {
			w.T.Errorf("%s was updated during %s", u.name, all[i-1].name)
		}
	}
	ft.Equal(w.T, "the updates of "+c.Name, strings.Join(got, " "), want)
}

func always(fate groupsim.Fate) func(string, string) groupsim.Fate {
	return func(string, string) groupsim.Fate { return fate }
}
