package okd

import (
	"cmp"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

func clusterTag(infraID string) string { return image.TagCluster + infraID }

// want is what the cluster's stream gives one set.
type want struct {
	arch image.Arch
	// source is zero if the stream has nothing for the set.
	source stream.AMI
	// regional is the stream's own id for the cluster's region, or "".
	regional string
	// owner and family identify the publisher's images. They are "" if unknown.
	owner, family string
}

func (w want) exists() bool { return w.source.ID != "" }

func (w want) published(owner string, img image.Image) bool {
	return w.owner != "" && owner == w.owner && img.Family() == w.family
}

// kind says whose image an id is.
type kind int

const (
	override   kind = iota // a person's choice
	publishers             // the stream's, or another release of it
	ourCopy
	installers
	remembered // known to be a default only by the set's annotations
)

// lineage is an image and the upstream release that it stands for.
type lineage struct {
	image.Image // zero if it is not in the cluster's region
	kind        kind
	source      image.Ref
	version     string // "" if unknown
	denied      bool
}

func (l lineage) isDefault() bool { return l.kind != override }

func (l lineage) launches() bool { return l.State == image.Available }

// index finds the account's copies among the local images.
func (p *planner) index() {
	for _, img := range slices.SortedFunc(maps.Values(p.Local), image.ByAge) {
		if img.Owner != p.Account {
			continue
		}
		if c, ok := image.AsCopy(img); ok {
			p.copies = append(p.copies, c)
		} else if source, ok := img.InstallerSource(); ok && img.Tags[clusterTag(p.InfraID)] == "owned" {
			p.installerCopies = append(p.installerCopies, lineage{Image: img, kind: installers, source: source, version: p.versionOf(source.ID)})
		}
	}
}

func (p *planner) versionOf(upstreamID string) string {
	ami, _ := p.Catalog.Find(upstreamID)
	return cmp.Or(ami.Release, p.Upstream[upstreamID].Release())
}

func (p *planner) want(set MachineSet) want {
	w := want{arch: cmp.Or(set.Arch, p.Types[set.Spec.InstanceType].Arch())}
	doc, ok := p.Catalog.For(set.OSStream)
	if !ok {
		return w
	}
	w.source, _ = doc.Source(w.arch, p.Region)
	w.regional = doc.AMIs[w.arch][p.Region].ID
	if img, ok := p.Upstream[w.source.ID]; ok {
		w.owner, w.family = img.Owner, img.Family()
	} else if img, ok := p.Local[w.regional]; ok {
		w.owner, w.family = img.Owner, img.Family()
	} else if c, ok := image.Choose(p.copies, w.source.Ref, p.Key); ok {
		w.owner, w.family = c.SourceOwner, c.Family()
	}
	return w
}

// trace finds out whose image an id is, and whether it is denied.
func (p *planner) trace(id string, w want, marks rollout.Marks) lineage {
	l := p.identify(id, w, marks)
	l.denied = p.policy(w).Denies(id, p.candidate(l).Release)
	return l
}

func (p *planner) identify(id string, w want, marks rollout.Marks) lineage {
	l := lineage{Image: p.Local[id]}
	is := func(k kind, source image.Ref, version string) lineage {
		l.kind, l.source, l.version = k, source, version
		return l
	}
	if ami, ok := p.Catalog.Find(id); ok {
		return is(publishers, ami.Ref, ami.Release)
	}
	for _, img := range []image.Image{l.Image, p.Upstream[id]} {
		if _, isCopy := image.AsCopy(img); !isCopy && w.published(img.Owner, img) {
			return is(publishers, img.Ref, img.Release())
		}
	}
	if c, ok := p.copyByID(id); ok {
		if _, inStream := p.Catalog.Find(c.Source.ID); inStream || w.published(c.SourceOwner, c.Image) {
			return is(ourCopy, c.Source, cmp.Or(p.versionOf(c.Source.ID), c.Release()))
		}
	}
	for _, c := range p.installerCopies {
		switch id {
		case c.ID:
			return c
		case c.source.ID:
			return is(publishers, c.source, c.version)
		}
	}
	if marks.Applied == id && marks.Source != "" {
		source, _ := image.ParseRef(marks.Source)
		return is(remembered, source, "")
	}
	return l
}

func (p *planner) copyByID(id string) (image.Copy, bool) {
	if img := p.Local[id]; img.Owner == p.Account {
		return image.AsCopy(img)
	}
	return image.Copy{}, false
}
