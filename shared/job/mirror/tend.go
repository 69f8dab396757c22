package mirror

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// Options says how far Tend goes.
type Options struct {
	DryRun bool
	// AuditAll checks the sharing of every copy, and not just of a few in turn.
	AuditAll bool
}

// Tend shares and publishes the copies that are available. It returns each
// view's findings; copies that are not there yet are ferry's to report.
func (s Service) Tend(ctx context.Context, sv Survey, opts Options) [][]finding.Finding {
	var mirrors []config.Mirror
	for _, v := range sv.Views {
		mirrors = append(mirrors, v.Mirror)
	}
	regions := config.Config{Mirrors: mirrors}.Regions()
	byRegion := make([][][]finding.Finding, len(regions))
	var wg sync.WaitGroup
	for i, region := range regions {
		wg.Go(func() { byRegion[i] = s.tendRegion(ctx, sv, region, opts) })
	}
	wg.Wait()

	all := make([][]finding.Finding, len(sv.Views))
	for i, v := range sv.Views {
		all[i] = slices.Clone(v.Findings)
		for _, findings := range byRegion {
			all[i] = append(all[i], findings[i]...)
		}
		finding.InMirror(v.Name, all[i])
	}
	return all
}

func (s Service) tendRegion(ctx context.Context, sv Survey, region string, opts Options) [][]finding.Finding {
	made, key := sv.Listings[region].Copies, s.Ferry.Config.Copies.Key(region)
	findings := s.share(ctx, sv, region, opts)
	for i, v := range sv.Views {
		if !slices.Contains(v.Regions, region) {
			continue
		}
		if err := sv.ListErrs[region]; err != nil {
			findings[i] = append(findings[i], finding.FromError("region/"+region, err))
			continue
		}
		for _, w := range v.Wanted {
			if c, ok := image.Choose(made, w.Ref, key); ok && c.State == image.Available {
				findings[i] = append(findings[i], finding.Finding{
					Object: objectOf(c), Reason: finding.Mirrored, State: finding.OK, Message: fmt.Sprintf("%s is %s.", c.ID, c.Name),
				})
			}
		}
		if v.Publish != "" {
			findings[i] = append(findings[i], s.publish(ctx, v, region, made, opts.DryRun)...)
		}
	}
	return findings
}

func objectOf(c image.Copy) string { return copies.Result{Source: c.Source, Region: c.Region}.Object() }
