package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// A class's releases come from AWS or from a mirror, and this file has all that differs between
// the two. A release of either is LINE@VERSION, and a value is how a class spells one: an alias, or ids.

// pin is the release that a class names, or "".
func (c Class) pin() eksami.Alias {
	if c.Mirrored != nil {
		return eksami.Alias(c.Mirrored.Oldest)
	}
	return c.Alias().Release()
}

func (c Class) isOn(release eksami.Alias) bool { return release != "" && release == c.pin() }

// movable reports whether amiferry follows its releases.
func (c Class) movable() bool { return c.Mirrored != nil || c.Alias().Movable() }

// line is the family or the mirror whose releases it runs, or "".
func (c Class) line() eksami.Family {
	if c.Mirrored != nil {
		return c.pin().Family()
	}
	return c.running().Family()
}

// running is the release that a class is on: its pin, or what @latest stands for in its status. It is "" for any other class.
func (c Class) running() eksami.Alias {
	if c.Alias().IsLatest() && len(c.Status.AMIs) > 0 {
		return c.releaseOf(c.Status.AMIs[0].ID)
	}
	if c.movable() && c.pin().Version() != "" {
		return c.pin()
	}
	return ""
}

// releaseOf names the release of an id, or is "". Of AWS's images it knows those in the status.
func (c Class) releaseOf(id string) eksami.Alias {
	if c.Mirrored != nil {
		b, _, _ := c.Mirrored.Line.Of(id)
		return eksami.Alias(b.Name)
	}
	i := slices.IndexFunc(c.Status.AMIs, func(ami statusImage) bool { return ami.ID == id })
	if i < 0 || !c.Alias().Family().Movable() {
		return ""
	}
	return c.Alias().Family().ReleaseNamed(c.Status.AMIs[i].Name)
}

// releaseFor is the release of a value that the class has had, or "".
func (c Class) releaseFor(value string) (oldest eksami.Alias) {
	if c.Mirrored == nil {
		return eksami.Alias(value).Release()
	}
	for _, id := range mirrorami.IDs(value) {
		if r := c.releaseOf(id); oldest == "" || c.newer(oldest, r) {
			oldest = r
		}
	}
	return oldest
}

// target reads a value, a release, or what a person gives to --to. What names no release comes back as it is.
func (c Class) target(text string) eksami.Alias {
	release := c.releaseFor(text)
	if c.Mirrored == nil && !strings.Contains(text, "@") {
		release = c.Alias().Family().At(text).Release()
	} else if c.Mirrored != nil && release == "" && text != "" {
		b, _ := c.Mirrored.Line.Named(text)
		release = eksami.Alias(b.Name)
	}
	return cmp.Or(release, eksami.Alias(text))
}

// asTarget spells a release for --to.
func (c Class) asTarget(release eksami.Alias) string {
	if c.Mirrored != nil {
		return string(release)
	}
	return release.Version()
}

// spell is the value that gives a class a release. For a build that lacks an image it is the release itself, which is never written.
func (c Class) spell(release eksami.Alias) string {
	if c.Mirrored == nil {
		return string(release.SpelledLike(c.Alias()))
	}
	var ids []string
	for _, img := range c.mirroredImages(release) {
		if img.ID == "" {
			return string(release)
		}
		ids = append(ids, img.ID)
	}
	return mirrorami.Value(ids...)
}

// word puts a value in a sentence. Ids alone would not tell a reader which release they are.
func (c Class) word(value string) string {
	if release := c.releaseFor(value); c.Mirrored != nil && release != "" {
		return fmt.Sprintf("%s (%s)", release, value)
	}
	return value
}

// termsFor spells a value as amiSelectorTerms.
func termsFor(value string) (terms []Term) {
	for _, id := range mirrorami.IDs(value) {
		terms = append(terms, Term{ID: id})
	}
	if terms == nil {
		return []Term{{Alias: eksami.Alias(value)}}
	}
	return terms
}

// editFor says how a person gives a class a value.
func editFor(name, value string) string {
	if ids := mirrorami.IDs(value); ids != nil {
		return fmt.Sprintf("Where EC2NodeClass %s is defined, set spec.amiSelectorTerms to [{id: %s}]", name, strings.Join(ids, "}, {id: "))
	}
	return fmt.Sprintf("Where EC2NodeClass %s is defined, set spec.amiSelectorTerms[0].alias to %s", name, value)
}

// newer is false unless both are releases of the class's line.
func (c Class) newer(a, than eksami.Alias) bool {
	if c.Mirrored != nil {
		return c.Mirrored.Line.Newer(string(a), string(than))
	}
	return a.Newer(than)
}

// mirrorOf is nil for a release of AWS's, and for one of a mirror that no class follows.
func (s Snapshot) mirrorOf(release eksami.Alias) *mirrorami.Line {
	if release.Family().Known() {
		return nil
	}
	return s.Mirrors.Lines[string(release.Family())]
}

// newer is for rollout.Input.
func (s Snapshot) newer(a, than string) bool {
	if line := s.mirrorOf(eksami.Alias(a)); line != nil {
		return line.Newer(a, than)
	}
	return eksami.Newer(a, than)
}

// byRelease orders verdictKeys from the oldest, with AWS's first and then each mirror's.
func (s Snapshot) byRelease(a, b string) (order int) {
	switch x, y := releaseIn(a), releaseIn(b); {
	case x.Family().Known() && y.Family().Known():
		order = eksami.Compare(x, y)
	case x.Family().Known():
		order = -1
	case y.Family().Known(), s.newer(string(x), string(y)):
		order = 1
	case s.newer(string(y), string(x)):
		order = -1
	}
	return cmp.Or(order, cmp.Compare(a, b))
}

// offered lists the releases that a class's source stands by, from the newest.
func (s Snapshot) offered(c Class) (releases []eksami.Alias) {
	if c.Mirrored == nil {
		return s.Recommended[c.Alias().Family()].Releases()
	}
	for _, b := range c.Mirrored.Line.Candidates(s.mirrorPolicy(c.Mirrored.Archs...)) {
		if !b.Recalled(c.Mirrored.Archs) {
			releases = append(releases, eksami.Alias(b.Name))
		}
	}
	return releases
}

// isAhead reports whether a release is a step forward for a class, and back for none of its ids.
func (c Class) isAhead(release eksami.Alias) bool {
	return c.newer(release, c.pin()) && (c.Mirrored == nil || !c.newer(eksami.Alias(c.Mirrored.Newest), release))
}

// isLatest reports whether a class is on what its source would give a new one.
func (s Snapshot) isLatest(c Class) bool {
	if c.Mirrored == nil {
		return c.running() == s.Recommended[c.line()].Current()
	}
	return slices.Index(s.offered(c), c.running()) == 0
}

// pinned is the images that a class's alias or ids stand for.
func (s Snapshot) pinned(c Class) eksami.Images {
	if c.Mirrored != nil {
		return s.imagesOf(c, c.pin())
	}
	return s.Images[c.Alias()]
}

// imagesOf is those that a class would get with a release. It is nil for an alias that has not been looked up.
func (s Snapshot) imagesOf(c Class, release eksami.Alias) eksami.Images {
	if c.Mirrored == nil {
		return s.Images[release]
	}
	images := eksami.Images{}
	for _, img := range c.mirroredImages(release) {
		// Karpenter gives an id to every instance of its architecture, whatever drivers it has.
		for _, flavor := range []eksami.Flavor{eksami.Standard, eksami.Nvidia, eksami.Neuron} {
			if img.ID != "" {
				images[c.line().Serving(img.Arch, flavor)] = img
			}
		}
	}
	return images
}

// images is imagesOf, and asks for an alias that has not been looked up yet.
func (p *planner) images(c Class, release eksami.Alias) (images eksami.Images, known bool) {
	if images = p.imagesOf(c, release); images == nil && release.Family().Known() {
		p.Lookups = append(p.Lookups, release)
	}
	return images, images != nil
}

// sourceHold says why its source lets no class of this kind advance to a release yet.
func (s Snapshot) sourceHold(c Class, to eksami.Alias) rollout.Hold {
	if m := c.Mirrored; m != nil {
		return m.Line.Hold(s.mirrorPolicy(m.Archs...), m.Line.Build(string(to)))
	}
	return s.Hold(s.policyFor(c), c.Alias(), to, c.shortfall(s.Images[to]))
}

func (s Snapshot) policy() eksami.Policy {
	return eksami.Policy{Expedited: s.Scope.Controls.Releases(control.Expedite), Lifecycle: s.Settings.Lifecycle, Now: s.Wall}
}

// policyFor knows the class's variants, since an image id in deny covers only its own architecture.
func (s Snapshot) policyFor(c Class) eksami.Policy {
	policy := s.policy()
	policy.Variants = c.variants()
	return policy
}

func (s Snapshot) mirrorPolicy(archs ...image.Arch) mirrorami.Policy {
	own := s.policy()
	return mirrorami.Policy{Lifecycle: own.Lifecycle, Now: own.Now, Expedited: own.Expedited, Archs: archs, Kubernetes: s.Kubernetes}
}

func (s Snapshot) denies(c Class, release eksami.Alias) bool {
	if m := c.Mirrored; m != nil {
		return m.Line.Denies(s.mirrorPolicy(m.Archs...), m.Line.Build(string(release)))
	}
	return s.policyFor(c).Denies(release)
}

// recalled reports whether its publisher has taken a release back.
func (s Snapshot) recalled(c Class, release eksami.Alias) bool {
	if m := c.Mirrored; m != nil {
		return m.Line.Build(string(release)).Recalled(m.Archs)
	}
	return s.Recommended[release.Family()].Recalled(release)
}

// rejected reports whether a release is denied or recalled, for any class that may run an architecture.
func (s Snapshot) rejected(release eksami.Alias, archs ...image.Arch) bool {
	if line := s.mirrorOf(release); line != nil {
		return line.Rejects(s.mirrorPolicy(archs...), line.Build(string(release)))
	}
	return slices.Contains(s.Rejected(s.policy(), release.Family()), release)
}

// aliases lists all else that a control may call a release.
func (c Class) aliases(of eksami.Alias) release.List {
	if c.Mirrored == nil {
		return nil
	}
	return c.Mirrored.Line.Build(string(of)).Aliases()
}

// shownRelease is for cluster.Image. A mirror's copy of a public release goes by the public name, as a control does.
func (c Class) shownRelease() string {
	if c.Mirrored == nil {
		return c.running().Version()
	}
	if names := c.aliases(c.running()).Names(); len(names) > 0 {
		return names[0].Whole().String()
	}
	return string(c.running())
}

// selects is for cluster.Image.
func (c Class) selects() []string {
	if c.Mirrored != nil || c.running() != "" {
		return nil
	}
	return c.launching()
}
