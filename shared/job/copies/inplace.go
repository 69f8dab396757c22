package copies

import (
	"context"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
)

// InPlace picks out, from images of a region, those that need no copy there: they
// are the account's own, and a copy under the key would only be a twin.
func InPlace(ctx context.Context, account cloud.Account, region, key string, ids ...string) (fit []image.Image, err error) {
	own, err := account.OwnImagesByID(ctx, region, ids...)
	if err != nil {
		return nil, err
	}
	for _, img := range own {
		has, err := hasKey(ctx, account, img, key)
		if err != nil {
			return nil, err
		}
		if has && img.State == image.Available {
			fit = append(fit, img)
		}
	}
	return fit, nil
}

func hasKey(ctx context.Context, account cloud.Account, img image.Image, key string) (bool, error) {
	c, isCopy := image.AsCopy(img)
	switch {
	case key == image.KeyNone, isCopy && c.Key == key: // no copy can take encryption away
		return true, nil
	case key == image.KeyDefault || !img.Encrypted:
		return img.Encrypted, nil
	case strings.Contains(key, "alias/"): // EC2 names a key only by its ARN
		return false, nil
	}
	snapshots, err := account.OwnSnapshots(ctx, img.Region, cloud.Filter{Name: "snapshot-id", Values: img.Snapshots})
	for _, s := range snapshots {
		if s.Key != key && !strings.HasSuffix(s.Key, ":key/"+key) {
			return false, nil
		}
	}
	return len(snapshots) == len(img.Snapshots), err
}

// inPlace answers with the source itself if it needs no copy. A copy that is under way is seen through.
func (a attempt) inPlace(ctx context.Context, rec Record) (r Result, answered bool) {
	underWay := !rec.Ended && rec.Attempt > rec.Spent
	if a.route.Source.Region != a.route.Region || a.req.Separate || underWay {
		return r, false
	}
	fit, err := InPlace(ctx, a.account, a.route.Region, a.route.Key, a.route.Source.ID)
	if err == nil && len(fit) == 0 {
		return r, false
	}
	// If the source is itself a copy, pruning must learn of its new user.
	if err == nil && !a.req.DryRun {
		for _, c := range image.Copies(fit) {
			for _, claim := range with(rec.Claims, a.req.Claim) {
				if err == nil {
					_, err = a.Claim(ctx, c, claim.InPlace())
				}
			}
		}
	}
	if err != nil {
		return a.interrupted(ctx, err), true
	}
	if rec.Region != "" && !rec.Ended {
		a.record(ctx, func(rec *Record) { rec.end() })
	}
	r = a.result(Available, a.route.Source.ID, nil)
	r.Reused = true
	return r, true
}
