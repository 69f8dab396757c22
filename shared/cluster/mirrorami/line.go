// Package mirrorami is the source of a mirror's images for clusters: which mirror an
// id belongs to, which builds that mirror has in a cluster's account and region, and
// which are fit to follow. It copies nothing, and knows nothing of the objects that name them.
package mirrorami

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/deny"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Line is a mirror's releases, as one region of one account has them.
type Line struct {
	Mirror config.Mirror
	// Account is a member's id, or "".
	Account, Region string
	// Serves says that the mirror keeps copies there.
	Serves bool
	// Builds start with the newest.
	Builds []Build
	// Err says that a build, a deny or a recall may be unknown. It holds every offer.
	Err error

	deny release.List
	// rank is the index of each build by its name, and byID that of each image.
	rank, byID map[string]int
}

// Build is one release: the images whose names differ only in the architecture. The zero Build is none.
type Build struct {
	// Name is MIRROR@VERSION.
	Name   string
	Images map[image.Arch]Image
	// Created is when the first of its upstream images was made.
	Created time.Time
	// Former says that it is from a source that the mirror no longer follows.
	Former bool
	// rebuilt says that two upstream images have one name, so that what one has proved says nothing of the other.
	rebuilt bool
}

// Image is one architecture of a build.
type Image struct {
	mirror.Item
	// Source has every name of its release.
	Source deny.Source
}

// in reports whether a list has its release, or any id of it.
func (i Image) in(list release.List) bool {
	return i.Source.In(list) || slices.ContainsFunc(i.IDs, func(id string) bool { return slices.Contains(list, id) })
}

// setBuilds groups items, which start with the oldest.
func (l *Line) setBuilds(items []mirror.Item, names *deny.Finder) {
	builds, owners := map[string]*Build{}, map[string]string{}
	for _, item := range items {
		img := Image{item, names.SourceOf(item.Upstream, []config.Mirror{l.Mirror})}
		own := release.Mirrored(l.Mirror.Name, item.Upstream)
		if img.Source.Published && l.Mirror.Source.Stream != "" { // which is in no other stream. AWS gives one version to many images.
			own.Version = img.Source.Name().Version
		}
		img.Source.Names = append(img.Source.Names, own)
		name := own.Whole().String()
		b := builds[name]
		if b == nil {
			b = &Build{Name: name, Images: map[image.Arch]Image{}, Created: item.Upstream.Created, Former: true}
			builds[name] = b
		}
		if earlier, taken := b.Images[own.Arch]; taken {
			b.rebuilt, img.IDs = true, slices.Concat(img.IDs, earlier.IDs)
		}
		b.Images[own.Arch], b.Former = img, b.Former && item.Former
		for _, id := range item.IDs {
			owners[id] = name
		}
	}
	l.Builds, l.rank, l.byID = nil, map[string]int{}, map[string]int{}
	for b := range maps.Values(builds) {
		l.Builds = append(l.Builds, *b)
	}
	// After a change of source, any build of the new one is a step forward, even if it was made earlier.
	former := map[bool]int{true: 1}
	slices.SortFunc(l.Builds, func(a, b Build) int {
		return cmp.Or(cmp.Compare(former[a.Former], former[b.Former]), b.Created.Compare(a.Created), cmp.Compare(b.Name, a.Name))
	})
	for i, b := range l.Builds {
		l.rank[b.Name] = i
	}
	for id, name := range owners {
		l.byID[id] = l.rank[name]
	}
}

// Build finds one by its name. For one that has gone it has only that name.
func (l *Line) Build(name string) Build {
	if i, known := l.rank[name]; known {
		return l.Builds[i]
	}
	return Build{Name: name}
}

// Named finds a build by any name that deny takes for it.
func (l *Line) Named(name string) (Build, bool) {
	for _, b := range l.Builds {
		if b.in(release.List{name}, b.Archs()) {
			return b, true
		}
	}
	return Build{}, false
}

// Of finds the build of an upstream image or a copy, and its architecture.
func (l *Line) Of(id string) (b Build, arch image.Arch, found bool) {
	i, found := l.byID[id]
	if !found {
		return b, "", false
	}
	for own, img := range l.Builds[i].Images {
		if slices.Contains(img.IDs, id) {
			arch = own
		}
	}
	return l.Builds[i], arch, true
}

// Newer is for rollout.Input. A release that has gone is older than any that is left, and one of another line is neither.
func (l *Line) Newer(a, than string) bool {
	i, known := l.rank[a]
	j, otherKnown := l.rank[than]
	return known && release.ParseName(than).Line == l.Mirror.Name && (!otherKnown || i < j)
}

// Archs lists those that it has an upstream image for.
func (b Build) Archs() []image.Arch { return slices.Sorted(maps.Keys(b.Images)) }

// On is a build as clusters compare it.
func (b Build) On(arch image.Arch) rollout.Release {
	return rollout.Release{Line: release.ParseName(b.Name).Line, Version: b.Name, Arch: arch}
}

// ID is the image to launch for an architecture, or "".
func (b Build) ID(arch image.Arch) string { return b.Images[arch].Here.ID }

// Aliases lists all else that a control may call it: its other names, and its upstream images.
func (b Build) Aliases() (list release.List) {
	for _, arch := range b.Archs() {
		list = append(list, b.Images[arch].Source.ID)
		for _, name := range b.Images[arch].Source.Names {
			list = append(list, name.String())
		}
	}
	return list
}

func (b Build) some(archs []image.Arch, is func(Image) bool) bool {
	return slices.ContainsFunc(archs, func(arch image.Arch) bool {
		img, has := b.Images[arch]
		return has && is(img)
	})
}

func (b Build) in(list release.List, archs []image.Arch) bool {
	return b.some(archs, func(img Image) bool { return img.in(list) })
}

// Recalled reports whether upstream has taken back its image for any of the architectures.
func (b Build) Recalled(archs []image.Arch) bool {
	return b.some(archs, func(img Image) bool { return img.Recalled })
}
