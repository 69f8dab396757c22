package okd

import (
	"cmp"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

// isWorker reports whether it is a node that runs workloads. Outside a set, a guarded Machine is taken for a master.
func (m Machine) isWorker() bool {
	return m.registered() && m.Node != nodeGone && !m.Failed && !m.Deleting && !m.Canary && (m.SetUID != "" || !m.Guarded)
}

// workers counts the nodes by the image in their Machine, which keeps it when the set moves on.
func (r *run) workers() []cluster.Workers {
	if r.plan.Releases == nil {
		return nil
	}
	s := r.s
	p, releases, counts := newPlanner(s), map[string]rollout.Release{}, map[cluster.Workers]int{}
	for _, m := range s.Machines {
		if !m.isWorker() {
			continue
		}
		id := m.AMI.ID
		if _, known := releases[id]; !known {
			releases[id] = coreOS(splitKey(cmp.Or(s.Trials[id].Release, p.releaseOf(id))))
		}
		counts[cluster.Workers{Image: image.Ref{Region: s.Region, ID: id}, Release: releases[id], Ready: m.Node == nodeReady}]++
	}
	return cluster.Tally(counts)
}
