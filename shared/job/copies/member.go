package copies

import (
	"context"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// keyAdvice is the next step after a KMS failure.
func (s *Service) keyAdvice() string {
	member := s.account.Member
	if member == "" {
		return cloud.KeyAdvice
	}
	return cloud.SourceKeyAdvice("the source's key, if it has one,", member) + " That account's default EBS key, or the one in its kmsKeys, " +
		"must be enabled, and must admit amiferry's copy and reconcile roles there."
}

// explain says exactly what a member lacks, where EC2 says only that it cannot see or read a source.
func (s *Service) explain(ctx context.Context, source image.Ref, err error) error {
	member, hub := s.account.Member, s.account.Hub
	switch {
	case member == "":
		return err
	case finding.Is(err, finding.KeyUnusable):
		return finding.Problemf(finding.KeyUnusable, s.keyAdvice(), "%w", err)
	case !finding.Is(err, finding.SourceGone) && !finding.Is(err, finding.SnapshotPrivate):
		return err
	}
	found, _ := hub.ImagesByID(ctx, source.Region, source.ID) // without it, EC2's own words stand
	img, hubSees := found[source.ID]
	switch {
	case !hubSees || img.State != image.Available:
		return err
	case img.Owner != hub.ID:
		return finding.Problemf(finding.SourceNotShared,
			"Ask account "+img.Owner+" to share the image, its snapshots and any key with account "+member+". If it is public, check that account's Allowed AMIs.",
			"the hub can see %s, and account %s cannot copy it: %w", source, member, err)
	}
	steps := []string{"With the hub's credentials, run:"}
	for _, id := range img.Snapshots {
		steps = append(steps, finding.Command("aws", "ec2", "modify-snapshot-attribute", "--snapshot-id", id,
			"--attribute", "createVolumePermission", "--operation-type", "add", "--user-ids", member, "--region", source.Region))
	}
	if finding.Is(err, finding.SourceGone) {
		steps = append(steps, finding.Command("aws", "ec2", "modify-image-attribute", "--image-id", img.ID,
			"--attribute", "launchPermission", "--operation-type", "add", "--user-ids", member, "--region", source.Region))
	}
	if img.Encrypted {
		steps = append(steps, cloud.SourceKeyAdvice("its key, which cannot be the AWS-managed one,", member))
	}
	what := "the image and its snapshots are"
	if finding.Is(err, finding.SnapshotPrivate) {
		what = "its snapshots are"
	}
	return finding.Problemf(finding.SourceNotShared, strings.Join(steps, "\n"), "account %s cannot copy the hub's %s until %s shared with it", member, source, what)
}
