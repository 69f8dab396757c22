package mirror

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// holds reports whether a copy is the mirror's, from its present source. That
// covers a wanted copy that had no tag left for the claim.
func (v view) holds(c image.Copy) bool {
	_, unclaimed := c.MissingClaim(v.claim)
	return c.Claimed(v.claim) || v.inherits(c) || !unclaimed && slices.ContainsFunc(v.wanted, func(w upstream) bool { return w.Ref == c.Source })
}

// heldBefore reports whether the mirror has claimed a copy under any source.
func (v view) heldBefore(c image.Copy) bool { return c.HeldBy(v.claim.Holder()) }

// inherits reports whether the mirror may take over a claim that does not name
// its stack and source, because the copy itself shows that it is from that source.
func (v view) inherits(c image.Copy) bool {
	switch {
	case c.Claimed(v.claim):
		return false
	case v.heldBefore(c):
		// Two streams can have one family, so a claim that names another source is taken at its word.
		return v.fitsSource(c)
	}
	return v.inheritsOldClaim(c)
}

func (v view) fitsSource(c image.Copy) bool {
	return v.offers(c.Source) || v.Source.Name != "" && v.fitsPattern(c)
}

func (v view) fitsPattern(c image.Copy) bool {
	// Only the images on offer tell which accounts an alias such as amazon stands for.
	sameOwner := v.Source.Owner == c.SourceOwner || v.Source.Owner == cloud.Self && fromOwn(c, v.hub) ||
		slices.ContainsFunc(v.images, func(w upstream) bool { return w.like.Owner == c.SourceOwner })
	return sameOwner && c.Source.Region == v.Source.Region && image.Match(v.Source.Name, c.Name)
}

// claimChange sets the value of a mirror's claim.
type claimChange struct {
	copy  image.Ref
	claim image.Claim
	notes image.Notes
}

// planClaims takes over the claims that the mirror inherits, and keeps the notes on its claims true.
func (v view) planClaims(r *region, ownStack bool) (steps []step) {
	if r.parameters == nil { // the pass only copies
		return nil
	}
	for _, c := range slices.SortedFunc(slices.Values(v.copiesIn(r)), image.ByRelease) {
		takesOver := v.inherits(c) && c.HasRoom()
		if !c.Live() || !takesOver && !c.Claimed(v.claim) {
			continue
		}
		before := c.Notes(v.claim)
		_, disabled := v.disabled[c.Source]
		notes := image.Notes{
			Inherited:      before.Inherited || takesOver && c.FirstNotes(v.claim).Inherited,
			Recalled:       v.recalled[c.Source],
			Disabled:       disabled || before.Disabled && v.partial,
			SourceDisabled: v.sourceDisabled[c.Source],
			OwnStack:       before.OwnStack || ownStack && len(r.twins) > 0,
		}
		st := step{region: r.name, claim: &claimChange{copy: c.Ref, claim: v.claim, notes: notes}, finding: finding.Finding{Object: "image/" + c.String(), State: finding.OK}}
		switch {
		case takesOver:
			st.finding.Reason, st.finding.Message = finding.ClaimTakenOver, c.Name+" is from the source of "+v.claim.Whose()+", which takes its claim over."
		case notes == before:
			continue
		case notes.Recalled && !before.Recalled:
			st.finding.Reason, st.finding.Message = finding.ReleaseRecalled, "Upstream has taken "+c.Name+" back. It is not published or shared anew."
		}
		steps = append(steps, st)
	}
	return steps
}

func (s Service) writeClaim(ctx context.Context, change claimChange, f finding.Finding) finding.Finding {
	if err := s.Account.Tag(ctx, change.copy.Region, map[string]string{string(change.claim): change.notes.String()}, change.copy.ID); err != nil {
		return finding.FromError(f.Object, err)
	}
	return f
}
