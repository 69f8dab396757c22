package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

var architectures = []image.Arch{image.X86, image.Arm}

// listing is what a source offers now.
type listing struct {
	// offered may hold images that the source names and EC2 does not show.
	offered []Wanted
	vhds    map[image.Arch]stream.VHD
	err     error
}

const checkSource = "Check the mirror's source in amiferry.yaml."

func (s Service) list(ctx context.Context, m config.Mirror) (l listing) {
	switch source := m.Source; {
	case source.Stream != "":
		l = s.listStream(ctx, m)
	case source.SSMParameter != "":
		l.offered, l.err = s.listParameter(ctx, source)
	default:
		l.offered, l.err = s.listByName(ctx, source)
	}
	return l
}

func (s Service) listStream(ctx context.Context, m config.Mirror) listing {
	doc, err := s.Streams.Fetch(ctx, m.Source.Stream)
	l := listing{vhds: doc.VHDs, err: err}
	if err != nil || len(m.Regions) == 0 {
		return l
	}
	for _, arch := range architectures {
		if ami, ok := doc.Source(arch, m.Regions[0]); ok && m.Source.Wants(arch) {
			l.offered = append(l.offered, Wanted{Ref: ami.Ref, Arch: arch})
		}
	}
	l.err = s.describe(ctx, l.offered)
	return l
}

func (s Service) listParameter(ctx context.Context, source config.Source) ([]Wanted, error) {
	id, found, err := s.Ferry.Cloud.Parameter(ctx, source.Region, source.SSMParameter)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, finding.Problemf(finding.SourceEmpty, checkSource, "there is no parameter %s in %s", source.SSMParameter, source.Region)
	case !image.IsID(id): // the value is not shown, as the name may point at a secret by mistake
		return nil, finding.Problemf(finding.SourceEmpty, checkSource, "the parameter %s in %s does not hold a plain image id", source.SSMParameter, source.Region)
	}
	offered := []Wanted{{Ref: image.Ref{Region: source.Region, ID: id}}}
	return offered, s.describe(ctx, offered)
}

// describe fills in the images that EC2 shows, with one call for each region.
func (s Service) describe(ctx context.Context, offered []Wanted) error {
	ids := map[string][]string{}
	for _, w := range offered {
		ids[w.Region] = append(ids[w.Region], w.ID)
	}
	for region := range ids {
		found, err := s.Ferry.Cloud.ImagesByID(ctx, region, ids[region]...)
		if err != nil {
			return err
		}
		for i, w := range offered {
			if img, ok := found[w.ID]; ok {
				offered[i].Image, offered[i].Arch = &img, img.Arch
			}
		}
	}
	return nil
}

func (s Service) listByName(ctx context.Context, source config.Source) ([]Wanted, error) {
	images, err := s.Ferry.Cloud.Images(ctx, source.Region, cloud.Query{
		Owners: []string{source.Owner}, Filters: []cloud.Filter{{Name: "name", Values: []string{source.Name}}},
	})
	var offered []Wanted
	for _, img := range slices.SortedFunc(slices.Values(images), image.ByAge) {
		// A copy keeps its source's name, and would pass for a new release.
		if _, isCopy := img.Tags[image.TagSchema]; !isCopy && img.State == image.Available {
			offered = append(offered, Wanted{Ref: img.Ref, Arch: img.Arch, Image: &img})
		}
	}
	return offered, err
}

// choose decides which images a mirror wants, from what its source offers
// (oldest first) and the copies in its regions.
func choose(m config.Mirror, l listing, copies []image.Copy, now time.Time) View {
	v := View{Mirror: m, VHDs: l.vhds, Err: l.err, denied: image.DeniedSources(m.Deny, copies)}
	if l.err != nil {
		v.Findings = append(v.Findings, finding.FromError("source", l.err))
		return v
	}
	if m.Azure != nil && !slices.ContainsFunc(architectures, func(a image.Arch) bool { return m.Source.Wants(a) && l.vhds[a].URL != "" }) {
		v.say("source/azure", finding.Attention, finding.SourceEmpty, checkSource, "The stream lists no Azure disk for the wanted architectures.")
	}
	if len(m.Regions) == 0 {
		return v
	}
	for i, w := range l.offered {
		// A parameter does not state the architecture of an image that has gone.
		if at := slices.IndexFunc(copies, func(c image.Copy) bool { return c.Source == w.Ref }); w.Arch == "" && at >= 0 {
			l.offered[i].Arch = copies[at].Arch
		}
	}
	for _, arch := range architectures {
		if m.Source.Wants(arch) {
			v.chooseFor(arch, l.offered, copies, now)
		}
	}
	if len(v.Wanted)+len(v.Findings) == 0 {
		v.say("source", finding.Attention, finding.SourceEmpty, checkSource, "The source names no available image that this account can see.")
	}
	return v
}

func (v *View) chooseFor(arch image.Arch, offered []Wanted, copies []image.Copy, now time.Time) {
	object := "source/" + string(arch)
	var newest, allowed Wanted
	for _, w := range offered {
		if w.Arch == arch {
			if newest = w; !v.denied[w.ID] {
				allowed = w
			}
		}
	}
	if newest.ID != allowed.ID {
		v.say(object, finding.OK, finding.ImageDenied, "", "The newest image, %s, is denied.", newest.ID)
	}
	// The newest release that the mirror holds stays wanted if upstream drops it.
	if held := v.eligible(copies, arch); len(held) > 0 {
		c := held[0]
		dropped := v.Source.Name != "" && c.Source.Region == v.Source.Region && image.Match(v.Source.Name, c.Name) &&
			!slices.ContainsFunc(offered, func(w Wanted) bool { return w.Ref == c.Source }) &&
			(allowed.Image == nil || c.SourceCreated.After(allowed.Image.Created))
		if dropped {
			allowed = Wanted{Ref: c.Source, Arch: arch}
		} else if allowed.ID == "" && newest.ID != "" {
			v.Wanted = append(v.Wanted, Wanted{Ref: c.Source, Arch: arch})
			return
		}
	}

	switch {
	case allowed.ID == "" && newest.ID == "" && len(v.Source.Architectures) > 0:
		v.say(object, finding.Attention, finding.SourceEmpty, checkSource, "The source names no available %s image that this account can see.", arch)
		return
	case allowed.ID == "":
		return
	case allowed.Image == nil && !slices.ContainsFunc(copies, func(c image.Copy) bool { return c.Source == allowed.Ref && c.Live() }):
		v.say(object, finding.Attention, finding.SourceGone, "Check that its owner still shares it, and that Allowed AMIs does not hide it.",
			"The source names %s, which this account cannot see, and there is no copy of it.", allowed.Ref)
		return
	case allowed.Image == nil:
		v.say(object, finding.Warning, finding.SourceGone, "Find out why its owner withdrew it. If it is bad, add it to deny.",
			"%s is no longer visible upstream. Its copies are not harmed, and serve any further region.", allowed.Ref)
	case allowed.Image.Deprecated(now):
		v.say(object, finding.Warning, finding.SourceDeprecated, "Point the mirror at a maintained release.",
			"The newest image, %s, is deprecated. Its copies are not harmed.", allowed.Ref)
	}
	v.Wanted = append(v.Wanted, allowed)
}

// eligible lists the mirror's available, undenied copies, from the newest release.
func (v View) eligible(copies []image.Copy, arch image.Arch) []image.Copy {
	list := slices.DeleteFunc(slices.Clone(copies), func(c image.Copy) bool {
		return c.Arch != arch || c.State != image.Available || !v.holds(c) || v.denied[c.Source.ID]
	})
	slices.SortFunc(list, func(a, b image.Copy) int { return image.ByRelease(b, a) })
	return list
}

// holds also covers a wanted copy that had no tag left for the mirror's claim.
func (v View) holds(c image.Copy) bool {
	_, unclaimed := c.MissingClaim(v.Claim())
	return c.Claimed(v.Claim()) || !unclaimed && slices.ContainsFunc(v.Wanted, func(w Wanted) bool { return w.Ref == c.Source })
}

func (v *View) say(object string, state finding.State, reason finding.Reason, next, format string, args ...any) {
	v.Findings = append(v.Findings, finding.Finding{Object: object, State: state, Reason: reason, Next: next, Message: fmt.Sprintf(format, args...)})
}
