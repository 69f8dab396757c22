package parameter

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Usage lists what a cluster's parameters hold, and what they may move to or go back to.
func (p Publisher) Usage(ctx context.Context, c config.Cluster) prune.Usage {
	r := &run{Publisher: p, Request: cluster.Request{Settings: c}, catalog: mirrorami.NewCatalog(c.Region), s: snapshot{Settings: c}}
	u := prune.Usage{Cluster: c.Name, Region: c.Region, Named: map[string]string{}, Parameters: c.Parameters()}
	if u.Err = cmp.Or(r.readParameters(ctx), r.s.LedgerErr); u.Err != nil {
		return u
	}
	for _, l := range r.s.Lines {
		u.Err = cmp.Or(u.Err, l.Err)
	}
	for _, own := range r.s.Parameters {
		own.Record = r.s.upToDate(own)
		policy, current, m := r.s.policy(own), own.buildOf(own.Value).Name, own.Record.marks()
		for _, other := range r.s.Parameters { // or an architecture that the cluster does without would keep every release
			if own.Value == "" && other.Line == own.Line {
				current = cmp.Or(current, other.buildOf(other.Value).Name)
			}
		}
		// A release that was given up is no way back, and must not take the place of the one that is.
		keep := own.Line.Keep(policy, current, func(b mirrorami.Build) bool {
			return slices.Contains(own.Record.Earlier, b.ID(own.Arch)) && !slices.Contains(m.Left, b.Name) && !m.Verdicts()[b.Name].Failed()
		})
		if own.Value != "" {
			u.Named[own.Value] = own.Object
		}
		for _, id := range own.Record.Earlier {
			if own.buildOf(id).Name == "" {
				keep = append(keep, id)
			}
		}
		u.Fallbacks = append(u.Fallbacks, keep...)
	}
	return u
}
