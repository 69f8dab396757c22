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
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Pruner prunes the copies of one account.
type Pruner struct {
	Account cloud.Account
	Clock   clock.Clock
	Users   []User
	// Controls reads those in force. It may be nil.
	Controls func(context.Context) control.Set

	// planned are the controls that the run began under.
	planned control.Set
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
	controls := p.controls(ctx)
	if err := stopped(controls); err != nil {
		return parallel.Map(req.Regions, func(region string) finding.Finding { return blocked(region, "Nothing was deleted in "+region, err) })
	}
	// Images are listed first, so that the users have seen every one that may go.
	listings := parallel.Map(req.Regions, func(region string) listing {
		images, err := p.Account.OwnImages(ctx, region, image.TagSourceImage)
		return listing{region, images, err}
	})
	usages := slices.Concat(parallel.Map(p.Users, func(u User) []Usage { return u.Usages(ctx) })...)
	for i, u := range usages {
		if _, frozen := controls.In(u.Cluster).Frozen(); frozen {
			usages[i].Claim = "" // which keeps all its copies
		}
	}
	p.planned = controls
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

// blocked needs a person only if its cause will last.
func blocked(region, consequence string, err error) finding.Finding {
	f := finding.FromError("region/"+region, err)
	if f.Reason == finding.Frozen || f.Reason == finding.PruneUnfinished {
		f.Message = consequence + ". " + f.Message
		return f
	}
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
