// Package selfmanaged checks what a cluster's plain Auto Scaling groups would launch now. It never writes, and leaves finding them to a platform.
package selfmanaged

import (
	"context"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// Checker checks the groups of one account.
type Checker struct {
	// Organization is the config of all accounts.
	Organization config.Config
	Account      cloud.Account
	Checker      bootcheck.Checker
	Denials      *deny.Finder
	// Advise gives a subject the steps of the tool that made it.
	Advise func(bootcheck.Subject) bootcheck.Subject
}

// Check judges a cluster's groups.
func (p Checker) Check(ctx context.Context, c config.Cluster, groups []cloud.Group) (cluster.Outcome, error) {
	slices.SortFunc(groups, func(a, b cloud.Group) int { return strings.Compare(a.Name, b.Name) })
	var off []finding.Finding
	groups = slices.DeleteFunc(groups, func(g cloud.Group) bool {
		if g.Off {
			off = append(off, finding.Finding{
				Object: bootcheck.GroupObject(g.Name), Reason: finding.Ignored, State: finding.OK,
				Message: "Its maximum size is 0, so it launches nothing and was not checked.",
			})
		}
		return g.Off
	})
	subjects, problems := bootcheck.FromGroups(ctx, p.Account.Client, c.Region, groups)
	for i, s := range subjects {
		subjects[i] = p.Advise(s)
	}
	findings, partial, err := p.Checker.Check(ctx, subjects)
	// A template that is gone was seen to be gone. One that could not be read hides its faults.
	unread := slices.ContainsFunc(problems, func(p finding.Finding) bool { return p.Reason != finding.TemplateMissing })
	out := p.withDenied(ctx, cluster.Outcome{Findings: slices.Concat(problems, findings, off), Partial: partial || unread}, c.Deny, subjects)
	out.Findings = append(out.Findings, p.bypassing(c, subjects)...)
	finding.InCluster(c.Name, out.Findings)
	return out, err
}

// withDenied adds to an outcome the groups that would launch a denied release. Only a person can move them.
func (p Checker) withDenied(ctx context.Context, out cluster.Outcome, deny []string, subjects []bootcheck.Subject) cluster.Outcome {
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
		if source := p.Denials.SourceOf(img, p.Checker.Mirrors); img.ID != "" && source.In(deny) {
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
