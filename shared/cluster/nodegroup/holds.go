package nodegroup

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// Holds tells a cluster's classes which releases its groups have given up.
// It looks at the groups too, since the record lacks what has happened since the last sweep.
func (p Groups) Holds(ctx context.Context, req cluster.Request) (func(rollout.Offer) rollout.Hold, error) {
	req.DryRun = true
	r := p.newRun(req, rollout.Command{})
	if err := cmp.Or(r.observe(ctx), r.s.ledgerErr); err != nil {
		return nil, err
	}
	return r.s.holdForClass, nil
}

func (s *snapshot) holdForClass(o rollout.Offer) (hold rollout.Hold) {
	for _, f := range s.Failed {
		if f.Of.Version == o.Key && slices.ContainsFunc(o.Releases, func(r rollout.Release) bool { return r.Arch == f.Of.Arch }) {
			hold = rollout.NewHold(rollout.Failed, finding.Warning, finding.ImageFailed, o.Value+" is held: it gave a node group of this cluster no node. "+f.Failure.Cause)
			hold.Cause, hold.Finding.Next = f.Failure.Cause, rollout.TryAgain(Prefix+f.Failure.Pool)
			return hold
		}
	}
	left := slices.ContainsFunc(s.groups, func(g *group) bool { return slices.Contains(g.Marks.Left, o.Key) })
	resumed := slices.ContainsFunc(s.groups, func(g *group) bool { return slices.Contains(g.Marks.Resumed, o.Key) })
	if left || slices.Contains(s.Abandoned, o.Key) && !resumed {
		hold = rollout.NewHold(rollout.RolledBack, finding.OK, finding.RolledBack,
			o.Value+" is passed over, since a person has taken a node group of this cluster back from it. To take it after all, adopt that group, or write it in yourself.")
	}
	return hold
}
