package mirror

import (
	"context"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// tagChange gives a copy some of its source's tags.
type tagChange struct {
	copy image.Copy
	tags map[string]string
}

// planSourceTags keeps the mirror's copies in step with the listed tags of their sources.
func (v view) planSourceTags(r *region, keys []string) (steps []step) {
	if len(keys) == 0 || r.parameters == nil { // the pass only copies
		return nil
	}
	sources := map[image.Ref]map[string]string{}
	for _, w := range v.images {
		if w.Image != nil {
			sources[w.Ref] = w.Image.Tags
		}
	}
	for _, c := range v.copiesIn(r) {
		if tags := copies.LateTags(keys, sources[c.Source], c); len(tags) > 0 && c.State == image.Available && v.holds(c) {
			steps = append(steps, step{region: r.name, tag: &tagChange{c, tags}})
		}
	}
	return steps
}

// writeTags has a finding only if it fails.
func (s Service) writeTags(ctx context.Context, change tagChange) (f finding.Finding) {
	if err := copies.Tag(ctx, s.Account, change.copy, change.tags); err != nil {
		f = finding.FromError("image/"+change.copy.String(), err)
	}
	return f
}
