package mirror

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// fromOwn reports whether a copy's source is the hub's own image.
func fromOwn(c image.Copy, hub string) bool { return c.SourceOwner == cmp.Or(hub, c.Owner) }

// earlierOwn lists the account's own images that a stream or parameter named
// before. It names only its latest, so only the mirror's claims tell of them.
func (sn Snapshot) earlierOwn(m config.Mirror, o offer) (earlier []upstream) {
	if m.Source.Name != "" {
		return nil
	}
	claim, listed := Claim(sn.stack, m), map[image.Ref]bool{}
	inPlace := claim.InPlace()
	add := func(ref image.Ref) {
		if !listed[ref] && !o.offers(ref) {
			listed[ref], earlier = true, append(earlier, upstream{Ref: ref})
		}
	}
	for _, c := range sn.claimedAs(m) {
		if c.Live() && fromOwn(c, sn.hub) && c.Claimed(claim) {
			add(c.Source)
		}
		if c.Claimed(inPlace) {
			add(c.Ref)
		}
	}
	return earlier
}

// readOwn adds to an offer which of the account's own images are disabled, and which serve in place.
func (s Service) readOwn(ctx context.Context, m config.Mirror, o *offer, earlier []upstream) {
	err := s.describe(ctx, earlier)
	known := slices.Concat(o.images, earlier)
	o.states = map[image.Ref]image.State{}
	for _, w := range known {
		if w.Image != nil {
			o.states[w.Ref] = w.Image.State
		}
	}
	if err == nil && !alwaysCopies(m) {
		o.inPlace, err = s.readInPlace(ctx, m, known)
	}
	if o.err == nil {
		o.err = err
	}
}

// disabledSources lists the account's own images that a person has disabled. The
// note on a claim stands in for one that cannot be read, or was then deregistered.
func (v view) disabledSources() map[image.Ref]bool {
	disabled := map[image.Ref]bool{}
	for ref, state := range v.states {
		if state == image.Disabled {
			disabled[ref] = true
		}
	}
	for _, c := range v.copies {
		if fromOwn(c, v.hub) && c.Notes(v.claim).SourceDisabled && v.states[c.Source] != image.Available {
			disabled[c.Source] = true
		}
	}
	return disabled
}

func (v *view) sayDisabled(object string, source image.Ref) {
	next := ""
	if v.states[source] == image.Disabled {
		next = copies.EnableAdvice(source)
	}
	v.say(object, finding.OK, finding.CopyDisabled, next, "The newest image, %s, counts as denied, since it was disabled.", source.ID)
}
