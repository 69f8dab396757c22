package copies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	// Grace is how long a new id may stay invisible before it counts as dead.
	Grace       = 5 * time.Minute
	maxAttempts = 3
)

// attempt takes one route one step further.
type attempt struct {
	*Service
	req    Request
	route  Route
	origin func() (origin, error)
	// resumed is the record that the attempt carries on. It stands in if the ledger
	// then fails, since a copy with no claim is any stack's to prune.
	resumed Record
}

func (a attempt) advance(ctx context.Context) Result {
	if from, to := image.Partition(a.route.Source.Region), image.Partition(a.route.Region); from != to {
		return a.result(Failed, "", finding.Problemf(finding.OtherPartition, "Use a source image in the partition "+to+".",
			"copy %s to %s: EC2 cannot copy from the partition %s to %s", a.route.Source, a.route.Region, from, to))
	}
	listing, err := a.list(ctx, a.route.Region, a.req.Listings)
	if err != nil {
		return a.unread(ctx, err)
	}
	rec := a.records.Get(ctx, a.route.String())
	if rec.Region == "" {
		rec = a.resumed
	}
	if c, ok := image.Choose(listing.Copies, a.route.Source, a.route.Key); ok {
		return a.reuse(ctx, c, rec)
	}

	for _, c := range listing.Copies {
		if c.Source == a.route.Source && c.State == image.Disabled {
			return a.interrupted(ctx, disabled(c))
		}
	}
	if r, answered := a.inPlace(ctx, rec); answered {
		return r
	}

	failed := a.lastFailure(listing)
	if rec.Attempt > failed.Attempt {
		if r, alive := a.awaitUnlisted(ctx, rec, listing.AsOf); alive {
			return r
		}
	}
	last, spent := max(rec.Attempt, failed.Attempt), rec.Spent
	failure := fmt.Sprintf("EC2 says of %s: %s", failed.ID, cmp.Or(failed.StateReason, string(failed.State)))
	// Once the last failed image is pruned, an earlier one must not replace its recorded failure.
	if latest := failed.Attempt == last || rec.Failure == ""; latest && failed.Attempt > spent && failure != rec.Failure {
		rec.Failure = failure
		a.record(ctx, func(rec *Record) { rec.Attempt, rec.Failure = max(rec.Attempt, failed.Attempt), failure })
	}
	if last-spent >= maxAttempts {
		if !a.req.Retry {
			return a.giveUp(ctx, rec, rec.Attempt > failed.Attempt)
		}
		spent = last
	}
	// Also claim the new copy for those who await a notification. Their tags were on the old copy, which may be deleted.
	return a.start(ctx, last+1, spent, slices.Concat(rec.Claims, rec.Announce))
}

// unread answers after a look-up has failed.
func (a attempt) unread(ctx context.Context, err error) Result {
	if finding.IsTransient(err) {
		return a.interrupted(ctx, err)
	}
	// It proves nothing about a copy that others wait for, so the record stays as it is.
	return a.result(Failed, "", err)
}

// awaitUnlisted looks after an attempt that EC2 accepted, and that a search by tag does not show.
func (a attempt) awaitUnlisted(ctx context.Context, rec Record, asOf time.Time) (r Result, alive bool) {
	alive = asOf.Sub(rec.Started) < Grace
	if !alive {
		// An image can show by its id before it shows by its tags.
		found, err := a.account.ImagesOrDisabled(ctx, a.route.Region, rec.ImageID)
		switch c, isCopy := image.AsCopy(found[rec.ImageID]); {
		case err != nil:
			return a.unread(ctx, err), true
		case isCopy && c.Live():
			return a.reuse(ctx, c, rec), true
		case isCopy && c.State == image.Disabled:
			return a.interrupted(ctx, disabled(c)), true
		}
		alive = found[rec.ImageID].State == image.Pending
	}
	if alive {
		a.record(ctx, func(*Record) {})
		r = a.result(Pending, rec.ImageID, nil)
		r.Reused = true
	}
	return r, alive
}

func disabled(c image.Copy) error {
	return finding.Problemf(finding.CopyDisabled, EnableAdvice(c.Ref), "copy %s to %s: its copy there, %s, is disabled, so it is not made again", c.Source, c.Region, c.ID)
}

// EnableAdvice is the next step for a disabled image.
func EnableAdvice(ref image.Ref) string {
	return "To use the release again:\n" + finding.Command("aws", "ec2", "enable-image", "--image-id", ref.ID, "--region", ref.Region)
}

func (a attempt) reuse(ctx context.Context, c image.Copy, rec Record) Result {
	r := a.result(State(c.State), c.ID, nil)
	r.Reused, r.Snapshots, r.Encrypted = true, c.Snapshots, c.Encrypted
	if a.req.DryRun {
		return r
	}
	c.Tags = maps.Clone(c.Tags)
	for _, claim := range with(rec.Claims, a.req.Claim) {
		added, err := a.Claim(ctx, c, claim)
		if err != nil {
			return a.interrupted(ctx, err)
		}
		maps.Copy(c.Tags, c.ClaimTags(claim)) // the next claim has that much less room
		r.Claimed = r.Claimed || added && claim == a.req.Claim && !c.Notes(claim).Inherited
	}
	if c.State == image.Available && !r.Claimed {
		a.req.Announce = false // nothing happened that the caller does not know
		if rec.Region == "" {
			return r
		}
	}
	ending := c.State == image.Available && (!rec.Ended || rec.ImageID != c.ID)
	if ending && a.Register != nil {
		a.Register(ctx, c)
	}
	// A mirror tries a refused tag again on each sweep, and a person by repeating the request.
	if ending || c.State == image.Available && a.req.Claim == image.ManualClaim {
		if err := a.tagLate(ctx, c); finding.IsTransient(err) {
			return a.interrupted(ctx, err)
		} else if err != nil {
			r.Err = fmt.Errorf("%s is available, but lacks some of copies.sourceTags: %w", c.ID, err)
		}
	}
	a.record(ctx, func(rec *Record) {
		if rec.Attempt <= c.Attempt && rec.ImageID != c.ID {
			rec.Attempt, rec.ImageID, rec.Started = c.Attempt, c.ID, c.Created
		}
		for _, claim := range rec.NotifyIfRecovers {
			rec.Announce = with(rec.Announce, claim)
		}
		rec.NotifyIfRecovers = nil
		rec.Ended = c.State == image.Available
		if rec.Ended {
			rec.Spent, rec.Claims, rec.Failure = rec.Attempt, nil, ""
		}
	})
	return r
}

func (a attempt) start(ctx context.Context, number, spent int, claims []image.Claim) Result {
	from, err := a.origin()
	if err == nil && from.encrypted && a.route.Key == image.KeyNone {
		err = finding.Problemf(finding.SourceGone, "Remove copies.encrypted: false, or move to a newer image.",
			"copy %s: it is gone, and its copies are encrypted, which EC2 cannot undo", a.route.Source)
	}
	if err != nil {
		return a.interrupted(ctx, err)
	}
	if a.req.DryRun {
		return a.result(Planned, "", nil)
	}

	lineage := from.Lineage
	lineage.Key, lineage.Attempt = a.route.Key, number
	tags := lineage.AsTags()
	maps.Copy(tags, from.tags)
	maps.Copy(tags, a.settings.Tags)
	// Only one claim goes in the call. reuse adds the others once the copy shows, within the limit on tags.
	if claim := cmp.Or(append([]image.Claim{a.req.Claim}, claims...)...); claim != "" {
		maps.Copy(tags, image.Copy{}.ClaimTags(claim))
	}
	// Written first, so that the schedule finishes a copy whose caller dies in the call.
	a.record(ctx, func(rec *Record) {
		rec.Ended = false
		rec.spend(spent)
	})
	id, err := a.account.CopyImage(ctx, cloud.CopyInput{
		From: cmp.Or(lineage.Via, lineage.Source), Region: a.route.Region, Token: a.route.token(number), Key: a.route.Key, Tags: tags,
		Name: cmp.Or(from.name, lineage.Source.ID), Description: "Copied by amiferry from " + lineage.Source.String(),
		CompleteWithin: time.Duration(a.settings.CompleteWithin),
	})
	raced := errors.Is(err, cloud.ErrTokenInUse)
	if err != nil && !raced {
		return a.interrupted(ctx, err)
	}
	a.record(ctx, func(rec *Record) {
		if rec.Attempt < number {
			rec.Attempt, rec.Started, rec.ImageID = number, a.clock.Now(), id
		} else if rec.Attempt == number {
			rec.ImageID = cmp.Or(rec.ImageID, id)
		}
	})
	zerolog.Ctx(ctx).Info().Str("reason", string(finding.CopyPending)).Stringer("source", lineage.Source).
		Str("region", a.route.Region).Str("imageId", id).Int("attempt", number).Msg("copy started")
	r := a.result(Pending, id, nil)
	r.Reused = raced
	return r
}

// interrupted ends the record unless the error may pass, in which case the
// schedule carries it on.
func (a attempt) interrupted(ctx context.Context, err error) Result {
	err = a.explain(ctx, a.route.Source, err)
	transient := finding.IsTransient(err)
	// A mirror asks again on every sweep, and learns of a lasting failure from that.
	// A person asks once, so the record must keep their notification.
	a.req.Announce = a.req.Announce && (transient || a.req.Retry)
	a.record(ctx, func(rec *Record) {
		if transient && a.req.Retry && rec.Attempt-rec.Spent >= maxAttempts {
			rec.spend(rec.Attempt) // the schedule carries on, and does not know that a person asked
		}
		rec.Ended = false
		if !transient {
			rec.end()
		}
	})
	if transient {
		return a.result(Pending, "", err)
	}
	return a.result(Failed, "", err)
}

// record notes the caller's interest in the record, and applies a change.
func (a attempt) record(ctx context.Context, change func(*Record)) {
	if a.req.DryRun {
		return
	}
	// Ctrl-C or a deadline must not lose the note of a copy that EC2 has accepted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	a.records.Update(ctx, a.route.String(), func(rec *Record) {
		if rec.Region == "" {
			rec.Claims = a.resumed.Claims
		}
		rec.Route, rec.Claims = a.route, with(rec.Claims, a.req.Claim)
		if a.req.Announce {
			rec.Announce = with(rec.Announce, a.req.Claim)
		}
		change(rec)
	})
}

func (a attempt) result(state State, id string, err error) Result {
	return Result{Source: a.route.Source, Account: a.account.Member, Region: a.route.Region, Key: a.route.Key, For: a.req.Claim, ImageID: id, State: state, Err: err}
}

// lastFailure is the dead copy with the highest attempt, or the zero Copy. Dead
// copies keep their tags, so attempts are counted even if the ledger is lost.
func (a attempt) lastFailure(listing Listing) (last image.Copy) {
	for _, c := range listing.Copies {
		if c.Source == a.route.Source && c.Key == a.route.Key && c.Attempt > last.Attempt {
			last = c
		}
	}
	return last
}

// giveUp ends a record that has run out of attempts. mayShow says that the last id never appeared.
func (a attempt) giveUp(ctx context.Context, rec Record, mayShow bool) Result {
	a.req.Announce = a.req.Announce && !rec.Ended // a mirror asks again on every sweep
	a.record(ctx, func(rec *Record) {
		if !rec.Ended {
			rec.watchForRecovery(mayShow)
		}
		rec.end()
	})
	why := cmp.Or(rec.Failure, "EC2 accepted them, and the images never appeared")
	reason, next := finding.CopyFailed, "Remove the cause."
	if strings.Contains(strings.ToLower(why), "kms") || strings.Contains(why, " key") {
		reason, next = finding.KeyUnusable, a.keyAdvice()
	}
	again := finding.CopyCommand(a.route.Source.ID, a.route.Source.Region, a.route.Region, a.account.Member)
	err := finding.Problemf(reason, next+" Then try again:\n"+again, "copy %s to %s: %d attempts failed; %s", a.route.Source, a.route.Region, maxAttempts, why)
	return a.result(Failed, "", err)
}

func with(claims []image.Claim, claim image.Claim) []image.Claim {
	if claim == "" || slices.Contains(claims, claim) {
		return claims
	}
	return append(slices.Clone(claims), claim)
}
