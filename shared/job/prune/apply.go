package prune

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// finding says why a copy stays or goes.
func (d Decision) finding() finding.Finding {
	return finding.Finding{Object: "image/" + d.Copy.String(), Reason: finding.Kept, State: finding.OK, Message: d.says(d.Why)}
}

func (d Decision) says(clause string) string {
	return cmp.Or(d.Copy.Name, d.Copy.ID) + " " + clause + "."
}

// apply confirms and deletes a few copies at a time, so that a run which is cut
// short has still done its share. The outcomes are by id, for the copies that it came to.
func (p Pruner) apply(ctx context.Context, decisions []Decision, dryRun bool) (outcomes map[string][]finding.Finding, err error) {
	unused := slices.DeleteFunc(slices.Clone(decisions), func(d Decision) bool { return !d.Delete })
	batches := slices.Collect(slices.Chunk(unused, cloud.MaxReferenceIDs))
	// In a fixed order, the copies that confirm keeps could use up the time of every run.
	order := rand.New(rand.NewPCG(uint64(p.Clock.Now().UnixNano()), 0))
	order.Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })

	outcomes = map[string][]finding.Finding{}
	for _, batch := range batches {
		referrers, err := p.referrers(ctx, batch)
		if err != nil {
			return outcomes, err
		}
		for _, d := range batch {
			if d, err = p.confirm(ctx, d, referrers[d.Copy.ID]); err != nil {
				return outcomes, err
			}
			if d.Delete && !dryRun {
				if err := p.recheck(ctx); err != nil {
					return outcomes, err
				}
			}
			outcomes[d.Copy.ID] = p.carryOut(ctx, d, dryRun)
		}
	}
	return outcomes, nil
}

// referrers gives, for each copy that EC2 knows a use of, one resource that names it.
func (p Pruner) referrers(ctx context.Context, batch []Decision) (map[string]string, error) {
	var ids []string
	for _, d := range batch {
		if d.Copy.State != image.Failed { // nothing can launch that
			ids = append(ids, d.Copy.ID)
		}
	}
	references, err := p.Account.References(ctx, batch[0].Copy.Region, ids...)
	referrers := map[string]string{}
	for _, r := range references {
		referrers[r.ImageID] = cmp.Or(r.ARN, "a resource that EC2 does not name")
	}
	return referrers, err
}

// confirm keeps a copy after all if something refers to it, or if it is shared.
func (p Pruner) confirm(ctx context.Context, d Decision, referrer string) (Decision, error) {
	switch {
	case referrer != "":
		d.Delete, d.Why = false, namedBy(referrer)
	case d.Copy.State == image.Available:
		principals, err := p.Account.ImageSharing(ctx, d.Copy.Ref)
		if err != nil {
			return d, err
		}
		if len(principals) > 0 {
			d.Delete, d.Why = false, isShared
		}
	}
	return d, ctx.Err()
}

func (p Pruner) carryOut(ctx context.Context, d Decision, dryRun bool) []finding.Finding {
	c, f := d.Copy, d.finding()
	if !d.Delete {
		return []finding.Finding{f}
	}
	if dryRun {
		f.Reason, f.State, f.Message = finding.Pruned, finding.Planned, f.Message+" It will be deleted."
		return []finding.Finding{f}
	}
	// Someone may have claimed it while the rest was being read.
	again, err := p.Account.ImagesOrDisabled(ctx, c.Region, c.ID)
	if now := again[c.ID]; err == nil && (!maps.Equal(now.Tags, c.Tags) || now.State != c.State) {
		d.Why = "changed during this run"
		return []finding.Finding{d.finding()}
	}
	if err == nil && len(c.Snapshots) > 0 {
		// Once the image is gone, only this tag says that its snapshots should go too.
		err = p.Account.Tag(ctx, c.Region, map[string]string{image.TagPruned: c.ID}, c.Snapshots...)
		if c.State == image.Failed && awsconfig.HasCode(err, "InvalidSnapshot.NotFound") {
			err = nil
		}
	}
	var left map[string]string
	if err == nil {
		left, err = p.Account.Deregister(ctx, c.Ref)
	}
	if err != nil {
		return []finding.Finding{finding.FromError(f.Object, err)}
	}
	f.Reason, f.State, f.Message = finding.Pruned, finding.Changed, d.says(d.WhyWent)+" It was deleted."
	findings := []finding.Finding{f}
	for _, id := range slices.Sorted(maps.Keys(left)) {
		findings = append(findings, snapshotLeft(c.Region, id, c.ID, left[id]))
	}
	return findings
}
