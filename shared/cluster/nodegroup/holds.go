package nodegroup

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// GivenUp tells a cluster's classes which releases its groups have given up.
// It looks at the groups too, since the record lacks what has happened since the last sweep.
func (r *Run) GivenUp(ctx context.Context) rollout.Siblings {
	groups, err := rollout.Siblings{Singular: objects.Singular, Plural: objects.Plural}, r.observe(ctx)
	if r.early = cmp.Or(err, r.s.ledgerErr) == nil; !r.early {
		groups.Unread = finding.FromError("", cmp.Or(err, r.s.ledgerErr)).Reason
		r.forget()
		return groups
	}
	for _, f := range r.s.Failed {
		groups.Rejections = append(groups.Rejections, rollout.Rejection{Release: f.Of, Standing: rollout.Standing{Stage: rollout.Failed, Cause: f.Failure.Cause}, Name: Prefix + f.Failure.Pool})
	}
	var left []string
	abandoned := slices.Clone(r.s.Abandoned)
	for _, g := range r.s.groups {
		left = append(left, g.Marks.Left...)
		abandoned = slices.DeleteFunc(abandoned, func(key string) bool { return slices.Contains(g.Marks.Resumed, key) })
	}
	for _, key := range append(left, abandoned...) {
		groups.Rejections = append(groups.Rejections, rollout.Rejection{Release: rollout.Release{Version: key}, Standing: rollout.Standing{Stage: rollout.RolledBack}})
	}
	return groups
}
