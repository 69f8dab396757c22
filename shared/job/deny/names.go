package deny

import (
	"slices"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Source is an upstream image, and every name of its release.
type Source struct {
	ID    string
	Names []release.Name
	// Published says that the first name is AWS's or CoreOS's, and no mirror's.
	Published bool
	// copy is the id of the copy by which it was found, if any.
	copy string
}

// Name is the one to show and to store. It is zero if the image belongs to no line.
func (s Source) Name() (name release.Name) {
	if len(s.Names) > 0 {
		name = s.Names[0]
	}
	return name
}

// In reports whether a list has the image, that copy or their release.
func (s Source) In(list release.List) bool {
	return slices.Contains(list, s.ID) || slices.Contains(list, s.copy) || list.Has(s.Names...)
}

// SourceOf names what an image holds. mirrors are those that it may belong to, if its name fits them.
func (f *Finder) SourceOf(img image.Image, mirrors []config.Mirror) Source {
	published, copyID := ReleaseOfSource(img), ""
	if c, isCopy := image.AsCopy(img); isCopy {
		img, published, copyID = c.Upstream(), f.releaseOf(c), c.ID
	}
	s := Source{ID: img.ID, Published: published.Version != "", copy: copyID}
	if s.Published {
		s.Names = append(s.Names, published)
	}
	for _, m := range mirrors {
		if m.Source.Name != "" && !image.Match(m.Source.Name, img.Name) {
			continue
		}
		own := release.Mirrored(m.Name, img)
		s.Names = append(s.Names, own, release.Name{Line: m.Name, Version: img.Name, Arch: img.Arch})
		if own.Version = published.Version; own.Version != "" {
			s.Names = append(s.Names, own)
		}
	}
	return s
}

// releaseOf names the release that a copy holds. It is zero for the organization's own builds, whatever they are called.
func (f *Finder) releaseOf(c image.Copy) release.Name {
	if c.SourceOwner == c.Owner || f != nil && slices.Contains(f.Accounts, c.SourceOwner) {
		return release.Name{}
	}
	return release.Published(c.Upstream())
}

// ReleaseOfSource is the same for an upstream image.
func ReleaseOfSource(img image.Image) release.Name {
	if !img.Public {
		return release.Name{}
	}
	return release.Published(img)
}
