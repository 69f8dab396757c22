package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// view is what one mirror wants.
type view struct {
	config.Mirror
	offer
	hub   string
	stack image.Stack
	claim image.Claim
	// siblings are all the stack's mirrors in the account.
	siblings []config.Mirror
	// copies are those in all its regions that concern it, whoever holds them.
	copies []image.Copy
	// disabled gives, for a source, a copy of it that is disabled.
	disabled map[image.Ref]image.Copy
	// sourceDisabled holds the sources that are disabled themselves.
	sourceDisabled map[image.Ref]bool
	peers          peers
	// foreignDeny holds the ids in deny that neither its copies nor its source explain.
	foreignDeny []string
	denials     *deny.Finder
	controls    control.Set
	policy      release.Policy
	// unsure is set if an id in deny may be a copy in a region or account that could
	// not be read. Nobody can then tell which release is denied.
	unsure  bool
	denyErr error
	// partial is set if one of its regions could not be read.
	partial bool
	// recalled holds the sources that upstream took back, and doubted those that it
	// did unless a parameter or the controls, which could not be read, say otherwise.
	recalled, doubted map[image.Ref]bool
	// outranked gives, for a source, an earlier image with a higher version in its name.
	outranked map[image.Ref]image.Image

	// wanted is the image to keep copies of, for each architecture.
	wanted   []upstream
	findings []finding.Finding
}

func (v view) denies(c image.Copy) bool { return v.policy.Denies(c.ID, release.Of(c)) }

// choose decides which images a mirror wants, from what its source offers
// (oldest first) and the copies in its regions.
func (sn Snapshot) choose(m config.Mirror, o offer, p peers) view {
	v := sn.view(m, o, p)
	said := len(v.findings)
	if o.err != nil {
		v.findings = append(v.findings, finding.FromError("source", o.err))
		return v
	}
	if m.Azure != nil && !slices.ContainsFunc(image.Archs(), func(a image.Arch) bool { return m.Source.Wants(a) && o.vhds[a].URL != "" }) {
		v.say("source/azure", finding.Attention, finding.SourceEmpty, checkSource, "The stream lists no Azure disk for the wanted architectures.")
	}
	if len(m.Regions) == 0 {
		return v
	}
	for i, w := range o.images {
		o.images[i].like = v.likeness(w)
		// A parameter does not state the architecture of an image that has gone.
		o.images[i].Arch = cmp.Or(w.Arch, o.images[i].like.Arch)
	}
	v.findRecalled()
	v.findOutranked()
	for _, arch := range image.Archs() {
		if m.Source.Wants(arch) {
			v.chooseFor(arch, sn.now)
		}
	}
	if len(v.wanted)+len(v.findings) == said {
		v.say("source", finding.Attention, finding.SourceEmpty, checkSource, "The source names no available image that this account can see.")
	}
	return v
}

// sayUnknownDeny reports the ids in deny that deny nothing. One of the mirror's accounts says it for all.
func (v *view) sayUnknownDeny(sn Snapshot) {
	if sn.account == v.Holders()[0] && len(v.Regions) > 0 {
		v.findings = append(v.findings, sn.denied.Unknown(v.foreignDeny)...)
	}
}

func (v view) likeness(w upstream) image.Image {
	if w.Image != nil {
		return *w.Image
	}
	for _, c := range v.copies {
		if c.Source == w.Ref && c.Name != "" {
			return c.Upstream()
		}
	}
	return image.Image{}
}

func (v *view) chooseFor(arch image.Arch, now time.Time) {
	object := "source/" + string(arch)
	var newest, undenied, allowed upstream
	for _, w := range v.images {
		if w.Arch != arch {
			continue
		}
		newest = w
		if !v.policy.Denies(w.ID, release.Release{Source: w.ID}) {
			undenied = w
			if _, lower := v.outranked[w.Ref]; !lower {
				allowed = w
			}
		}
	}
	if c, disabled := v.disabled[newest.Ref]; disabled {
		v.say(object, finding.OK, finding.CopyDisabled, copies.EnableAdvice(c.Ref), "The newest image, %s, counts as denied, since its copy %s is disabled.", newest.ID, c.Ref)
	} else if _, elsewhere := v.peers.disabled[newest.Ref]; elsewhere {
		v.sayDisabledElsewhere(object, newest.Ref)
	} else if v.sourceDisabled[newest.Ref] {
		v.sayDisabled(object, newest.Ref)
	} else if newest.ID != undenied.ID {
		v.say(object, finding.OK, finding.ImageDenied, "", "The newest image, %s, is denied.%s", newest.ID, v.quoteDeny(newest.ID))
	}
	if higher, lower := v.outranked[undenied.Ref]; lower {
		v.say(object, finding.Warning, finding.VersionWentDown, "Narrow source.name to one line of releases. If the lower version is meant, add "+higher.ID+" to deny.",
			"The newest match, %s, has a lower version than %s, so it is not copied or published.", undenied.like.Name, higher.Name)
	}
	// The newest release that the mirror holds stays wanted if upstream drops it.
	if held := v.held(v.copies, arch); len(held) > 0 {
		c := slices.MaxFunc(held, image.ByRelease)
		dropped := v.Source.Name != "" && c.Source.Region == v.Source.Region && image.Match(v.Source.Name, c.Name) &&
			!v.offers(c.Source) &&
			(allowed.Image == nil || c.SourceCreated.After(allowed.Image.Created))
		if dropped {
			allowed = upstream{Ref: c.Source, Arch: arch}
		} else if allowed.ID == "" && newest.ID != "" {
			v.wanted = append(v.wanted, upstream{Ref: c.Source, Arch: arch})
			return
		}
	}

	switch {
	case allowed.ID == "" && newest.ID == "" && len(v.Source.Architectures) > 0:
		v.say(object, finding.Attention, finding.SourceEmpty, checkSource, "The source names no available %s image that this account can see.", arch)
		return
	case allowed.ID == "":
		return
	case allowed.Image == nil && !slices.ContainsFunc(v.copies, func(c image.Copy) bool { return c.Source == allowed.Ref && c.Live() }):
		v.say(object, finding.Attention, finding.SourceGone, "Check that its owner still shares it, and that Allowed AMIs does not hide it.",
			"The source names %s, which this account cannot see, and there is no copy of it.", allowed.Ref)
		return
	case allowed.Image == nil:
		v.say(object, finding.Warning, finding.SourceGone, "Find out why its owner withdrew it. If it is bad, "+v.denyAdvice(allowed.Ref),
			"%s is no longer visible upstream. Its copies are not harmed, and serve any further region.", allowed.Ref)
	case allowed.Image.Deprecated(now):
		v.say(object, finding.Warning, finding.SourceDeprecated, "Point the mirror at a maintained release.",
			"The newest image, %s, is deprecated. Its copies are not harmed.", allowed.Ref)
	}
	v.wanted = append(v.wanted, allowed)
}

// held picks out the mirror's available copies that nothing speaks against.
func (v view) held(among []image.Copy, arch image.Arch) (held []image.Copy) {
	for _, c := range among {
		_, lower := v.outranked[c.Source]
		if c.Arch == arch && c.State == image.Available && v.holds(c) && !v.denies(c) && !v.recalled[c.Source] && !v.doubted[c.Source] && !lower {
			held = append(held, c)
		}
	}
	return held
}

func (v *view) say(object string, state finding.State, reason finding.Reason, next, format string, args ...any) {
	v.findings = append(v.findings, finding.Finding{Object: object, State: state, Reason: reason, Next: next, Message: fmt.Sprintf(format, args...)})
}
