package copies_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestInvisibleIDHasAGracePeriod(t *testing.T) {
	w := newWorld(t, "{}")
	w.EC2.InvisibleFor, w.EC2.CopyTime = 24*time.Hour, 24*time.Hour
	first := w.ask(prod)
	ft.Equal(t, "id within the grace period", w.after(copies.Grace-time.Second).ImageID, first.ImageID)
	ft.Equal(t, "copies", w.attempts(), []string{"1 pending"})
	w.after(time.Second)
	w.after(copies.Grace)
	f := w.after(copies.Grace).Finding(false)
	ft.Equal(t, "copies", w.attempts(), []string{"1 pending", "2 pending", "3 pending"})
	if f.Reason != finding.CopyFailed || !strings.Contains(f.Message, "never appeared") {
		t.Errorf("got %+v", f)
	}
}

func TestAnOldListProvesNoDeath(t *testing.T) {
	w := newWorld(t, "{}")
	found, err := w.Jobs().Account.Copies(t.Context(), ft.Home)
	listing := copies.Listing{AsOf: w.Clock.Now(), Copies: found}
	ft.Must(t, err)
	w.ask(prod)
	w.Clock.Advance(time.Hour)
	w.ask(prod, func(r *copies.Request) { r.Listings = map[string]copies.Listing{ft.Home: listing} })
	ft.Equal(t, "copies", w.attempts(), []string{"1 available"})
}

func TestCopyArrivesDespite(t *testing.T) {
	for name, tc := range map[string]struct {
		before, meanwhile func(world)
		want              []string
	}{
		"two late failures": {before: func(w world) { w.EC2.FailLate("a", "b") }, want: []string{"1 failed", "2 failed", "3 available"}},
		"a lost ledger":     {meanwhile: func(w world) { w.Ledger.Wipe(); w.ask(prod) }, want: []string{"1 available"}},
		"a late failure and a lost ledger": {
			before:    func(w world) { w.EC2.FailLate("a") },
			meanwhile: func(w world) { w.Ledger.Wipe(); w.after(time.Hour) }, want: []string{"1 failed", "2 available"},
		},
		"lost responses": {before: func(w world) {
			w.EC2.Around = func(call ec2sim.Call, run func() error) error {
				if err := run(); call.Action != "CopyImage" {
					return err
				}
				return errors.New("connection reset")
			}
		}, want: []string{"1 available"}},
		"throttling": {before: func(w world) { w.EC2.Fail("", "", 7, ec2sim.ErrThrottled) }, want: []string{"1 available"}},
		"the copy limit": {
			before:    func(w world) { w.EC2.MaxPending = 0 },
			meanwhile: func(w world) { w.Settle(); w.Settle(); w.EC2.MaxPending = 1 }, want: []string{"1 available"},
		},
		"look-ups that are denied for a while": {before: func(w world) { w.EC2.FailLate("a") }, meanwhile: func(w world) {
			w.EC2.Fail("DescribeImages", ft.Home, -1, ec2sim.ErrDenied)
			w.ask(prod)
			w.Settle()
			w.EC2.Heal()
		}, want: []string{"1 failed", "2 available"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "{}")
			if tc.before != nil {
				tc.before(w)
			}
			ft.Equal(t, "first answer", w.ask(prod).State, copies.Pending)
			if tc.meanwhile != nil {
				tc.meanwhile(w)
			}
			for range 4 {
				w.Pass(w.EC2.CopyTime)
			}
			ft.Equal(t, "copies", w.attempts(), tc.want)
			ft.Equal(t, "claims", w.claims(), []image.Claim{prod})
			ft.Equal(t, "open flights", w.Jobs().Copies.Open(t.Context()), nil)
		})
	}
}

// exhaust makes three attempts fail, and returns the last answer.
func (w world) exhaust(reason string) (r copies.Result) {
	w.EC2.FailLate(reason, reason, reason)
	for range 4 {
		r = w.after(w.EC2.CopyTime)
	}
	return r
}

func TestThreeAttemptsThenEC2sReason(t *testing.T) {
	for why, reason := range map[string]finding.Reason{"Internal error": finding.CopyFailed, "The KMS key is disabled": finding.KeyUnusable} {
		w := newWorld(t, "{}")
		f := w.exhaust(why).Finding(false)
		if f.Reason != reason || !strings.HasSuffix(f.Message, why) || !strings.HasSuffix(f.Next, "\namiferry copy ami-0c4afb3332ab4602d --from us-east-1 --to eu-west-1") {
			t.Errorf("got %+v", f)
		}
		w.Ledger.Wipe()
		ft.Equal(t, "without the ledger", w.after(time.Hour).Finding(false), f)
		for _, c := range slices.Backward(w.EC2.Copies(ft.Home)) {
			w.EC2.Deregister(c.Ref)
			ft.Equal(t, "without the failed images", w.after(time.Hour).Finding(false), f)
		}
		ft.Equal(t, "CopyImage calls", w.EC2.TakeCalls().Count("CopyImage", ""), 3)
	}
}

func TestCopyByHandGetsThreeNewAttempts(t *testing.T) {
	for name, throttled := range map[string]string{"at once": "", "destination throttled": ft.Home, "source throttled": ft.Upstream} {
		w := newWorld(t, "{}")
		w.exhaust("a")
		if w.EC2.FailLate("b", "c"); throttled != "" {
			w.EC2.Fail("DescribeImages", throttled, 3, ec2sim.ErrThrottled)
		}
		ft.Equal(t, name, w.ask(image.ManualClaim).State, copies.Pending)
		for range 4 {
			w.Pass(w.EC2.CopyTime)
		}
		ft.Equal(t, name, w.attempts()[3:], []string{"4 failed", "5 failed", "6 available"})
	}
}

func TestDeregisteredCopyIsMadeAgain(t *testing.T) {
	w := newWorld(t, "{}")
	for range 4 { // more often than there are attempts
		w.ask(prod)
		ft.Equal(t, "state", w.after(time.Hour).State, copies.Available)
		w.EC2.Deregister(w.theCopy().Ref)
	}

	// Without the ledger, the first token gives the dead id back.
	w = newWorld(t, "{}")
	w.ask(prod)
	w.after(time.Hour)
	w.EC2.Deregister(w.theCopy().Ref)
	w.Ledger.Wipe()
	w.ask(prod)
	w.after(copies.Grace)
	ft.Equal(t, "copies", w.attempts(), []string{"2 pending"})
}

func TestRefusals(t *testing.T) {
	source := func(edit func(*ec2sim.Image)) func(world) {
		return func(w world) { w.EC2.EditImage(w.source.Ref, edit) }
	}
	fail := func(action, region string, err *ec2sim.Error) func(world) {
		return func(w world) { w.EC2.Fail(action, region, -1, err) }
	}
	for name, tc := range map[string]struct {
		arrange func(world)
		to      string
		state   copies.State
		reason  finding.Reason
		next    string
	}{
		"private snapshot":  {source(func(i *ec2sim.Image) { i.PrivateSnapshot = true }), ft.Home, copies.Failed, finding.SnapshotPrivate, "share its snapshot"},
		"Marketplace":       {source(func(i *ec2sim.Image) { i.Marketplace = true }), ft.Home, copies.Failed, finding.MarketplaceImage, "Subscribe"},
		"private source":    {source(func(i *ec2sim.Image) { i.Public = false }), ft.Home, copies.Failed, finding.SourceGone, "Check the id"},
		"vanished source":   {func(w world) { w.EC2.Deregister(w.source.Ref) }, ft.Home, copies.Failed, finding.SourceGone, "Check the id"},
		"another partition": {func(world) {}, "us-gov-west-1", copies.Failed, finding.OtherPartition, "aws-us-gov"},
		"owner not allowed": {func(w world) { w.Configure(`allowedOwners: ["444455556666"]`) }, ft.Home, copies.Failed, finding.OwnerNotAllowed, "allowedOwners"},
		"owner allowed":     {func(w world) { w.Configure("allowedOwners: [%q]", ft.Publisher) }, ft.Home, copies.Pending, finding.CopyPending, ""},
		"disabled region":   {fail("", ft.Home, ec2sim.ErrRegionDisabled), ft.Home, copies.Failed, finding.RegionDisabled, "Enable the region"},
		"denied":            {fail("CopyImage", "", ec2sim.ErrDenied), ft.Home, copies.Failed, finding.AWSAccessDenied, "IAM"},
		"source unreadable": {fail("", ft.Upstream, ec2sim.ErrDenied), ft.Home, copies.Failed, finding.AWSAccessDenied, "IAM"},
		"KMS": {
			fail("CopyImage", "", &ec2sim.Error{Status: 400, Code: "InvalidRequest", Message: "The KMS key is invalid"}),
			ft.Home, copies.Failed, finding.KeyUnusable, "copies.kmsKeys",
		},
		"throttled":      {fail("CopyImage", "", ec2sim.ErrThrottled), ft.Home, copies.Pending, finding.AWSUnavailable, "tries again"},
		"copy limit":     {func(w world) { w.EC2.MaxPending = 0 }, ft.Home, copies.Pending, finding.CopyDelayed, "tries again"},
		"pending source": {source(func(i *ec2sim.Image) { i.State = image.Pending }), ft.Home, copies.Pending, finding.ImageNotAvailable, "tries again"},
	} {
		w := newWorld(t, "{}")
		tc.arrange(w)
		r := w.ask(prod, func(r *copies.Request) { r.Regions = []string{tc.to} })
		f := r.Finding(false)
		if r.State != tc.state || f.Reason != tc.reason || !strings.Contains(f.Next, tc.next) || (f.State == finding.Attention) != (r.State == copies.Failed) {
			t.Errorf("%s: got %s, %+v", name, r.State, f)
		}
		ft.Equal(t, name+": the schedule carries on", len(w.Jobs().Copies.Open(t.Context())) == 1, tc.state == copies.Pending)
		ft.Equal(t, name+": copied", len(w.EC2.Copies(tc.to)) == 1, tc.reason == finding.CopyPending)
	}
}

func TestVanishedSourceIsServedFromACopy(t *testing.T) {
	for config, want := range map[string]finding.Reason{
		"region: eu-west-1": finding.CopyPending,
		`{region: eu-west-1, allowedOwners: ["444455556666"]}`: finding.OwnerNotAllowed,
		"{region: eu-west-1, copies: {encrypted: false}}":      finding.SourceGone,
	} {
		w := newWorld(t, "{}")
		w.ask(prod)
		w.after(time.Hour)
		w.EC2.Deregister(w.source.Ref)
		w.Configure("%s", config)
		r := w.ask(prod, func(r *copies.Request) { r.Regions = []string{ft.Other} })
		if ft.Equal(t, config, r.Finding(false).Reason, want); r.Err == nil {
			ft.Equal(t, "via", w.CopyOf(w.source.Ref, ft.Other).Tags[image.TagVia], w.theCopy().String())
		}
	}
}

func TestVanishedSourceIsServedFromACopyThatIsReallyUnencrypted(t *testing.T) {
	const encrypts = "af-south-1" // it is searched first
	w := newWorld(t, "{copies: {encrypted: false}, mirrors: [{name: m, source: {stream: 'https://example.com/s'}, regions: ["+encrypts+", "+ft.Home+"]}]}")
	w.EC2.DefaultKeys = map[string]string{encrypts: ""}
	w.ask(prod, func(r *copies.Request) { r.Regions = []string{encrypts, ft.Home} })
	w.after(time.Hour)
	w.EC2.Deregister(w.source.Ref)
	w.ask(prod, func(r *copies.Request) { r.Regions = []string{ft.Other} })
	ft.Equal(t, "encrypted", w.CopyOf(w.source.Ref, ft.Other).Encrypted, false)
}

func TestAKeyThatTheConfigDoesNotNameIsInTheCure(t *testing.T) {
	f := newWorld(t, "{}").exhaust("Given key ID is not accessible").Finding(false)
	for _, cure := range []string{"source's key", "default EBS key", "CopyRoleArn"} {
		ft.Says(t, []finding.Finding{f}, "attention KeyUnusable", cure)
	}
}

func TestRetryKeepsItsClaimWithoutTheLedger(t *testing.T) {
	w := newWorld(t, "{}")
	w.EC2.FailLate("a")
	w.ask(prod)
	w.Clock.Advance(time.Hour)
	open := w.Jobs().Copies.Open(t.Context())
	w.Ledger.Wipe()
	w.Jobs().Copies.Resume(t.Context(), open)
	ft.Equal(t, "copies", w.attempts(), []string{"1 failed", "2 pending"})
	ft.Equal(t, "claims", w.claims(), []image.Claim{prod})
}
