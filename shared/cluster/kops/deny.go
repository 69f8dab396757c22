package kops

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// withDenied adds to an outcome the groups that would launch a denied release. Only a person can move them.
func (p Platform) withDenied(ctx context.Context, out cluster.Outcome, deny []string, subjects []bootcheck.Subject) cluster.Outcome {
	if len(deny) == 0 {
		return out
	}
	images := map[bootcheck.Source]image.Image{}
	var denied []finding.Finding
	for _, s := range subjects {
		img, looked := images[s.Image]
		if !looked {
			var err error
			if img, err = p.Checker.Image(ctx, s.Region, s.Image); err != nil && finding.FromError("", err).Reason.FailedLook() {
				denied, out.Partial = append(denied, finding.FromError(s.Object, err)), true
			}
			images[s.Image] = img
		}
		if source := p.Denials.SourceOf(img, p.Checker.Mirrors); img.ID != "" && (source.In(deny) || slices.Contains(deny, img.ID)) {
			out.Images = append(out.Images, cluster.Image{Object: s.Object, Image: img.ID, Release: source.Name().Whole().String(), Override: true})
			denied = append(denied, finding.Finding{
				Cluster: s.Cluster, Object: s.Object, State: finding.Attention, Reason: finding.ImageDenied, Next: s.Steps,
				Message: "It launches " + img.ID + ", " + img.Name + ", which is denied.",
			})
		}
	}
	out.Findings = finding.Merge(denied, out.Findings)
	return out
}
