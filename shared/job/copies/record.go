package copies

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/image"
)

// Route is what there is exactly one copy for.
type Route struct {
	Source image.Ref `json:"source"`
	Region string    `json:"region"`
	Key    string    `json:"key"`
}

func (r Route) String() string { return r.Region + " " + r.Source.String() + " " + r.Key }

// token makes racing callers meet at one copy. It must never change between
// releases, and must hold nothing that differs between callers.
func (r Route) token(number int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "amiferry %s %d", r, number))
	return hex.EncodeToString(sum[:])
}

// Record is the ledger's record of a route. It stays once the copy is available, so
// that a copy which someone deletes is made again under a fresh token at once.
type Record struct {
	Route
	// Attempt is the last one that EC2 accepted, at Started.
	Attempt int       `json:"attempt,omitempty"`
	Started time.Time `json:"started,omitzero"`
	ImageID string    `json:"imageId,omitempty"`
	// Spent counts earlier attempts that no longer count against the limit.
	Spent int `json:"spent,omitempty"`
	// Failure keeps EC2's reason for the last failed attempt, whose image may be deleted.
	Failure string `json:"failure,omitempty"`
	// Ended is set once the copy was seen available, or was given up.
	Ended bool `json:"ended,omitempty"`
	// Claims are those that the copy must carry when it appears. Announce is
	// those among them that are owed a notification.
	Claims   []image.Claim `json:"claims,omitempty"`
	Announce []image.Claim `json:"announce,omitempty"`
	// NotifyIfRecovers lists the claimants who were told that this copy failed.
	// They are told again if it becomes available.
	NotifyIfRecovers []image.Claim `json:"misled,omitempty"`
}

// spend stops counting the attempts up to this one.
func (rec *Record) spend(number int) {
	if number > rec.Spent {
		rec.Spent, rec.Failure = number, ""
	}
}

// end marks a failure. Only those who are yet to hear of it keep their claims:
// the others ask again if they still care.
func (rec *Record) end() { rec.Ended, rec.Claims = true, slices.Clone(rec.Announce) }

// watchForRecovery notes who must be told if the copy succeeds after all. That is
// everyone if its id may only be slow to show, and otherwise the mirrors, whose
// alerts stay open until then.
func (rec *Record) watchForRecovery(mayShow bool) {
	for _, claim := range rec.Announce {
		if _, isMirror := claim.Mirror(); mayShow || isMirror {
			rec.NotifyIfRecovers = with(rec.NotifyIfRecovers, claim)
		}
	}
}

// recoveryWatch is how long an id that was given up for lost is still looked for.
const recoveryWatch = time.Hour

// Records is the table of Records.
func Records(store ledger.Store) ledger.Table[Record] {
	return ledger.Table[Record]{Store: store, Kind: "flight"}
}

// Open lists the records that are under way or owe a notification.
func (s *Service) Open(ctx context.Context) []Record {
	return slices.DeleteFunc(s.records.List(ctx), func(rec Record) bool {
		watched := len(rec.NotifyIfRecovers) > 0 && s.clock.Now().Sub(rec.Started) < recoveryWatch
		return rec.Region == "" || rec.Ended && len(rec.Announce) == 0 && !watched
	})
}

// Resume takes each record one step further, with one look-up for each region.
// The results are in the order of the records.
func (s *Service) Resume(ctx context.Context, records []Record) []Result {
	byRegion := map[string][]int{}
	for i, rec := range records {
		byRegion[rec.Region] = append(byRegion[rec.Region], i)
	}
	results := make([]Result, len(records))
	parallel.Each(slices.Sorted(maps.Keys(byRegion)), func(region string) {
		listing, err := s.list(ctx, region, nil)
		for _, i := range byRegion[region] {
			req := Request{Source: records[i].Source, Listings: map[string]Listing{region: listing}}
			a := attempt{Service: s, req: req, route: records[i].Route, resumed: records[i], origin: func() (origin, error) { return s.findOrigin(ctx, req) }}
			if err != nil {
				// A look-up that fails proves nothing: EC2 may well finish the copy.
				results[i] = a.result(Pending, records[i].ImageID, err)
			} else {
				results[i] = a.advance(ctx)
			}
		}
	})
	return results
}

// Announced records that a claimant has been told how a record ended.
func (s *Service) Announced(ctx context.Context, route Route, claim image.Claim) {
	s.records.Update(ctx, route.String(), func(rec *Record) {
		told := func(c image.Claim) bool { return c == claim }
		rec.Announce = slices.DeleteFunc(rec.Announce, told)
		if rec.Ended {
			// A request that failed has no claim on a copy that someone else makes later.
			rec.Claims = slices.DeleteFunc(rec.Claims, told)
		}
	})
}

// Made reports whether the ledger knows an id as one of amiferry's copies.
func (s *Service) Made(ctx context.Context, id string) bool {
	return slices.ContainsFunc(s.records.List(ctx), func(rec Record) bool { return rec.ImageID == id })
}
