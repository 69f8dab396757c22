package ferry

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
	Grace       = 2 * time.Minute
	maxAttempts = 3
)

// trip is one step on one route.
type trip struct {
	*Ferry
	req    Request
	route  Route
	origin func() (origin, error)
}

func (t trip) advance(ctx context.Context) Result {
	if from, to := image.Partition(t.route.Source.Region), image.Partition(t.route.Region); from != to {
		return t.result(Failed, "", finding.Problemf(finding.OtherPartition, "Use a source image in the partition "+to+".",
			"copy %s to %s: EC2 cannot copy from the partition %s to %s", t.route.Source, t.route.Region, from, to))
	}
	stock, known := t.req.Stocks[t.route.Region]
	if !known {
		var err error
		if stock, err = t.Stock(ctx, t.route.Region); finding.IsLater(err) {
			return t.interrupted(ctx, err)
		} else if err != nil {
			// It proves nothing about a copy that others wait for, so the flight stays as it is.
			return t.result(Failed, "", err)
		}
	}
	flight := Flights(t.Ledger).Get(ctx, t.route.String())
	if c, ok := image.Choose(stock.Copies, t.route.Source, t.route.Key); ok {
		return t.reuse(ctx, c, flight)
	}

	failed := t.lastFailure(stock)
	if flight.Attempt > failed.Attempt && stock.AsOf.Sub(flight.Started) < Grace {
		t.record(ctx, func(*Flight) {})
		r := t.result(Pending, flight.ImageID, nil)
		r.Reused = true
		return r
	}
	last, spent := max(flight.Attempt, failed.Attempt), flight.Spent
	failure := fmt.Sprintf("EC2 says of %s: %s", failed.ID, cmp.Or(failed.StateReason, string(failed.State)))
	// Once the last failed image is pruned, an earlier one is no news.
	if latest := failed.Attempt == last || flight.Failure == ""; latest && failed.Attempt > spent && failure != flight.Failure {
		flight.Failure = failure
		t.record(ctx, func(fl *Flight) { fl.Attempt, fl.Failure = max(fl.Attempt, failed.Attempt), failure })
	}
	if last-spent >= maxAttempts {
		if !t.req.Retry {
			return t.giveUp(ctx, flight, flight.Attempt > failed.Attempt)
		}
		spent = last
	}
	return t.start(ctx, last+1, spent, flight.Claims)
}

func (t trip) reuse(ctx context.Context, c image.Copy, flight Flight) Result {
	r := t.result(State(c.State), c.ID, nil)
	r.Reused, r.Snapshots = true, c.Snapshots
	if t.req.DryRun {
		return r
	}
	c.Tags = maps.Clone(c.Tags)
	for _, claim := range with(flight.Claims, t.req.Claim) {
		tag, _ := c.MissingClaim(claim)
		added, err := t.Claim(ctx, c, claim)
		if err != nil {
			return t.interrupted(ctx, err)
		}
		c.Tags[string(tag)] = claimValue // the next claim has that much less room
		r.Claimed = r.Claimed || added && claim == t.req.Claim
	}
	if c.State == image.Available && !r.Claimed {
		t.req.Announce = false // nothing happened that the caller does not know
		if flight.Region == "" {
			return r
		}
	}
	t.record(ctx, func(fl *Flight) {
		if fl.Attempt <= c.Attempt && fl.ImageID != c.ID {
			fl.Attempt, fl.ImageID, fl.Started = c.Attempt, c.ID, c.Created
		}
		for _, claim := range fl.Misled {
			fl.Announce = with(fl.Announce, claim)
		}
		fl.Misled = nil
		if fl.Ended = c.State == image.Available; fl.Ended {
			fl.Spent, fl.Claims, fl.Failure = fl.Attempt, nil, ""
		}
	})
	return r
}

func (t trip) start(ctx context.Context, attempt, spent int, claims []image.Claim) Result {
	from, err := t.origin()
	if err == nil && from.encrypted && t.route.Key == image.KeyNone {
		err = finding.Problemf(finding.SourceGone, "Remove copies.encrypted: false, or move to a newer image.",
			"copy %s: it is gone, and its copies are encrypted, which EC2 cannot undo", t.route.Source)
	}
	if err != nil {
		return t.interrupted(ctx, err)
	}
	if t.req.DryRun {
		return t.result(Planned, "", nil)
	}

	lineage := from.Lineage
	lineage.Key, lineage.Attempt = t.route.Key, attempt
	tags := lineage.AsTags()
	maps.Copy(tags, t.Config.Copies.Tags)
	// Further claims follow once the copy shows, where the limit on tags is minded.
	if claim := cmp.Or(append([]image.Claim{t.req.Claim}, claims...)...); claim != "" {
		tags[string(claim)] = claimValue
	}
	// Written first, so that the schedule finishes a copy whose caller dies in the call.
	t.record(ctx, func(fl *Flight) {
		fl.Ended = false
		fl.spend(spent)
	})
	id, err := t.Cloud.CopyImage(ctx, cloud.CopyInput{
		From: cmp.Or(lineage.Via, lineage.Source), Region: t.route.Region, Token: t.route.token(attempt), Key: t.route.Key, Tags: tags,
		Name: cmp.Or(from.name, lineage.Source.ID), Description: "Copied by amiferry from " + lineage.Source.String(),
		CompleteWithin: time.Duration(t.Config.Copies.CompleteWithin),
	})
	raced := errors.Is(err, cloud.ErrTokenInUse)
	if err != nil && !raced {
		return t.interrupted(ctx, err)
	}
	t.record(ctx, func(fl *Flight) {
		if fl.Attempt < attempt {
			fl.Attempt, fl.Started, fl.ImageID = attempt, t.Clock.Now(), id
		} else if fl.Attempt == attempt {
			fl.ImageID = cmp.Or(fl.ImageID, id)
		}
	})
	zerolog.Ctx(ctx).Info().Str("reason", string(finding.CopyPending)).Stringer("source", lineage.Source).
		Str("region", t.route.Region).Str("imageId", id).Int("attempt", attempt).Msg("copy started")
	r := t.result(Pending, id, nil)
	r.Reused = raced
	return r
}

// interrupted ends the flight unless the error may pass, in which case the
// schedule carries it on.
func (t trip) interrupted(ctx context.Context, err error) Result {
	later := finding.IsLater(err)
	// A mirror asks on every sweep, and so hears of a failure without a note. A person asks once.
	t.req.Announce = t.req.Announce && (later || t.req.Retry)
	t.record(ctx, func(fl *Flight) {
		if later && t.req.Retry && fl.Attempt-fl.Spent >= maxAttempts {
			fl.spend(fl.Attempt) // the schedule carries on, and does not know that a person asked
		}
		if fl.Ended = false; !later {
			fl.end()
		}
	})
	if later {
		return t.result(Pending, "", err)
	}
	return t.result(Failed, "", err)
}

// record notes the caller's interest in the flight, and applies a change.
func (t trip) record(ctx context.Context, change func(*Flight)) {
	if t.req.DryRun {
		return
	}
	// Ctrl-C or a deadline must not lose the note of a copy that EC2 has accepted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	Flights(t.Ledger).Update(ctx, t.route.String(), func(fl *Flight) {
		fl.Route, fl.Claims = t.route, with(fl.Claims, t.req.Claim)
		if t.req.Announce {
			fl.Announce = with(fl.Announce, t.req.Claim)
		}
		change(fl)
	})
}

func (t trip) result(state State, id string, err error) Result {
	return Result{Source: t.route.Source, Region: t.route.Region, Key: t.route.Key, ImageID: id, State: state, Err: err}
}

// lastFailure is the dead copy with the highest attempt, or the zero Copy. Dead
// copies keep their tags, so attempts are counted even if the ledger is lost.
func (t trip) lastFailure(stock Stock) (last image.Copy) {
	for _, c := range stock.Copies {
		if c.Source == t.route.Source && c.Key == t.route.Key && c.Attempt > last.Attempt {
			last = c
		}
	}
	return last
}

// giveUp ends a flight that has run out of attempts. mayShow says that the last id never appeared.
func (t trip) giveUp(ctx context.Context, flight Flight, mayShow bool) Result {
	t.req.Announce = t.req.Announce && !flight.Ended // a mirror asks again on every sweep
	t.record(ctx, func(fl *Flight) {
		if !fl.Ended {
			fl.mislead(mayShow)
		}
		fl.end()
	})
	return t.result(Failed, "", t.whyGivenUp(flight.Failure))
}

func (t trip) whyGivenUp(failure string) error {
	why := cmp.Or(failure, "EC2 accepted them, and the images never appeared")
	reason, next := finding.CopyFailed, "Remove the cause."
	if strings.Contains(strings.ToLower(why), "kms") || strings.Contains(why, " key") {
		reason, next = finding.KeyUnusable, cloud.KeyAdvice
	}
	again := finding.Command("amiferry", "copy", t.route.Source.ID, "--from", t.route.Source.Region, "--to", t.route.Region)
	return finding.Problemf(reason, next+" Then try again:\n"+again, "copy %s to %s: %d attempts failed; %s", t.route.Source, t.route.Region, maxAttempts, why)
}

func with(claims []image.Claim, claim image.Claim) []image.Claim {
	if claim == "" || slices.Contains(claims, claim) {
		return claims
	}
	return append(slices.Clone(claims), claim)
}
