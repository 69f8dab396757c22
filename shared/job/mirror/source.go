package mirror

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

var architectures = []image.Arch{image.X86, image.Arm}

// offer is what a source names now.
type offer struct {
	// images may hold some that the source names and EC2 does not show.
	images []upstream
	vhds   map[image.Arch]stream.VHD
	err    error
}

// upstream is a source image.
type upstream struct {
	image.Ref
	Arch image.Arch
	// Image is nil if the source is gone.
	Image *image.Image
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
	return o
}

func (s Service) listStream(ctx context.Context, m config.Mirror) offer {
	doc, err := s.Streams.Fetch(ctx, m.Source.Stream)
	o := offer{vhds: doc.VHDs, err: err}
	if err != nil || len(m.Regions) == 0 {
		return o
	}
	for _, arch := range architectures {
		if ami, ok := doc.Source(arch, m.Regions[0]); ok && m.Source.Wants(arch) {
			o.images = append(o.images, upstream{Ref: ami.Ref, Arch: arch})
		}
	}
	o.err = s.describe(ctx, o.images)
	return o
}

func (s Service) listParameter(ctx context.Context, source config.Source) ([]upstream, error) {
	id, found, err := s.Account.Parameter(ctx, source.Region, source.SSMParameter)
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
	ids := map[string][]string{}
	for _, w := range offered {
		ids[w.Region] = append(ids[w.Region], w.ID)
	}
	for region := range ids {
		found, err := s.Account.ImagesByID(ctx, region, ids[region]...)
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
	images, err := s.Account.Images(ctx, source.Region, cloud.Query{
		Owners: []string{source.Owner}, Filters: []cloud.Filter{{Name: "name", Values: []string{source.Name}}},
	})
	var offered []upstream
	for _, img := range slices.SortedFunc(slices.Values(images), image.ByAge) {
		// A copy keeps its source's name, and would pass for a new release.
		if _, isCopy := img.Tags[image.TagSchema]; !isCopy && img.State == image.Available {
			offered = append(offered, upstream{Ref: img.Ref, Arch: img.Arch, Image: &img})
		}
	}
	return offered, err
}
