package mirror

import (
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
)

// region is what is known of one destination.
type region struct {
	name, key string
	// place names it among the regions of all accounts.
	place  string
	copies []image.Copy
	twins  twins
	err    error
	// filed and choices spare a search of all copies for each mirror and each copy.
	// filed gives positions by a copy's id, its source's id, its plain claims, and anyDisabled.
	filed   map[string][]int
	choices image.Choices
	// whole is set if copies has only those that concern one mirror.
	whole *region
	// access is by image id, and parameters by mirror. Each holds only what was read.
	access     map[string]access
	parameters map[string]parameters
}

// anyDisabled has a space, so that it is neither an id nor a claim.
const anyDisabled = "any disabled"

func (r *region) setCopies(copies []image.Copy) {
	r.copies, r.choices, r.filed = copies, image.NewChoices(copies), map[string][]int{}
	for i, c := range copies {
		keys := []string{c.ID, c.Source.ID}
		for _, claim := range c.Claims() {
			keys = append(keys, string(claim.Plain()))
		}
		if c.State == image.Disabled {
			keys = append(keys, anyDisabled)
		}
		for _, key := range keys {
			r.filed[key] = append(r.filed[key], i)
		}
	}
}

// copy is the zero Copy if the region has none of that id.
func (r *region) copy(id string) image.Copy {
	for _, at := range r.filed[id] {
		if r.copies[at].ID == id {
			return r.copies[at]
		}
	}
	if r.whole != nil {
		return r.whole.copy(id)
	}
	return image.Copy{}
}

func (sn Snapshot) unread(name string) bool {
	return sn.regions[name] == nil || sn.regions[name].err != nil
}

// filedUnder joins the copies that have one of some keys, in those regions that could be read.
func (sn Snapshot) filedUnder(regions []string, keys ...string) (copies []image.Copy) {
	for _, name := range slices.DeleteFunc(slices.Clone(regions), sn.unread) {
		var positions []int
		for _, key := range keys {
			positions = append(positions, sn.regions[name].filed[key]...)
		}
		slices.Sort(positions)
		for _, at := range slices.Compact(positions) {
			copies = append(copies, sn.regions[name].copies[at])
		}
	}
	return copies
}

// claimedAs lists the copies in a mirror's regions that a mirror of its name has claimed, in any stack and from any source.
func (sn Snapshot) claimedAs(m config.Mirror) []image.Copy {
	return sn.filedUnder(m.Regions, string(image.MirrorClaim(m.Name)))
}

// concerning lists all copies of the images that a mirror is offered or may have claimed, and every disabled one.
func (sn Snapshot) concerning(m config.Mirror, o offer) []image.Copy {
	keys := []string{anyDisabled}
	for _, c := range sn.claimedAs(m) {
		keys = append(keys, c.Source.ID)
	}
	for _, w := range o.images {
		keys = append(keys, w.ID)
	}
	for _, img := range o.inPlace {
		keys = append(keys, img.ID)
	}
	return sn.filedUnder(m.Regions, keys...)
}

// copiesIn is the mirror's copies in one region.
func (v view) copiesIn(r *region) []image.Copy {
	return slices.DeleteFunc(slices.Clone(v.copies), func(c image.Copy) bool { return c.Region != r.name })
}

// withInPlace narrows a region to the mirror's copies, and adds the sources that serve it with no copy, each as a copy of itself.
func (v view) withInPlace(r *region) *region {
	var own []image.Copy
	for _, img := range v.inPlace {
		c := image.Copy{Image: img, Lineage: image.Lineage{Source: img.Ref, SourceOwner: img.Owner, SourceCreated: img.Created, Key: r.key}}
		if twin := r.choices.Among(c); img.Region == r.name && twin.ID == "" {
			// One that is itself a copy may be pruned, so it is not the mirror's until it is claimed.
			c.Tags = nil
			if made, isCopy := image.AsCopy(img); !isCopy || len(made.ClaimTags(v.claim.InPlace())) == 0 {
				c.Tags = image.Copy{}.ClaimTags(v.claim)
			}
			own = append(own, c)
		}
	}
	part := *r
	part.whole = r
	// They come first, so that the id of one that is itself a copy finds it as a source.
	part.setCopies(append(own, v.copiesIn(r)...))
	return &part
}
