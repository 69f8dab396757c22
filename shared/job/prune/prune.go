package prune

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Pruner prunes the copies of one account.
type Pruner struct {
	Account cloud.Account
	Clock   clock.Clock
	Users   []User
}

// Request is one run.
type Request struct {
	Regions []string
	DryRun  bool
	// Forget is the infrastructure id of a destroyed cluster, whose claims go first.
	Forget string
}

// Run says of each copy why it stays or goes, and deletes those that go.
func (p Pruner) Run(ctx context.Context, req Request) []finding.Finding {
	// Images are listed first, so that the users have seen every one that may go.
	listings := parallel.Map(req.Regions, func(region string) listing {
		images, err := p.Account.OwnImages(ctx, region, image.TagSourceImage)
		return listing{region, images, err}
	})
	usages := slices.Concat(parallel.Map(p.Users, func(u User) []Usage { return u.Usages(ctx) })...)
	survivors := surviving(listings)
	return slices.Concat(parallel.Map(listings, func(l listing) []finding.Finding { return p.pruneRegion(ctx, req, l, usages, survivors) })...)
}

// surviving says, for a source, where a copy of it may still be usable. A disabled copy must outlast those.
func surviving(listings []listing) map[image.Ref]string {
	where, unread := map[image.Ref]string{}, ""
	for _, l := range listings {
		if l.err != nil {
			unread = l.region
		}
	}
	for _, l := range listings {
		for _, c := range image.Copies(l.images) {
			if c.Live() {
				where[c.Source] = c.String() + " holds that too"
			} else if unread != "" && where[c.Source] == "" {
				where[c.Source] = unread + ", which cannot be read, may hold that too"
			}
		}
	}
	return where
}

type listing struct {
	region string
	images []image.Image
	err    error
}

func (p Pruner) pruneRegion(ctx context.Context, req Request, l listing, usages []Usage, survivors map[image.Ref]string) (findings []finding.Finding) {
	region, err := l.region, l.err
	inv, unread := newInventory(region, usages)
	inv.Now, inv.Images = p.Clock.Now(), l.images
	maps.Copy(inv.Choosable, survivors)
	if err == nil && req.Forget != "" {
		findings, err = p.forget(ctx, req, region, inv)
	}
	err = gravest(err, unread)
	if err == nil && len(inv.Images) > 0 {
		err = p.observe(ctx, region, usages, &inv)
	}
	if err != nil {
		return append(findings, blocked(region, "Nothing was deleted in "+region, err))
	}

	findings = append(findings, p.finishDeletions(ctx, region, inv.Images, req.DryRun)...)
	decisions := Decide(inv)
	outcomes, err := p.apply(ctx, decisions, req.DryRun)
	isBlocked := err != nil && ctx.Err() == nil
	left := 0
	for _, d := range decisions {
		outcome, reached := outcomes[d.Copy.ID]
		if d.Delete && !reached {
			left++
		} else if !d.Delete && !isBlocked {
			outcome = []finding.Finding{d.finding()}
		}
		findings = append(findings, attribute(inv.users(d.Copy), usages, outcome)...)
	}
	if isBlocked {
		return append(findings, blocked(region, "Pruning stopped in "+region, err))
	}
	if left > 0 {
		return append(findings, unfinished(region, fmt.Sprintf("%d of the copies that may go", left)))
	}
	return findings
}

func unfinished(region, what string) finding.Finding {
	return finding.FromError("region/"+region, finding.Transientf(finding.PruneUnfinished, "The run ended before it came to %s in %s.", what, region))
}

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

// forget drops a cluster's claims from the images, and from EC2 unless this is a dry run.
func (p Pruner) forget(ctx context.Context, req Request, region string, inv Inventory) (findings []finding.Finding, err error) {
	claim := image.ClusterClaim(req.Forget)
	_, configured := inv.Users[claim]
	instance, running, err := p.Account.FindInstance(ctx, region, cloud.Filter{Name: "tag-key", Values: []string{"kubernetes.io/cluster/" + req.Forget}}, cloud.NotTerminated())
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

// blocked needs a person only if its cause will last.
func blocked(region, consequence string, err error) finding.Finding {
	f := finding.FromError("region/"+region, err)
	f.Reason, f.State, f.Message = finding.PruneBlocked, finding.Attention, consequence+", because something could not be read: "+f.Message
	if passing(err) {
		f.State = finding.Waiting
	}
	f.Next = cmp.Or(f.Next, "Remove the cause. The next prune tries again.")
	return f
}

// passing reports whether the next prune may well not meet a failure. A cluster
// that does not answer often comes back, but not one whose certificate is refused.
func passing(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return finding.IsTransient(err) || finding.Is(err, finding.ClusterUnreachable) && !untrusted
}

// gravest is the first failure that will last, or else the first, so that throttling hides no other.
func gravest(errs ...error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !passing(err) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}
