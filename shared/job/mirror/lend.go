package mirror

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// Lend lets a member copy those of the hub's own images that its plans lack. It
// comes before the copies are asked for, and takes out of the plans those that
// would fail. It only ever adds access, since others may have granted the same.
func (s Service) Lend(ctx context.Context, plan *Plan, dryRun bool) (findings []finding.Finding) {
	plan.Copies = slices.DeleteFunc(plan.Copies, func(req copies.Request) bool {
		if plan.Account == "" || req.Image == nil || req.Image.Owner != s.Account.Hub.ID || !slices.Contains(plan.Missing, req.Source) {
			return false
		}
		f, err := s.lend(ctx, *req.Image, dryRun)
		if err != nil {
			f = finding.FromError("image/"+req.Source.String(), err)
			plan.Missing = slices.DeleteFunc(plan.Missing, func(ref image.Ref) bool { return ref == req.Source })
		}
		if f.Reason != "" {
			findings = append(findings, f)
		}
		return err != nil
	})
	return finding.InAccount(plan.Account, finding.InMirror(plan.Name, findings))
}

func (s Service) lend(ctx context.Context, source image.Image, dryRun bool) (f finding.Finding, err error) {
	hub, member := s.Account.Hub, s.Account.Member
	lacking, err := hub.Withheld(ctx, source, member)
	if err != nil || len(lacking) == 0 {
		return f, err
	}
	keys, err := hub.KeysOf(ctx, source)
	if err != nil {
		return f, err
	}
	f = finding.Finding{
		Object: "image/" + source.String(), Reason: finding.Shared, State: finding.Planned,
		Message: fmt.Sprintf("The hub's image %s and its snapshots will be shared with account %s, so that it can make its own copy.", source.ID, member),
	}
	if len(keys) > 0 {
		f.Next = cloud.SourceKeyAdvice(strings.Join(keys, " and "), member)
	}
	if dryRun {
		return f, nil
	}
	for _, id := range lacking {
		if id == source.ID {
			err = hub.ShareImage(ctx, source.Ref, []string{member}, nil)
		} else {
			err = hub.ShareSnapshot(ctx, source.Region, id, []string{member}, nil)
		}
		if source.Encrypted && finding.Is(err, finding.UnexpectedError) {
			return f, finding.Problemf(finding.KeyNotShareable, "Build the image under a key of your own, whose policy admits account "+member+".",
				"account %s cannot be given %s, as nothing under the AWS-managed key can be shared: %w", member, source.ID, err)
		} else if err != nil {
			return f, err
		}
	}
	f.State = finding.Changed
	f.Message = fmt.Sprintf("The hub's image %s and its snapshots are now shared with account %s, so that it can make its own copy.", source.ID, member)
	return f, nil
}
