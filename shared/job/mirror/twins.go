package mirror

import (
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/grants"
)

// twins holds, by Claim.Holder, a region's claimants that have this stack's name and another
// home region. It is true for one that has said that it is a stack of its own. Any other may
// be the CLI under another AWS_REGION, which never comes back to revoke.
type twins map[image.Claim]bool

func findTwins(stack image.Stack, copies []image.Copy) twins {
	found := twins{}
	for _, c := range copies {
		for _, claim := range c.Claims() {
			if other, named := claim.Stack(); named && other.Name == stack.Name && other != stack {
				found[claim.Holder()] = found[claim.Holder()] || c.Notes(claim).OwnStack
			}
		}
	}
	return found
}

// standsIn reports whether a claim may be that of the CLI, run for one of this stack's mirrors.
func (t twins) standsIn(claim image.Claim, mirror string) bool {
	name, _ := claim.Mirror()
	ownStack, twin := t[claim.Holder()]
	return twin && !ownStack && name == mirror
}

// sharedByStandIns lists the copies of the mirror's source that only such runs have
// claimed, and that they shared with another list than shareWith.
func (v view) sharedByStandIns(r *region) (list []image.Copy) {
	if len(r.twins) == 0 || !slices.Contains(v.Regions, r.name) {
		return nil
	}
	for _, c := range v.copiesIn(r) {
		sameSource, othersKeep := false, false
		for _, claim := range c.Claims() {
			other, named := claim.Stack()
			sameSource = sameSource || claim == Claim(other, v.Mirror)
			othersKeep = othersKeep || named && !r.twins.standsIn(claim, v.Name)
		}
		if sameSource && !othersKeep && !grants.Reviewed(c.Image) {
			list = append(list, c)
		}
	}
	slices.SortFunc(list, image.ByRelease)
	return v.sharedOtherwise(list)
}

// planStandIns asks a person. To revoke could cut off the accounts of a stack that is not upgraded yet.
func (v view) planStandIns(r *region) (steps []step) {
	for _, c := range v.sharedByStandIns(r) {
		object, have := "image/"+c.String(), r.access[c.ID]
		if outside := have.Except(v.ShareWith); have.err != nil {
			steps = append(steps, step{finding: finding.FromError(object, have.err)})
		} else if len(outside) > 0 {
			steps = append(steps, step{finding: grants.Unexplained(object, c.Ref, outside)})
		}
	}
	return steps
}
