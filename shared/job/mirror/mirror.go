// Package mirror keeps copies of upstream images in step with their source: it
// finds the newest image, says which copies are missing, and shares and
// publishes those that are there. Making a copy is left to ferry.
package mirror

import (
	"context"
	"slices"
	"sync"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// Service looks after mirrors.
type Service struct {
	Ferry   *copies.Service
	Streams *web.Streams
}

// Survey is the present state of some mirrors.
type Survey struct {
	Views []View
	// Listings holds each destination that could be read, and ListErrs the others.
	Listings map[string]copies.Listing
	ListErrs map[string]error
}

// View is one mirror in a survey.
type View struct {
	config.Mirror
	// Wanted is the image to keep copies of, for each architecture.
	Wanted []Wanted
	VHDs   map[image.Arch]stream.VHD
	// Err says why the source could not be read.
	Err      error
	Findings []finding.Finding
	// denied holds the sources of which any image is denied.
	denied map[string]bool
	// unsure is set if an id in deny may be a copy in a region that could not be
	// read. Nobody can then tell which release is denied.
	unsure bool
}

// Wanted is a source image.
type Wanted struct {
	image.Ref
	Arch image.Arch
	// Image is nil if the source is gone or was not looked up.
	Image *image.Image
}

// Claim is the mirror's claim on its copies.
func (v View) Claim() image.Claim { return image.MirrorClaim(v.Name) }

// Survey reads each mirror's source, and each destination once for all mirrors.
func (s Service) Survey(ctx context.Context, mirrors ...config.Mirror) Survey {
	sv := Survey{Views: make([]View, len(mirrors)), Listings: map[string]copies.Listing{}, ListErrs: map[string]error{}}
	listings := make([]listing, len(mirrors))
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i, m := range mirrors {
		wg.Go(func() { listings[i] = s.list(ctx, m) })
	}
	for _, region := range (config.Config{Mirrors: mirrors}).Regions() {
		wg.Go(func() {
			stock, err := s.Ferry.Listing(ctx, region)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				sv.ListErrs[region] = err
			} else {
				sv.Listings[region] = stock
			}
		})
	}
	wg.Wait()
	for i, m := range mirrors {
		var copies []image.Copy
		for _, region := range m.Regions {
			copies = append(copies, sv.Listings[region].Copies...)
		}
		sv.Views[i] = choose(m, listings[i], copies, s.Ferry.Clock.Now())
		sv.Views[i].unsure = slices.ContainsFunc(m.Regions, sv.unread) && slices.ContainsFunc(m.Deny, func(id string) bool {
			return !slices.ContainsFunc(copies, func(c image.Copy) bool { return c.ID == id || c.Source.ID == id })
		})
	}
	return sv
}

// Lacks reports whether some readable region has no claimed copy of an image.
func (s Service) Lacks(sv Survey, v View, w Wanted) bool {
	return slices.ContainsFunc(v.Regions, func(region string) bool {
		stock, read := sv.Listings[region]
		c, found := image.Choose(stock.Copies, w.Ref, s.Ferry.Config.Copies.Key(region))
		_, unclaimed := c.MissingClaim(v.Claim())
		return read && (!found || unclaimed)
	})
}

// Request asks ferry for a mirror's copies of an image, with what the survey knows.
func (sv Survey) Request(v View, w Wanted) copies.Request {
	regions := slices.DeleteFunc(slices.Clone(v.Regions), sv.unread)
	return copies.Request{Source: w.Ref, Regions: regions, Claim: v.Claim(), Image: w.Image, Listings: sv.Listings}
}

// Complete reports whether the survey saw all that concerns a mirror.
func (sv Survey) Complete(v View) bool {
	return v.Err == nil && !slices.ContainsFunc(v.Regions, sv.unread)
}

func (sv Survey) unread(region string) bool { return sv.ListErrs[region] != nil }
