// Package mirror keeps copies of upstream images in step with their source. A
// pass is Observe, the pure MakePlan, and Apply, which shares and publishes. The
// plan also lists the copies and Azure disks that are wanted; making those is
// left to the caller.
package mirror

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/image/stream"
)

// Service looks after the mirrors of one account.
type Service struct {
	// Configured lists them all. The deny and shareWith of one that a pass leaves out still apply to its copies.
	Configured []config.Mirror
	Account    cloud.Account
	Streams    *web.Streams
	Ledger     ledger.Store
	Clock      clock.Clock
}

// Depth says how much a pass reads.
type Depth int

const (
	// CopiesOnly reads sources and copies, so its plan neither shares nor publishes.
	CopiesOnly Depth = iota
	// Sweep also reads the parameters, and the sharing of a few copies in turn.
	Sweep
	// Audit reads the sharing of every copy.
	Audit
)

// Snapshot is everything that a plan is made from.
type Snapshot struct {
	now        time.Time
	configured []config.Mirror
	views      []view
	regions    map[string]*region
}

// region is what is known of one destination.
type region struct {
	name, key string
	copies    []image.Copy
	err       error
	// access is by image id, and parameters by mirror. Each holds only what was read.
	access     map[string]access
	parameters map[string]parameters
}

// Observe reads each mirror's source, and each destination once for all mirrors.
func (s Service) Observe(ctx context.Context, depth Depth, mirrors ...config.Mirror) Snapshot {
	sn := Snapshot{now: s.Clock.Now(), configured: s.Configured, regions: map[string]*region{}}
	offers := make([]offer, len(mirrors))
	var wg sync.WaitGroup
	for i, m := range mirrors {
		wg.Go(func() { offers[i] = s.readSource(ctx, m) })
	}
	for _, name := range s.regionsToRead(depth, mirrors) {
		r := &region{name: name, key: s.Account.Key(name)}
		sn.regions[name] = r
		wg.Go(func() { r.copies, r.err = s.Account.Copies(ctx, name) })
	}
	wg.Wait()
	for i, m := range mirrors {
		sn.views = append(sn.views, sn.choose(m, offers[i]))
	}
	if depth > CopiesOnly {
		parallel.Each(slices.Collect(maps.Values(sn.regions)), func(r *region) {
			r.access, r.parameters = s.readAccess(ctx, sn.dueForAudit(r, depth)), s.readParameters(ctx, sn.views, r)
		})
	}
	return sn
}

// regionsToRead adds the regions in which another mirror's deny may name a copy.
func (s Service) regionsToRead(depth Depth, mirrors []config.Mirror) []string {
	if depth > CopiesOnly {
		mirrors = slices.Concat(mirrors, slices.DeleteFunc(slices.Clone(s.Configured), func(m config.Mirror) bool { return len(m.Deny) == 0 }))
	}
	return config.Config{Mirrors: mirrors}.Regions()
}

func (sn Snapshot) unread(name string) bool {
	return sn.regions[name] == nil || sn.regions[name].err != nil
}

// view starts a mirror's view with what its regions show.
func (sn Snapshot) view(m config.Mirror) view {
	v := view{Mirror: m}
	for _, name := range m.Regions {
		if !sn.unread(name) {
			v.copies = append(v.copies, sn.regions[name].copies...)
		}
	}
	v.policy = release.Policy{Deny: m.Deny, Soak: time.Duration(m.Soak), Now: sn.now}.Resolved(func(id string) release.Release {
		at := slices.IndexFunc(v.copies, func(c image.Copy) bool { return c.ID == id })
		if at >= 0 {
			return release.Of(v.copies[at])
		}
		isSource := slices.ContainsFunc(v.copies, func(c image.Copy) bool { return c.Source.ID == id })
		v.unsure = v.unsure || !isSource && slices.ContainsFunc(m.Regions, sn.unread)
		return release.Release{Source: id}
	})
	return v
}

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
