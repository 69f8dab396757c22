package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// awaitCopies asks for copies, and again until none is pending. Reused and
// Claimed in the results are as they were at the start.
func (a *app) awaitCopies(ctx context.Context, acct account, wait waitFlags, requests ...copies.Request) []copies.Result {
	var results []copies.Result
	var owners []copies.Request
	for _, req := range requests {
		for _, r := range acct.ferry.Ensure(ctx, req) {
			results, owners = append(results, r), append(owners, req)
		}
	}
	first, gauge := true, copyGauge{acct: acct}
	waiter := a.waiter(wait)
	waiter.Until(ctx, func() bool {
		if !first {
			var wg sync.WaitGroup
			for i, r := range results {
				if r.State == copies.Pending {
					wg.Go(func() {
						now := acct.ferry.Ensure(ctx, copies.Request{Source: r.Source, Regions: []string{r.Region}, Claim: owners[i].Claim})[0]
						if now.Reused, now.Claimed = r.Reused, r.Claimed; ctx.Err() == nil {
							results[i] = now
						}
					})
				}
			}
			wg.Wait()
		}
		first = false
		pending := slices.DeleteFunc(slices.Clone(results), func(r copies.Result) bool { return r.State != copies.Pending })
		if len(pending) > 0 && !wait.noWait {
			waiter.Show(copyLabel(pending), gauge.read(ctx, pending[0]))
		}
		return len(pending) == 0
	})
	return results
}

func copyLabel(pending []copies.Result) string {
	label := fmt.Sprintf("copying %s to %s", pending[0].Source.ID, pending[0].Region)
	if len(pending) > 1 {
		label += fmt.Sprintf(", and %d more", len(pending)-1)
	}
	return label
}

// copyGauge reads how far a copy's snapshot is, now and then.
type copyGauge struct {
	acct     account
	at       time.Time
	fraction float64
}

func (g *copyGauge) read(ctx context.Context, r copies.Result) float64 {
	const interval = 30 * time.Second
	if len(r.Snapshots) == 0 {
		return -1
	}
	if now := g.acct.ferry.Clock.Now(); now.Sub(g.at) >= interval {
		g.at, g.fraction = now, copyProgress(ctx, g.acct, r)
	}
	return g.fraction
}

// copyProgress is negative if EC2 does not say, which is no reason to stop.
func copyProgress(ctx context.Context, acct account, r copies.Result) float64 {
	if len(r.Snapshots) == 0 {
		return -1
	}
	snapshots, err := acct.ferry.Cloud.OwnSnapshots(ctx, r.Region, cloud.Filter{Name: "snapshot-id", Values: r.Snapshots[:1]})
	if err != nil || len(snapshots) == 0 {
		return -1
	}
	percent, err := strconv.Atoi(strings.TrimSuffix(snapshots[0].Progress, "%"))
	if err != nil {
		return -1
	}
	return float64(percent) / 100
}
