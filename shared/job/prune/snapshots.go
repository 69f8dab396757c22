package prune

import (
	"context"
	"fmt"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

func snapshotLeft(region, id, imageID, why string) finding.Finding {
	return finding.Finding{
		Object: "snapshot/" + region + "/" + id, Reason: finding.SnapshotLeft, State: finding.Warning,
		Message: fmt.Sprintf("%s is gone, and its snapshot could not be deleted: %s.", imageID, why), Next: "Nothing yet: the next prune tries again.",
	}
}

// finishDeletions deletes the snapshots that an earlier run left behind.
func (p Pruner) finishDeletions(ctx context.Context, region string, images []image.Image, dryRun bool) (findings []finding.Finding) {
	snapshots, err := p.Account.OwnSnapshots(ctx, region, cloud.Filter{Name: "tag-key", Values: []string{image.TagPruned}})
	if err != nil {
		return []finding.Finding{finding.FromError("region/"+region, err)}
	}
	exists := map[string]bool{}
	for _, img := range images {
		exists[img.ID] = true
	}
	for _, s := range snapshots {
		imageID := s.Tags[image.TagPruned]
		if s.Tags[image.TagSchema] != image.Schema || exists[imageID] {
			continue
		}
		if ctx.Err() != nil {
			return append(findings, unfinished(region, "all the snapshots that are left over"))
		}
		f := finding.Finding{Object: "snapshot/" + region + "/" + s.ID, Reason: finding.Pruned, State: finding.Planned, Message: s.ID + " was left over from " + imageID + "."}
		if !dryRun {
			f.State, f.Message = finding.Changed, f.Message+" It was deleted."
			if err := p.Account.DeleteSnapshot(ctx, region, s.ID); err != nil {
				f = snapshotLeft(region, s.ID, imageID, err.Error())
				if passing(err) {
					f.Reason = finding.AWSUnavailable
				}
			}
		}
		findings = append(findings, f)
	}
	return findings
}
