package mirror

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// offer is what a source names now.
type offer struct {
	// images may hold some that the source names and EC2 does not show.
	images []upstream
	// refs is the set of those images.
	refs map[image.Ref]bool
	// states holds those that EC2 shows, and the account's own that the source named before.
	states map[image.Ref]image.State
	// inPlace are those of either kind that serve their own region with no copy.
	inPlace []image.Image
	vhds    map[image.Arch]stream.VHD
	err     error
}

// upstream is a source image.
type upstream struct {
	image.Ref
	Arch image.Arch
	// Image is nil if the source is gone.
	Image *image.Image
	// like is the image or, once that is gone, what a copy tells of it. It is zero if there is neither.
	like image.Image
}

// Sources has the accounts of one pass share one look at each source and at
// each other's copies, so that they all want the same release.
type Sources struct{ offers, listings, peers sync.Map }

func (s *Sources) read(m config.Mirror, look func() offer) offer {
	if s == nil || len(m.Regions) == 0 { // one that only stages asks for no images
		return look()
	}
	first, _ := s.offers.LoadOrStore(m.Name, parallel.OnceValue(look))
	o := first.(func() offer)()
	o.images = slices.Clone(o.images) // each view adds what its own copies tell
	return o
}

const checkSource = "Check the mirror's source in amiferry.yaml."

func (s Service) readSource(ctx context.Context, m config.Mirror) (o offer) {
	switch source := m.Source; {
	case source.Stream != "":
		o = s.listStream(ctx, m)
	case source.SSMParameter != "":
		o.images, o.err = s.listParameter(ctx, source)
	default:
		o.images, o.err = s.listByName(ctx, source)
	}
	o.refs = map[image.Ref]bool{}
	for _, w := range o.images {
		o.refs[w.Ref] = true
	}
	if o.err == nil {
		o.err = checkForLoop(m, o.images)
	}
	return o
}

// alwaysCopies reports whether even the account's own image needs a copy in its
// region. Only copies are shared. And a stream or parameter names only its latest,
// so nothing but a copy tells when a release came, or lets an earlier one finish its soak.
func alwaysCopies(m config.Mirror) bool {
	return len(m.ShareWith) > 0 || m.Source.Name == "" && m.Publish != "" && m.Soak > 0
}

func (s Service) readInPlace(ctx context.Context, m config.Mirror, offered []upstream) (fit []image.Image, err error) {
	for region, ids := range idsByRegion(offered) {
		if !slices.Contains(m.Regions, region) {
			continue
		}
		own, err := copies.InPlace(ctx, s.Account, region, s.Account.Key(region), ids...)
		if err != nil {
			return nil, err
		}
		fit = append(fit, own...)
	}
	return fit, nil
}

func idsByRegion(offered []upstream) map[string][]string {
	ids := map[string][]string{}
	for _, w := range offered {
		ids[w.Region] = append(ids[w.Region], w.ID)
	}
	return ids
}

// checkForLoop finds what the config check cannot: an ARN that names the mirror's own parameter.
func checkForLoop(m config.Mirror, offered []upstream) error {
	for _, w := range offered {
		if m.Publish != "" && w.Image != nil && w.Image.Tags[image.TagSchema] != "" && slices.Contains(m.Regions, w.Region) &&
			strings.Contains(m.Source.SSMParameter, ":"+w.Image.Owner+":parameter"+m.Publish+"/") {
			return finding.Problemf(finding.SourceEmpty, checkSource, "the mirror publishes %s itself, and would copy for ever", m.Source.SSMParameter)
		}
	}
	return nil
}

// Claim is the claim of a stack's mirror while it follows its present source.
func Claim(stack image.Stack, m config.Mirror) image.Claim {
	return stack.Claim(m.Name, identity(m.Source))
}

// identity is what a claim records of a source. It is stored as a digest, so it must never change.
func identity(s config.Source) string {
	return strings.Join([]string{s.Stream, s.Owner, s.Name, s.SSMParameter, s.Region}, "\n")
}

func (s Service) listStream(ctx context.Context, m config.Mirror) offer {
	doc, err := s.Streams.Fetch(ctx, m.Source.Stream)
	o := offer{vhds: doc.VHDs, err: err}
	if err != nil || len(m.Regions) == 0 {
		return o
	}
	for _, arch := range image.Archs() {
		if ami, ok := doc.Source(arch, m.Regions[0]); ok && m.Source.Wants(arch) {
			o.images = append(o.images, upstream{Ref: ami.Ref, Arch: arch})
		}
	}
	o.err = s.describe(ctx, o.images)
	return o
}

func (s Service) listParameter(ctx context.Context, source config.Source) ([]upstream, error) {
	id, found, err := s.Account.Hub.Parameter(ctx, source.Region, source.SSMParameter)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, finding.Problemf(finding.SourceEmpty, checkSource, "there is no parameter %s in %s", source.SSMParameter, source.Region)
	case !image.IsID(id): // the value is not shown, as the name may point at a secret by mistake
		return nil, finding.Problemf(finding.SourceEmpty, checkSource, "the parameter %s in %s does not hold a plain image id", source.SSMParameter, source.Region)
	}
	offered := []upstream{{Ref: image.Ref{Region: source.Region, ID: id}}}
	return offered, s.describe(ctx, offered)
}

// describe fills in the images that EC2 shows, with one call for each region.
func (s Service) describe(ctx context.Context, offered []upstream) error {
	for region, ids := range idsByRegion(offered) {
		found, err := s.Account.Hub.ImagesOrDisabled(ctx, region, ids...)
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

func (s Service) listByName(ctx context.Context, source config.Source) ([]upstream, error) {
	images, err := s.Account.Hub.Images(ctx, source.Region, cloud.Query{
		Owners: []string{source.Owner}, Filters: []cloud.Filter{{Name: "name", Values: []string{source.Name}}}, Disabled: true,
	})
	var offered []upstream
	for _, img := range slices.SortedFunc(slices.Values(images), image.ByAge) {
		// A copy keeps its source's name, and would pass for a new release.
		if _, isCopy := img.Tags[image.TagSchema]; !isCopy && (img.State == image.Available || img.State == image.Disabled) {
			offered = append(offered, upstream{Ref: img.Ref, Arch: img.Arch, Image: &img})
		}
	}
	return offered, err
}

func (o offer) offers(source image.Ref) bool { return o.refs[source] }
