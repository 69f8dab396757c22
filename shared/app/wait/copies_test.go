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

// copyFor waits for one copy of a length, on the virtual clock.
func copyFor(t *testing.T, length time.Duration, prepare func(ft.World)) (calls int, late time.Duration) {
	w := ft.New(t, "region: eu-west-1")
	w.EC2.CopyTime = length
	prepare(w)
	req := copies.Request{Source: w.Release("base").Ref, Regions: []string{ft.Home}, Claim: image.ManualClaim}
	result := wait.Waiter{Display: silent{}, Clock: w.Clock, Timeout: time.Hour}.Copies(t.Context(), wait.Orders(w.Jobs().Copies, req)...)[0]
	ft.Equal(t, "state", result.State, copies.Available)
	return len(w.EC2.TakeCalls()), w.Clock.Now().Sub(w.CopyOf(req.Source, ft.Home).Created.Add(length))
}

type silent struct{}

func (silent) Show(string, float64) {}
func (silent) End(bool)             {}

// The AWS CLI makes one call to copy, and then one at once and every 15 seconds.
func TestALongCopyTakesFewerCallsThanTheAWSCLIAndIsNoticedSooner(t *testing.T) {
	const poll = 15 * time.Second
	var calls, theirCalls, runs int
	var late, theirLate time.Duration
	for length := 9*time.Minute + 30*time.Second; length < 10*time.Minute+30*time.Second; length += 2 * time.Second {
		n, after := copyFor(t, length, func(ft.World) {})
		polls := (length + poll - 1) / poll
		// The command also asks who the caller is, and whether there is a stack to tell.
		if n += 2; n > 2+int(polls) {
			t.Errorf("%s: %d calls, against %d", length, n, 2+int(polls))
		}
		calls, theirCalls, late, theirLate, runs = calls+n, theirCalls+2+int(polls), late+after, theirLate+polls*poll-length, runs+1
	}
	t.Logf("on average %.1f calls against %.1f, and %s late against %s", float64(calls)/float64(runs), float64(theirCalls)/float64(runs), late/time.Duration(runs), theirLate/time.Duration(runs))
	if late >= theirLate {
		t.Errorf("late by %s in all, against %s", late, theirLate)
	}
}

func TestHowLateTheEndOfACopyIsNoticed(t *testing.T) {
	for length := 5 * time.Second; length < time.Minute; length += 2 * time.Second {
		if _, late := copyFor(t, length, func(ft.World) {}); late >= 3*time.Second {
			t.Errorf("a copy of %s: %s", length, late)
		}
	}
	for name, prepare := range map[string]func(ft.World){
		"progress cannot be read": func(w ft.World) { w.EC2.Fail("DescribeSnapshots", "", -1, ec2sim.ErrDenied) },
		"the first attempt fails": func(w ft.World) { w.EC2.FailLate("internal error") },
	} {
		if _, late := copyFor(t, 10*time.Minute, prepare); late > 15*time.Second {
			t.Errorf("%s: %s", name, late)
		}
	}
}
