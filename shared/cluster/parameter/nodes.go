package parameter

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

// instance is a running worker, as EC2 shows it.
type instance struct {
	ID, Image string
	Launched  time.Time
	// Ready and NotReady are both false if the cluster was not asked.
	Ready, NotReady bool
}

// readNodes lists the instances of a cluster whose platform does not. For any other it does so only to fill an
// empty path, since a platform counts only the nodes that it manages.
func (r *run) readNodes(ctx context.Context) {
	s, c := &r.s, r.Settings
	tag := c.EKSCluster
	if s.judgesNodes() {
		tag = c.Name
	} else if tag == "" || !slices.ContainsFunc(s.Parameters, func(p parameter) bool { return p.Value == "" }) {
		return
	}
	found := inventory.Reader{}.Read(ctx, inventory.Place{Account: r.Mirrors.Account, Region: c.Region, Tag: tag})
	for _, u := range found.Unread {
		if !u.Listed {
			s.NodesErr = u.Err
			return
		}
	}
	s.Launched = map[string][]string{}
	for _, n := range found.Nodes {
		if s.judgesNodes() && n.Class != "" {
			s.Launched[n.Image.ID] = append(s.Launched[n.Image.ID], n.Class)
		}
	}
	var ready map[string]bool
	// A cluster that is yet to be made needs its parameter first.
	if s.judgesNodes() && c.HasCredential() && len(found.Nodes) > 0 {
		if ready, s.NodesErr = r.readiness(ctx, found.Nodes); s.NodesErr != nil {
			return
		}
	}
	s.Instances = []instance{}
	for _, n := range found.Nodes {
		if n.Role == inventory.Worker {
			s.Instances = append(s.Instances, instance{n.Instance, n.Image.ID, n.Launched, ready[n.Instance], ready != nil && !ready[n.Instance]})
		}
	}
}

// readiness says, by instance, whether each Node is Ready.
func (r *run) readiness(ctx context.Context, instances []inventory.Node) (map[string]bool, error) {
	client, _, err := r.Connect(ctx, r.Settings)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ready := map[string]bool{}
	err = client.EachNode(ctx, func(n kube.Node) { ready[path.Base(n.ProviderID)] = n.Ready })
	// Through another cluster's kubeconfig, every release would seem to have failed.
	if err == nil && !slices.ContainsFunc(instances, func(n inventory.Node) bool { _, listed := ready[n.Instance]; return listed }) {
		err = finding.Problemf(finding.ClusterUnrecognized, "Store a kubeconfig for this cluster:\n"+rollout.Amiferry("connect"),
			"none of the Nodes at %s is an instance of cluster %s", client.Host(), r.Settings.Name)
	}
	return ready, err
}

// workers counts the cluster's nodes, and names the mirrors' releases among them. It is nil if they were not read.
func (s snapshot) workers() []cluster.Workers {
	counts := map[cluster.Workers]int{}
	switch {
	case s.judgesNodes() && s.Instances != nil:
		for _, i := range s.Instances {
			counts[cluster.Workers{Image: image.Ref{Region: s.Settings.Region, ID: i.Image}, Release: s.releaseOf(i.Image), Ready: i.Ready}]++
		}
	case s.Platform.Workers != nil:
		for _, w := range s.Platform.Workers {
			if named := s.releaseOf(w.Image.ID); w.Release.Version == "" && named.Version != "" {
				w.Release = named
			}
			counts[cluster.Workers{Image: w.Image, Release: w.Release, Ready: w.Ready}] += w.Count
		}
	default:
		return nil
	}
	return cluster.Tally(counts)
}

func (s snapshot) releaseOf(id string) rollout.Release {
	for _, l := range s.Lines {
		if b, arch, found := l.Of(id); found {
			return b.On(arch)
		}
	}
	return rollout.Release{}
}

// buildOf is the build of an id that has the parameter's architecture, or the zero Build.
func (p parameter) buildOf(id string) mirrorami.Build {
	if b, arch, _ := p.Line.Of(id); arch == p.Arch {
		return b
	}
	return mirrorami.Build{}
}

// use counts the nodes that booted a build.
type use struct{ Nodes, Ready int }

// uses is by the name of the build. A node that both the platform and EC2 show is counted once.
func (s snapshot) uses(p parameter) map[string]use {
	listed, uses := map[string]use{}, map[string]use{}
	count := func(in map[string]use, id string, n int, ready bool) {
		if name := p.buildOf(id).Name; name != "" {
			u := in[name]
			if u.Nodes += n; ready {
				u.Ready += n
			}
			in[name] = u
		}
	}
	for _, w := range s.Platform.Workers {
		count(uses, w.Image.ID, w.Count, w.Ready)
	}
	for _, i := range s.Instances {
		count(listed, i.Image, 1, i.Ready)
	}
	for name, u := range listed {
		uses[name] = use{max(u.Nodes, uses[name].Nodes), max(u.Ready, uses[name].Ready)}
	}
	return uses
}
