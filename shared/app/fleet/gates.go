package fleet

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
)

func (f Fleet) gates(v Visit) cluster.Gates {
	earlier := config.Config{Clusters: f.clusters}.Earlier(v.Cluster)
	return cluster.Gates{Skip: v.SkipGates, Followed: f.followed(v.Cluster), Earlier: func(ctx context.Context) []cluster.Rollout {
		return parallel.Map(earlier, func(c config.Cluster) cluster.Rollout { return f.rolloutOf(ctx, c) })
	}}
}

func (f Fleet) followed(c config.Cluster) bool {
	return slices.ContainsFunc(f.clusters, func(later config.Cluster) bool { return slices.Contains(later.After, c.Name) })
}

// rolloutOf asks the cluster itself from a laptop. The stack goes by what the
// cluster's own sweep left in the ledger, so that one that hangs holds up no other.
func (f Fleet) rolloutOf(ctx context.Context, c config.Cluster) (r cluster.Rollout) {
	if !f.byHand() {
		r = f.rollouts.Get(ctx, c.Name)
		if r.Cluster == "" {
			r = cluster.Rollout{Cluster: c.Name, Unknown: "no sweep of it is on record"}
		}
		return r
	}
	c.After = nil // its own gates do not change what it has booted
	return f.Run(ctx, Visit{Cluster: c, DryRun: true}).Rollout(c.Name)
}

// tellLater leaves word for the clusters that come after this one. What it has
// booted stays true when it cannot be read, so a failed sweep leaves the record alone.
func (f Fleet) tellLater(ctx context.Context, v Visit, out cluster.Outcome) {
	if !f.byHand() && !v.DryRun && out.Releases != nil && f.followed(v.Cluster) {
		f.rollouts.Update(ctx, v.Cluster.Name, func(r *cluster.Rollout) { *r = out.Rollout(v.Cluster.Name) })
	}
}
