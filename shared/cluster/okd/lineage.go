package okd

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

// Tags on the installer's copy.
const (
	tagInstallerSource = "sourceAMI"
	tagInstallerRegion = "sourceRegion"
)

func clusterTag(infraID string) string { return "kubernetes.io/cluster/" + infraID }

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
	release     string // "" if unknown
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
		source := image.Ref{Region: img.Tags[tagInstallerRegion], ID: img.Tags[tagInstallerSource]}
		if c, ok := image.AsCopy(img); ok {
			p.copies = append(p.copies, c)
		} else if img.Tags[clusterTag(p.InfraID)] == "owned" && source.ID != "" && cmp.Or(img.CopiedFrom, source.ID) == source.ID {
			p.installerCopies = append(p.installerCopies, lineage{Image: img, kind: installers, source: source, release: p.releaseOf(source.ID)})
		}
	}
}

func (p *planner) releaseOf(upstreamID string) string {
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

// trace finds out whose image an id is, and whether it is denied. Denying any
// image of a release denies them all: they are the same bytes.
func (p *planner) trace(id string, w want, marks Marks) lineage {
	l := p.identify(id, w, marks)
	l.denied = p.Settings.Denies(id, l.source.ID) || l.isDefault() && slices.ContainsFunc(p.Settings.Deny, func(denied string) bool {
		return p.sameRelease(l, p.identify(denied, w, Marks{}))
	})
	return l
}

// sameRelease cannot go by the source alone: a stream has one for each region that it lists.
func (p *planner) sameRelease(a, b lineage) bool {
	arch := func(l lineage) image.Arch {
		listed, _ := p.Catalog.Find(l.source.ID)
		return cmp.Or(l.Arch, listed.Arch, p.Upstream[l.source.ID].Arch)
	}
	return b.isDefault() && (a.source.ID == b.source.ID || a.release != "" && a.release == b.release && arch(a) == arch(b))
}

func (p *planner) identify(id string, w want, marks Marks) lineage {
	l := lineage{Image: p.Local[id]}
	is := func(k kind, source image.Ref, release string) lineage {
		l.kind, l.source, l.release = k, source, release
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
			return is(ourCopy, c.Source, cmp.Or(p.releaseOf(c.Source.ID), c.Release()))
		}
	}
	for _, c := range p.installerCopies {
		switch id {
		case c.ID:
			return c
		case c.source.ID:
			return is(publishers, c.source, c.release)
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

// target is the first available image of the wanted source: the stream's own,
// amiferry's copy, or this cluster's installer copy.
func (p *planner) target(w want) (lineage, bool) {
	for _, id := range p.imagesOf(w) {
		if l := p.trace(id, w, Marks{}); l.launches() {
			return l, true
		}
	}
	return lineage{}, false
}

func (p *planner) imagesOf(w want) []string {
	chosen, _ := image.Choose(p.copies, w.source.Ref, p.Key)
	ids := []string{w.regional, chosen.ID}
	for _, c := range p.installerCopies {
		if c.source.ID == w.source.ID {
			ids = append(ids, c.ID)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

func (p *planner) wantDenied(w want) bool { return p.trace(w.source.ID, w, Marks{}).denied }

// usable lists the default images that a set could boot now, from the newest release.
func (p *planner) usable(set MachineSet, w want) []lineage {
	ids := []string{w.regional}
	for _, c := range p.copies {
		if c.Key == p.Key {
			ids = append(ids, c.ID)
		}
	}
	for _, c := range p.installerCopies {
		ids = append(ids, c.ID)
	}
	// Where OS streams are told apart, an unknown release may be the wrong one.
	strict := set.OSStream != "" || len(p.Catalog.Named) > 0
	var list []lineage
	for _, id := range ids {
		l := p.trace(id, w, Marks{})
		sameStream := !strict || l.release != "" && stream.Major(l.release) == stream.Major(w.source.Release)
		if l.isDefault() && l.launches() && l.Arch == w.arch && sameStream && !l.denied && !p.misfit(set, l).Fails() {
			list = append(list, l)
		}
	}
	slices.SortStableFunc(list, func(a, b lineage) int { return cmp.Compare(built(b.release), built(a.release)) })
	return list
}

var buildDate = regexp.MustCompile(`20\d{6}.*`)

// built orders releases. Their numbering has changed over the years, and each
// scheme ends in the build date. An unknown release counts as the oldest.
func built(release string) string { return buildDate.FindString(release) }
