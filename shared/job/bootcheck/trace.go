package bootcheck

import (
	"cmp"
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
)

// trace is what can be learnt of an image that was not found. It only adds to
// the advice, so a look-up that fails here is passed over.
type trace struct {
	// home is the other region that has the id.
	home string
	// copy is amiferry's copy of the same image in this region.
	copy image.Copy
	// publisher is the mirror that holds that copy and publishes here, if there is one.
	publisher config.Mirror
	// deprecated is what the name would match, were it not deprecated.
	deprecated image.Image
	// meant is what Source.MeantName matches.
	meant image.Image
}

func (o observer) traceName(ctx context.Context, source Source) (t trace) {
	t.deprecated, _ = o.newestNamed(ctx, source.Owner, source.Name, false)
	if source.MeantName != "" {
		t.meant, _ = o.newestNamed(ctx, source.Owner, source.MeantName, true)
	}
	return t
}

// traceID knows an id as the source of a copy here, or as an image in a region
// of the config. That image may itself be a copy, with a sibling here.
func (o observer) traceID(ctx context.Context, id string) (t trace) {
	local, _ := o.Account.Copies(ctx, o.region)
	var source image.Ref
	if at := slices.IndexFunc(local, func(c image.Copy) bool { return c.Source.ID == id }); at >= 0 {
		source = local[at].Source
		t.home = source.Region
	} else if img := o.findElsewhere(ctx, id); img.ID != "" {
		c, _ := image.AsCopy(img)
		source, t.home = cmp.Or(c.Source, img.Ref), img.Region
	}
	if t.home == o.region { // a copy made within the region has outlived its source
		t.home = ""
	}
	t.copy, _ = image.Choose(local, source, o.Account.Key(o.region))
	for _, c := range local {
		// A copy under an earlier key boots as well.
		if t.copy.State != image.Available && c.Source == source && c.State == image.Available {
			t.copy = c
		}
	}
	publishes := func(m config.Mirror) bool {
		return m.Publish != "" && slices.Contains(m.Regions, o.region) && t.copy.Claimed(o.ClaimOf(m))
	}
	if at := slices.IndexFunc(o.Mirrors, publishes); at >= 0 {
		t.publisher = o.Mirrors[at]
	}
	return t
}

// findElsewhere returns the zero Image if no other region has the id.
func (o observer) findElsewhere(ctx context.Context, id string) image.Image {
	regions := slices.Clone(o.Regions)
	for _, m := range o.Mirrors {
		regions = append(regions, m.Source.Region)
	}
	for _, region := range slices.Compact(slices.Sorted(slices.Values(regions))) {
		if region == "" || region == o.region || image.Partition(region) != image.Partition(o.region) {
			continue
		}
		if found, _ := o.Account.ImagesByID(ctx, region, id); len(found) > 0 {
			return found[id]
		}
	}
	return image.Image{}
}
