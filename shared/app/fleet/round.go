package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
)

// RunAll makes several visits side by side. It reads each cluster once, however many come after it.
func (f Fleet) RunAll(ctx context.Context, visits []Visit) []cluster.Outcome {
	followed := map[string]bool{}
	for _, c := range f.clusters {
		for _, name := range c.After {
			followed[name] = true
		}
	}
	others := f.newSelections(ctx)
	// Whoever needs an outcome first makes the visit. The config has no circle, so none waits for itself.
	outcomes := map[string]func() cluster.Outcome{}
	once := func(v Visit, earlier []config.Cluster) func() cluster.Outcome {
		gates := cluster.Gates{Skip: v.SkipGates, Followed: followed[v.Cluster.Name], Earlier: func(ctx context.Context) []rollout.Report {
			controls := parallel.OnceValue(func() control.Set { return f.Controls(ctx) })
			// The stack goes by the ledger, so that a cluster which hangs holds up no other.
			return parallel.MapLimit(parallelVisits, earlier, func(c config.Cluster) rollout.Report {
				if f.byHand() {
					return outcomes[c.Name]().Report(c.Name)
				}
				return f.savedProgress(ctx, c, controls())
			})
		}}
		gates.Outsiders = func() ([]cluster.Outsider, error) { return others.of(v.Cluster) }
		return parallel.OnceValue(func() cluster.Outcome { return f.visit(ctx, v, gates) })
	}
	forBake := slices.ContainsFunc(visits, func(v Visit) bool { return !v.DryRun && v.Cluster.Bake > 0 })
	for _, c := range f.clusters {
		if followed[c.Name] && f.byHand() {
			c.After, c.Bake = nil, 0 // its own gates do not change what it has booted
			outcomes[c.Name] = once(Visit{Cluster: c, DryRun: true, forBake: forBake}, nil)
		}
	}
	type job struct {
		depth int
		run   func() cluster.Outcome
	}
	jobs := make([]job, len(visits))
	for i, v := range visits {
		earlier := config.Config{Clusters: f.clusters}.Earlier(v.Cluster)
		jobs[i] = job{len(earlier), once(v, earlier)}
		outcomes[v.Cluster.Name] = jobs[i].run
	}
	// With the earlier clusters first, few visits are open at a time.
	parallel.MapLimit(parallelVisits, slices.SortedStableFunc(slices.Values(jobs), func(a, b job) int { return cmp.Compare(a.depth, b.depth) }),
		func(j job) cluster.Outcome { return j.run() })
	results := make([]cluster.Outcome, len(jobs))
	for i, j := range jobs {
		results[i] = j.run()
	}
	return results
}
