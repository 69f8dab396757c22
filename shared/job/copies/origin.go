package copies

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// origin is what a new copy is made from: the source, or once that is gone,
// an earlier copy of it.
type origin struct {
	image.Lineage
	name string
	// tags are those of its tags that copies.sourceTags lists.
	tags map[string]string
	// encrypted is set for a copy that was asked to be. One that EC2 encrypted
	// unasked is as good as the config ever got, and may serve it again.
	encrypted bool
}

func (s *Service) findOrigin(ctx context.Context, req Request) (origin, error) {
	o, err := s.locate(ctx, req)
	if allowed := s.allowedOwners; err == nil && len(allowed) > 0 && !slices.Contains(allowed, o.SourceOwner) {
		err = finding.Problemf(finding.OwnerNotAllowed, "If you trust that account, add it to allowedOwners.",
			"copy %s: its owner, %s, is not in allowedOwners", req.Source, o.SourceOwner)
	}
	return o, err
}

func (s *Service) locate(ctx context.Context, req Request) (origin, error) {
	source := req.Image
	if source == nil {
		found, err := s.account.ImagesOrDisabled(ctx, req.Source.Region, req.Source.ID)
		if err != nil {
			return origin{}, err
		}
		source = new(found[req.Source.ID]) // the zero Image if it is gone
	}
	switch source.State {
	case image.Available:
		tags, err := s.sourceTags(ctx, *source)
		return origin{name: source.Name, tags: tags, Lineage: image.Lineage{Source: req.Source, SourceOwner: source.Owner, SourceCreated: source.Created}}, err
	case image.Pending:
		return origin{}, finding.Transientf(finding.ImageNotAvailable, "copy %s: the source is still pending", req.Source)
	case image.Disabled:
		return origin{}, finding.Problemf(finding.SourceGone, EnableAdvice(req.Source), "copy %s: the source is disabled, so no copy stands in for it", req.Source)
	}
	return s.findCopy(ctx, req)
}

// findCopy prefers an unencrypted copy, which can serve any key.
func (s *Service) findCopy(ctx context.Context, req Request) (origin, error) {
	var best image.Copy
	var failure error = finding.Problemf(finding.SourceGone,
		"Check the id and its region. Its owner may have withdrawn it, or Allowed AMIs may hide it.",
		"copy %s: this account sees no available image of that id in %s, and has no copy to use in its place", req.Source.ID, req.Source.Region)
	for _, region := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.regions, req.Regions)))) {
		if image.Partition(region) != image.Partition(req.Source.Region) {
			continue
		}
		listing, err := s.list(ctx, region, req.Listings)
		if finding.IsTransient(err) {
			failure = err
		}
		for _, c := range slices.SortedFunc(slices.Values(listing.Copies), image.ByRelease) {
			unencrypted := best.Encrypted && !c.Encrypted || best.Key != image.KeyNone && c.Key == image.KeyNone
			if c.Source == req.Source && c.State == image.Available && (best.ID == "" || unencrypted) {
				best = c
			}
		}
	}
	if best.ID == "" {
		return origin{}, failure
	}
	from := origin{Lineage: best.Lineage, name: best.Name, tags: s.listedTags(best.Image), encrypted: best.Key != image.KeyNone}
	from.Via = best.Ref
	return from, nil
}
