package karpenter

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Mirrored is what makes a class a pin of a mirror.
type Mirrored struct {
	mirrorami.Pin
	// IDs has one for each of Archs. It is "" for a parameter that holds none.
	IDs []string
	// Parameters is set if it gets them from its cluster's own parameters, which the fleet writes.
	Parameters []string
	// Written is the last change of those for the architectures that it runs.
	Written time.Time
	// seen has the images of every id that the cluster's classes name or have named.
	seen map[string]image.Image
}

// ids is nil unless every term is an id.
func (c Class) ids() (ids []string) {
	for _, t := range c.Spec.Terms {
		if t.ID == "" {
			return nil
		}
		ids = append(ids, t.ID)
	}
	return ids
}

// readsParameters reports whether its image is changed by a write to a parameter, and never by a patch.
func (c Class) readsParameters() bool { return c.Mirrored != nil && c.Mirrored.Parameters != nil }

// imagesChanged is when amiferry last moved it, or its parameters got their values. It is zero if neither has happened.
func (c Class) imagesChanged() time.Time {
	if c.readsParameters() {
		return c.Mirrored.Written
	}
	changed, _ := c.Marks.Changed.Write("", "")
	return changed.At
}

// mirroredImages has an entry for each id of the class, which is zero if the release has no such image.
// The class's own ids and those before them come first: they may be upstream's, of which no copy was made.
func (c Class) mirroredImages(release eksami.Alias) []image.Image {
	m, images := c.Mirrored, make([]image.Image, len(c.Mirrored.Archs))
	var named []string
	if c.isOn(release) {
		named = m.IDs
	} else if release != "" && release == c.previous() {
		named = mirrorami.IDs(c.Marks.Previous)
	}
	for i, arch := range m.Archs {
		if !c.isOn(release) {
			images[i] = m.Line.Build(string(release)).Images[arch].Here
		}
		for _, id := range named {
			if img := m.seen[id]; img.Arch == arch && img.State == image.Available {
				images[i] = img
			}
		}
	}
	return images
}

// readMirrors finds the mirror that each class follows, if any.
func (r imageReader) readMirrors(ctx context.Context) error {
	s := r.s
	if s.Mirrors.Lines == nil {
		s.Mirrors = mirrorami.NewCatalog(s.Region)
	}
	var ids []string
	for _, c := range s.Classes {
		if c.Alias() != "" || c.ignored() && r.ownMirror(c) == "" {
			continue
		}
		for _, value := range []string{c.Marks.Applied, c.Marks.Previous, s.Memory.Written[c.Meta.Name].Alias} {
			ids = append(ids, mirrorami.IDs(value)...)
		}
		for _, t := range c.Spec.Terms {
			if id := s.Matches[t.String()].newest(); t.ID != "" || r.ownMirror(c) != "" || t.Parameter == "" && mirrorami.Gated(s.Settings) {
				ids = append(ids, cmp.Or(t.ID, id))
			}
		}
	}
	if err := r.mirrors.Read(ctx, &s.Mirrors, ids...); err != nil {
		return err
	}
	for i, c := range s.Classes {
		switch c.Mirrored, c.Unfollowed = nil, nil; {
		case r.ownMirror(c) != "":
			c.Mirrored, c.Unfollowed = r.byParameters(ctx, c), nil
		case c.ids() != nil && !c.ignored():
			c.Mirrored, c.Unfollowed = s.byIDs(c.ids())
		}
		if c.Mirrored != nil && finding.IsTransient(c.Mirrored.Line.Err) {
			s.MirrorErr = c.Mirrored.Line.Err
		} else if c.Unfollowed != nil && !finding.Is(c.Unfollowed, finding.MirrorNotFollowed) {
			s.MirrorErr = c.Unfollowed
		}
		s.Classes[i] = c
	}
	return nil
}

func (s Snapshot) byIDs(ids []string) (*Mirrored, error) {
	pin, err := s.Mirrors.Pin(ids...)
	if pin.Line == nil {
		return nil, err
	} else if !pin.Line.Serves {
		return nil, pin.Line.NotServed()
	}
	return &Mirrored{Pin: pin, IDs: ids, seen: s.Mirrors.Images}, nil
}

// ownMirror names the mirror whose parameters for this cluster are all that a class selects, or is "".
func (r imageReader) ownMirror(c Class) string {
	for name, dir := range r.s.Settings.Publish {
		other := func(t Term) bool { return !mirrorami.IsUnder(dir, t.Parameter) }
		if len(c.Spec.Terms) > 0 && !slices.ContainsFunc(c.Spec.Terms, other) {
			return name
		}
	}
	return ""
}

// byParameters takes a parameter that is empty, or holds another image, for a release before all of the mirror's.
func (r imageReader) byParameters(ctx context.Context, c Class) *Mirrored {
	name := r.ownMirror(c)
	m := &Mirrored{Pin: mirrorami.Pin{Line: r.mirrors.Line(ctx, &r.s.Mirrors, name), Oldest: name + "@", Newest: name + "@"}, seen: r.s.Mirrors.Images}
	if m.Line == nil {
		return nil // a check of files has the cluster's settings, and perhaps no mirrors
	}
	for _, t := range c.Spec.Terms {
		match := r.s.Matches[t.String()]
		m.Archs, m.IDs, m.Parameters = append(m.Archs, image.Arch(path.Base(t.Parameter))), append(m.IDs, match.newest()), append(m.Parameters, mirrorami.ParameterName(t.Parameter))
	}
	// The parameter of an architecture that it does not run may lag, for want of evidence.
	c.Mirrored = m
	var known []string
	for _, v := range c.variants() {
		term := slices.Index(m.Archs, c.pin().On(v).Arch)
		if b, _, found := m.Line.Of(m.IDs[term]); found {
			known = append(known, b.Name)
		}
		if written := r.s.Matches[c.Spec.Terms[term].String()].Written; written.After(m.Written) {
			m.Written = written
		}
	}
	for i, build := range known {
		if i == 0 || m.Line.Newer(m.Oldest, build) {
			m.Oldest = build
		}
		if m.Line.Newer(build, m.Newest) {
			m.Newest = build
		}
	}
	return m
}

// newest is the id that Karpenter is likely to choose, or the one in the term's parameter.
func (m Match) newest() string {
	if len(m.Images) == 0 {
		return m.ID
	}
	return slices.MaxFunc(m.Images, image.ByAge).ID
}

// withMirror adds to the finding on a class's ids which release they are, and the way off ids that have gone.
func (p *planner) withMirror(c Class, f finding.Finding) finding.Finding {
	if c.Mirrored == nil || c.running() == "" {
		return f
	}
	f.Message += fmt.Sprintf(" That is release %s.", c.pin())
	if c.readsParameters() {
		return f
	}
	if f.From = c.value(); !slices.ContainsFunc(c.mirroredImages(c.pin()), func(img image.Image) bool { return img.ID == "" }) {
		return f
	}
	policy := p.mirrorPolicy(c.Mirrored.Archs...)
	if same := c.Mirrored.Line.Offer(policy, c.Mirrored.Line.Build(string(c.pin()))); same.Value != "" && !p.rejected(c.pin(), c.Mirrored.Archs...) {
		f.Next = editFor(c.Meta.Name, same.Value)
	} else {
		f.Next = cmp.Or(p.goBack(c), f.Next)
	}
	return f
}

// warnOfMirror tells of a class that has a mirror's images, and does not get them through the cluster's gates.
func (p *planner) warnOfMirror(c Class) {
	if c.Unfollowed != nil {
		f := finding.FromError(c.Object(), c.Unfollowed)
		if f.Message = c.Meta.Name + " follows no mirror: " + f.Message + "."; f.State == finding.Attention {
			f.State = finding.Warning // it launches all the same
		}
		p.add(f)
	}
	if !mirrorami.Gated(p.Settings) || c.Mirrored != nil {
		return
	}
	for _, t := range c.Spec.Terms {
		mirror := mirrorami.Writer(p.Organization, p.Settings, t.Parameter)
		// A whole name, or the id of its source, is one release's.
		if floats := t.Name == "" && len(t.Tags) > 0 || strings.ContainsAny(t.Name, "*?"); floats && !image.IsID(t.Tags[image.TagSourceImage]) {
			if owners := p.Mirrors.Owners(p.Matches[t.String()].newest()); len(owners) > 0 {
				mirror = owners[0].Mirror.Name
			}
		}
		if mirror != "" {
			p.add(mirrorami.Bypassed(c.Object(), t.String(), mirror, p.pinAsItIs(c)+"\nOr: "+mirrorami.OwnParameter(p.Settings, mirror)))
			return
		}
	}
}

// pinAsItIs is the edit that gives a class the ids which it launches now, and so replaces no node.
func (p *planner) pinAsItIs(c Class) string {
	chosen, _ := p.chosen(c) // which is said already
	var ids []string
	for _, arch := range image.Archs() {
		if img, found := chosen[arch]; found {
			ids = append(ids, img.ID)
		}
	}
	if len(ids) == 0 {
		return fmt.Sprintf("Where EC2NodeClass %s is defined, name its images by id.", c.Meta.Name)
	}
	return editFor(c.Meta.Name, mirrorami.Value(ids...))
}

// whyUnmovable also says how to make a class a pin. It never advises another image than the one that was chosen.
func (p *planner) whyUnmovable(c Class) (why, next string) {
	switch {
	case c.Unfollowed != nil:
		f := finding.FromError("", c.Unfollowed)
		return f.Message, f.Next
	case c.Alias() != "":
		return "it selects " + c.selector() + ", and of aliases amiferry moves only al2023 and bottlerocket pins", "Pin it first, such as with the alias al2023@v20260714."
	case c.ids() == nil:
		return "it selects " + c.selector() + ", and amiferry moves only a pinned alias, or ids of a mirror", p.pinAsItIs(c) + "\nIf no mirror has those images, add one in amiferry.yaml."
	}
	next = "In amiferry.yaml, add a mirror whose source has that image and its later builds."
	if images := p.Matches[c.Spec.Terms[0].String()].Images; len(images) > 0 {
		img := images[0]
		if made, isCopy := image.AsCopy(img); isCopy {
			img = made.Upstream()
		}
		next += fmt.Sprintf(" Such as:\nmirrors: [{name: own, source: {owner: %q, name: %q, region: %s}, regions: [%s]}]", img.Owner, patternFor(img), img.Region, p.Region)
	}
	return "it selects " + c.selector() + ", which is from no mirror, so amiferry knows of no later release", next
}

// varyingPart starts at what differs between the images of a series: the architecture, or a date.
var varyingPart = regexp.MustCompile(`(?:x86_64|amd64|arm64|aarch64|v?\d{6}|20\d\d-\d\d).*`)

func patternFor(img image.Image) string {
	if at := varyingPart.FindStringIndex(img.Name); at != nil && at[0] > 0 {
		return img.Name[:at[0]] + "*"
	}
	return img.Family() + "*"
}
