package ferry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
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
func (r Route) token(attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "amiferry %s %d", r, attempt))
	return hex.EncodeToString(sum[:])
}

// Flight is the ledger's record of a route. It outlives the copy's arrival, so
// that a copy which someone deletes is made again under a fresh token at once.
type Flight struct {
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
	// Misled are those who were told of a failure that may not last. If a copy
	// shows after all, they are owed a notification again.
	Misled []image.Claim `json:"misled,omitempty"`
}

// spend stops counting the attempts up to this one.
func (fl *Flight) spend(attempt int) {
	if attempt > fl.Spent {
		fl.Spent, fl.Failure = attempt, ""
	}
}

// end marks a failure. Only those who are yet to hear of it keep their claims:
// the others ask again if they still care.
func (fl *Flight) end() { fl.Ended, fl.Claims = true, slices.Clone(fl.Announce) }

// mislead notes who must hear if the flight succeeds after all: everyone if the
// last id may only be slow to show, and otherwise mirrors, whose alarm stands.
func (fl *Flight) mislead(mayShow bool) {
	for _, claim := range fl.Announce {
		if _, isMirror := claim.Mirror(); mayShow || isMirror {
			fl.Misled = with(fl.Misled, claim)
		}
	}
}

// lookout is how long an id that was given up for lost is still looked for.
const lookout = time.Hour

// Flights is the table of Flights.
func Flights(store ledger.Store) ledger.Table[Flight] {
	return ledger.Table[Flight]{Store: store, Kind: "flight"}
}

// Open lists the flights that are under way or owe a notification.
func (f *Ferry) Open(ctx context.Context) []Flight {
	return slices.DeleteFunc(Flights(f.Ledger).List(ctx), func(fl Flight) bool {
		watched := len(fl.Misled) > 0 && f.Clock.Now().Sub(fl.Started) < lookout
		return fl.Region == "" || fl.Ended && len(fl.Announce) == 0 && !watched
	})
}

// Resume takes each flight one step further, with one look-up for each region.
// The results are in the order of the flights.
func (f *Ferry) Resume(ctx context.Context, flights []Flight) []Result {
	byRegion := map[string][]int{}
	for i, fl := range flights {
		byRegion[fl.Region] = append(byRegion[fl.Region], i)
	}
	results := make([]Result, len(flights))
	var wg sync.WaitGroup
	for _, region := range slices.Sorted(maps.Keys(byRegion)) {
		wg.Go(func() {
			stock, err := f.Stock(ctx, region)
			for _, i := range byRegion[region] {
				req := Request{Source: flights[i].Source, Stocks: map[string]Stock{region: stock}}
				t := trip{Ferry: f, req: req, route: flights[i].Route, origin: func() (origin, error) { return f.findOrigin(ctx, req) }}
				if err != nil {
					// A look-up that fails proves nothing: EC2 may well finish the copy.
					results[i] = t.result(Pending, flights[i].ImageID, err)
				} else {
					results[i] = t.advance(ctx)
				}
			}
		})
	}
	wg.Wait()
	return results
}

// Announced records that a claimant has been told how a flight ended.
func (f *Ferry) Announced(ctx context.Context, route Route, claim image.Claim) {
	Flights(f.Ledger).Update(ctx, route.String(), func(fl *Flight) {
		told := func(c image.Claim) bool { return c == claim }
		if fl.Announce = slices.DeleteFunc(fl.Announce, told); fl.Ended {
			// A request that failed has no claim on a copy that someone else makes later.
			fl.Claims = slices.DeleteFunc(fl.Claims, told)
		}
	})
}

// Made reports whether the ledger knows an id as one of amiferry's copies.
func (f *Ferry) Made(ctx context.Context, id string) bool {
	return slices.ContainsFunc(Flights(f.Ledger).List(ctx), func(fl Flight) bool { return fl.ImageID == id })
}
