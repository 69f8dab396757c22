package wait

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// parallelRefreshes bounds the requests to the ledger, and lets one image go to every region at once.
const parallelRefreshes = 40

// Order is a request, and the service of the account that it is for.
type Order struct {
	Service *copies.Service
	copies.Request
}

// Orders gives one account's requests.
func Orders(service *copies.Service, requests ...copies.Request) (orders []Order) {
	for _, req := range requests {
		orders = append(orders, Order{service, req})
	}
	return orders
}

// rounds holds a Round of each account's service.
type rounds map[string]*copies.Service

func newRounds(orders []Order) rounds {
	r := rounds{}
	for _, o := range orders {
		r[o.Service.Member()] = o.Service.Round()
	}
	return r
}

// Copies asks for copies, and again until none is pending. There is a result
// for each region of each request. Reused and Claimed are as they were at the start.
// Each round lists a region once, however many copies are pending there.
func (w Waiter) Copies(ctx context.Context, orders ...Order) []copies.Result {
	var results []copies.Result
	round := newRounds(orders)
	for _, o := range orders {
		results = append(results, round[o.Service.Member()].Ensure(ctx, o.Request)...)
	}
	var pending []copies.Result
	pace := newPace(w.Clock.Now())
	w.paced(ctx, func() bool {
		if len(pending) > 0 {
			// The first copy sets the pace for all.
			advancing := pace.look(w.Clock.Now(), func() float64 { return round[pending[0].Account].Progress(ctx, pending[0]) })
			if !advancing || len(pending) > 1 {
				round = newRounds(orders)
				results = parallel.MapLimit(parallelRefreshes, results, func(r copies.Result) copies.Result { return refresh(ctx, round[r.Account], r) })
			}
		}
		before := pending
		pending = slices.DeleteFunc(slices.Clone(results), func(r copies.Result) bool { return r.State != copies.Pending })
		if len(pending) == 0 || w.NoWait {
			return true
		}
		if len(before) > 0 && before[0].ImageID != pending[0].ImageID {
			pace.forget()
		}
		label := fmt.Sprintf("copying %s to %s", pending[0].Source.ID, pending[0].Region)
		if len(pending) > 1 {
			label += fmt.Sprintf(", and %d more", len(pending)-1)
		}
		w.Show(label, pace.fraction)
		return false
	}, func() time.Duration { return pace.pause })
	return results
}

func refresh(ctx context.Context, service *copies.Service, r copies.Result) copies.Result {
	if r.State != copies.Pending {
		return r
	}
	now := service.Ensure(ctx, copies.Request{Source: r.Source, Regions: []string{r.Region}, Claim: r.For})[0]
	if ctx.Err() != nil {
		return r
	}
	now.Reused, now.Claimed = r.Reused, r.Claimed
	return now
}
