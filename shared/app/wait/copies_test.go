package wait_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// rounds notes how often each round has listed two regions.
type rounds struct {
	ec2      *ec2sim.Sim
	listings [][2]int
}

func (r *rounds) Show(string, float64) {
	calls := r.ec2.TakeCalls()
	r.listings = append(r.listings, [2]int{calls.Count("DescribeImages", ft.Home), calls.Count("DescribeImages", ft.Other)})
}

func (r *rounds) End(bool) { r.Show("", 1) }

func TestEachRoundListsARegionOnce(t *testing.T) {
	w := ft.New(t, "region: eu-west-1")
	w.EC2.CopyTime = 10 * time.Second
	var requests []copies.Request
	for i := range 12 {
		requests = append(requests, copies.Request{Source: w.Release(fmt.Sprint("os-", i)).Ref, Regions: []string{ft.Home, ft.Other}, Claim: image.ManualClaim})
	}
	seen := &rounds{ec2: w.EC2}
	// The same copy may be asked for twice, as by two clusters.
	results := wait.Waiter{Display: seen, Clock: w.Clock, Timeout: time.Minute}.Copies(t.Context(), wait.Orders(w.Jobs().Copies, append(requests, requests[0])...)...)

	ft.Equal(t, "listings", seen.listings, slices.Repeat([][2]int{{1, 1}}, 5))
	ft.Equal(t, "copies", len(w.EC2.Copies(ft.Home)), 12)
	ft.Equal(t, "results", len(results), 26)
	for _, r := range results {
		ft.Equal(t, r.Object(), r.State, copies.Available)
	}
}
