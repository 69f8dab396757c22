package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// launches lists the images that a class's terms give now. Of an alias's, it has the variants that the class runs.
func (p *planner) launches(c Class) (images []image.Image) {
	if c.Alias() == "" {
		chosen, _ := p.chosen(c) // which is said already
		return slices.SortedFunc(maps.Values(chosen), image.ByAge)
	}
	for _, v := range c.variants() {
		if img, found := p.Images[c.Alias()][v]; found {
			images = append(images, img)
		}
	}
	return images
}

// deniedImage finds a denied release that no pin shows, as behind @latest, a name, tags or a parameter. Only a person can end that.
func (p *planner) deniedImage(c Class) (_ finding.Finding, found bool) {
	if c.readsParameters() || c.movable() && p.denies(c, c.pin()) {
		return finding.Finding{}, false
	}
	for _, img := range p.launches(c) {
		if source := p.Denials.SourceOf(img, p.Organization.Mirrors); source.In(p.Settings.Deny) {
			return finding.Finding{
				Object: c.Object(), State: finding.Warning, Reason: finding.ImageDenied, From: cmp.Or(source.Name().Whole().String(), img.ID),
				Message: fmt.Sprintf("%s launches %s (%s), which is in deny.", c.Meta.Name, img.ID, img.Name),
				Next:    "Where the class is defined, pin it to an earlier release that you trust.",
			}, true
		}
	}
	return finding.Finding{}, false
}
