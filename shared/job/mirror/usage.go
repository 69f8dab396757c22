package mirror

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/prune"
)

// Usages implements prune.User.
func (s Service) Usages(ctx context.Context) (usages []prune.Usage) {
	sn := s.Observe(ctx, CopiesOnly, s.Configured...)
	for i, plan := range MakePlan(sn) {
		v := sn.views[i]
		u := prune.Usage{Mirror: v.Name, Prune: v.Prune, Deny: s.Denials.List(v.Deny), Parameters: v.parameterNames()}
		// A source that names nothing usable does not say that the last good copy is unwanted.
		if plan.Complete && !v.unsure && !finding.Any(plan.Findings, finding.Attention) {
			u.Claim = v.claim
		}
		for _, w := range v.wanted {
			u.Wanted = append(u.Wanted, w.Ref)
		}
		for _, w := range v.images {
			u.Offered = append(u.Offered, w.Ref)
		}
		for _, c := range v.copies {
			if len(v.ShareWith) > 0 && v.holds(c) && sn.regions[c.Region].shareable(c) && !v.denies(c) && !v.recalled[c.Source] {
				u.Shared = append(u.Shared, c.ID)
			}
			// Only this copy denies its release, which another account may still have, and a parameter or stream may go back to.
			if c.State == image.Disabled && (len(v.Accounts) > 1 || v.Source.Name == "" && v.mayReturnTo(c)) {
				u.Offered = append(u.Offered, c.Source)
			}
			if v.inherits(c) {
				u.Inherited = append(u.Inherited, c.ID)
			}
		}
		for _, name := range slices.DeleteFunc(slices.Clone(v.Regions), sn.unread) {
			for _, arch := range v.published() {
				u.Fallbacks = append(u.Fallbacks, v.policy.Keep(v.options(v.withInPlace(sn.regions[name]), arch))...)
			}
		}
		usages = append(usages, u)
	}
	return usages
}

// mayReturnTo rules out only a copy that the mirror has never held, of another publisher than its source's images.
func (v view) mayReturnTo(c image.Copy) bool {
	return v.mayHaveHeld(c) || len(v.images) == 0 || slices.ContainsFunc(v.images, func(w upstream) bool {
		return w.like.Owner == c.SourceOwner || w.like.Owner == "" || c.SourceOwner == ""
	})
}
