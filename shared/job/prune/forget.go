package prune

import (
	"cmp"
	"context"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// forget drops a cluster's claims from the images, and from EC2 unless this is a dry run.
func (p Pruner) forget(ctx context.Context, req Request, region string, inv Inventory) (findings []finding.Finding, err error) {
	claim := image.ClusterClaim(req.Forget)
	_, configured := inv.Users[claim]
	instance, running, err := p.Account.FindInstance(ctx, region, cloud.Filter{Name: "tag-key", Values: []string{image.TagCluster + req.Forget}}, cloud.NotTerminated())
	switch {
	case err != nil:
		return nil, err
	case configured || running:
		return nil, finding.Problemf(finding.PruneBlocked, "Forget a cluster only after it has been destroyed.",
			"cluster %s still exists (%s)", req.Forget, cmp.Or(instance.ID, "it is in the config"))
	}
	for _, img := range inv.Images {
		if _, claimed := img.Tags[string(claim)]; !claimed {
			continue
		}
		f := finding.Finding{Object: "image/" + img.String(), Reason: finding.ClaimDropped, State: finding.Planned, Message: "The claim of " + req.Forget + " will be dropped."}
		if !req.DryRun {
			if err := p.Account.Untag(ctx, img.Ref, string(claim)); err != nil {
				return findings, err
			}
			f.State, f.Message = finding.Changed, "The claim of "+req.Forget+" was dropped."
		}
		delete(img.Tags, string(claim))
		findings = append(findings, f)
	}
	return findings, nil
}
