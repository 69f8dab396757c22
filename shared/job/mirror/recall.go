package mirror

import (
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// knowsSource reports whether this pass can tell which releases upstream has taken back.
func (v view) knowsSource(arch image.Arch) bool {
	return v.err == nil && (v.Source.Name != "" || slices.ContainsFunc(v.images, func(w upstream) bool { return w.Arch == arch && w.like.Name != "" }))
}

// findRecalled adds to the recalls that claims remember. A source recalls every release
// that is later than all it still names. Naming a release ends its recall.
func (v view) findRecalled() {
	offered := map[image.Arch][]image.Image{}
	for _, w := range v.images {
		delete(v.recalled, w.Ref)
		if w.like.Name != "" {
			offered[w.Arch] = append(offered[w.Arch], w.like)
		}
	}
	// A recall is remembered, so it must not rest on a release that unread controls may deny.
	mayDeny := func(img image.Image) bool { return v.controls.Err != nil || v.deniesImage(img) }
	for _, c := range v.copies {
		switch {
		case v.offers(c.Source) || !wentBack(offered[c.Arch], c, v.deniesImage) || !v.holds(c):
		case wentBack(offered[c.Arch], c, mayDeny):
			v.recalled[c.Source] = true
		default:
			v.doubted[c.Source] = true
		}
	}
}

// wentBack reports whether images, from the oldest, have one from before a copy's release and none
// that follows it. A late rebuild of a lower version follows nothing, whichever line it is of.
func wentBack(offered []image.Image, c image.Copy, denied func(image.Image) bool) bool {
	for i, img := range slices.Backward(offered) {
		outranks := func(earlier image.Image) bool { return img.Version().Below(earlier.Version()) && !denied(earlier) }
		if img.Created.Before(c.SourceCreated) {
			return true
		} else if !img.Version().Below(c.Version()) && !slices.ContainsFunc(offered[:i], outranks) {
			return false
		}
	}
	return false
}

// recallUnpublished covers a pattern's match that is withdrawn from between two others. Its
// publisher may only be thinning out its builds, so one that is in use somewhere stays fit.
func (v view) recallUnpublished(sn Snapshot) {
	if v.Source.Name == "" {
		return
	}
	unread := v.partial || slices.ContainsFunc(v.Regions, func(name string) bool { return sn.regions[name].parameters[v.Name].err != nil })
	for _, arch := range v.published() {
		first := slices.IndexFunc(v.images, func(w upstream) bool { return w.Arch == arch })
		due, inUse := map[image.Ref]bool{}, map[image.Ref]bool{}
		for _, c := range v.held(v.copies, arch) {
			r := sn.regions[c.Region]
			published := r.copy(r.parameters[v.Name].values[v.parameter(arch)])
			inUse[published.Source] = true
			ahead := c.SourceCreated.After(published.SourceCreated) || v.denies(published) || !v.holds(published)
			if ahead && first >= 0 && c.SourceCreated.After(v.images[first].like.Created) && !v.offers(c.Source) {
				due[c.Source] = true
			}
		}
		for source := range due {
			v.recalled[source], v.doubted[source] = !inUse[source] && !unread, !inUse[source] && unread
		}
	}
}

// findOutranked notes each match of a pattern that an earlier one of a higher version should outlast.
func (v *view) findOutranked() {
	if v.Source.Name == "" {
		return
	}
	var known []image.Image
	for _, w := range v.images {
		known = append(known, w.like)
	}
	for _, c := range v.copies {
		if c.Live() && v.holds(c) && !v.recalled[c.Source] {
			known = append(known, c.Upstream())
		}
	}
	slices.SortFunc(known, image.ByAge)
	v.outranked = map[image.Ref]image.Image{}
	highest := map[string]image.Image{}
	for _, img := range known {
		switch version := img.Version(); {
		case version.Below(highest[version.Line].Version()):
			v.outranked[img.Ref] = highest[version.Line]
		case !v.deniesImage(img):
			highest[version.Line] = img
		}
	}
}

func (v view) deniesImage(img image.Image) bool {
	return v.policy.Denies(img.ID, release.Release{Source: img.ID})
}

// denyAdvice ends a sentence with the line that denies a release.
func (v view) denyAdvice(source image.Ref) string {
	return "give mirror " + v.Name + " this line in amiferry.yaml:\ndeny: [" + strings.Join(append(slices.Clone(v.Deny), source.ID), ", ") + "]"
}
