package copies_test

import (
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

var prod = image.ClusterClaim("prod")

// world has one upstream image to copy.
type world struct {
	ft.World
	source image.Image
}

func newWorld(t *testing.T, config string) world {
	w := ft.New(t, "%s", config)
	return world{w, w.Release("os-1", func(img *ec2sim.Image) { img.ID = "ami-0c4afb3332ab4602d" })}
}

func (w world) ask(claim image.Claim, edits ...func(*copies.Request)) copies.Result {
	req := copies.Request{Source: w.source.Ref, Regions: []string{ft.Home}, Claim: claim, Retry: claim == image.ManualClaim}
	for _, edit := range edits {
		edit(&req)
	}
	return w.Jobs().Copies.Ensure(w.T.Context(), req)[0]
}

func (w world) after(d time.Duration) copies.Result {
	w.Clock.Advance(d)
	return w.ask(prod)
}

func (w world) theCopy() ec2sim.Image { return w.CopyOf(w.source.Ref, ft.Home) }

func (w world) claims() []image.Claim { return image.Copy{Image: w.theCopy().Image}.Claims() }

// attempts describes the copies in EC2, as "attempt state".
func (w world) attempts() (list []string) {
	for _, c := range w.EC2.Copies(ft.Home) {
		list = append(list, fmt.Sprint(c.Tags[image.TagAttempt], " ", c.State))
	}
	return list
}

func TestCopyIsTaggedInTheCall(t *testing.T) {
	w := newWorld(t, "copies: {tags: {team: platform}}")
	w.ask(prod)
	want := map[string]string{
		"amiferry:schema": "1", "amiferry:source-image": w.source.ID, "amiferry:source-region": ft.Upstream,
		"amiferry:source-owner": ft.Publisher, "amiferry:source-created": "2026-09-01T09:00:01Z", "amiferry:key": "default",
		"amiferry:attempt": "1", "amiferry:for:cluster:prod": "true", "team": "platform",
	}
	ft.Equal(t, "image tags", w.theCopy().Tags, want)
	ft.Equal(t, "snapshot tags", w.EC2.Snapshots(ft.Home)[0].Tags, want)
	ft.Equal(t, "name", w.theCopy().Name, "os-1")
	ft.Equal(t, "writes", len(w.EC2.TakeCalls().Writes()), 1)
}

func TestCopySettings(t *testing.T) {
	type settings struct {
		Tag, Key  string
		Encrypted bool
		Within    time.Duration
	}
	for config, want := range map[string]settings{
		"{}":                         {Tag: "default", Encrypted: true},
		"copies: {encrypted: false}": {Tag: "none"},
		"copies: {kmsKeys: {eu-west-1: alias/images}}": {Tag: "alias/images", Key: "alias/images", Encrypted: true},
		"copies: {kmsKeys: {us-west-2: alias/images}}": {Tag: "default", Encrypted: true},
		"copies: {completeWithin: 45m}":                {Tag: "default", Encrypted: true, Within: 45 * time.Minute},
	} {
		w := newWorld(t, config)
		w.ask(prod)
		c := w.theCopy()
		ft.Equal(t, config, settings{c.Tags[image.TagKey], c.KMSKey, c.Encrypted, c.CompleteWithin}, want)
	}
}

func TestAnotherKeyIsAnotherCopy(t *testing.T) {
	w := newWorld(t, "{}")
	w.ask(prod)
	w.Configure("copies: {encrypted: false}")
	w.after(time.Hour)
	ft.Equal(t, "copies", w.attempts(), []string{"1 available", "1 pending"})
}

func TestRacingCallersMeetAtOneCopy(t *testing.T) {
	for _, sharedLedger := range []bool{true, false} {
		w := newWorld(t, "{}")
		var want []image.Claim
		var callers []*copies.Service
		var wg sync.WaitGroup
		for i := range 8 {
			f, claim := w.Jobs().Copies, image.ClusterClaim(fmt.Sprint("c", i))
			if !sharedLedger {
				f = copies.New(w.Jobs().Account, &ledger.Memory{}, w.Clock, w.Config)
			}
			want, callers = append(want, claim), append(callers, f)
			wg.Go(func() {
				r := f.Ensure(t.Context(), copies.Request{Source: w.source.Ref, Regions: []string{ft.Home}, Claim: claim})[0]
				ft.Equal(t, "state", r.State, copies.Pending)
			})
		}
		wg.Wait()
		w.Clock.Advance(time.Hour)
		for _, f := range callers {
			f.Resume(t.Context(), f.Open(t.Context()))
		}
		ft.Equal(t, "copies", w.attempts(), []string{"1 available"})
		ft.Equal(t, "claims", w.claims(), want)
	}
}

func TestTokenMismatchIsPending(t *testing.T) {
	w := newWorld(t, "{}")
	w.ask(prod)
	w.Ledger.Wipe()
	r := w.ask(image.ManualClaim)
	ft.Equal(t, "answer", []any{r.State, r.Reused, r.ImageID, r.Err}, []any{copies.Pending, true, "", nil})
	ft.Equal(t, "CopyImage calls", w.EC2.TakeCalls().Count("CopyImage", ""), 2)
	ft.Equal(t, "copies", w.attempts(), []string{"1 pending"})
}

func TestDryRunWritesNothing(t *testing.T) {
	w := newWorld(t, "{}")
	dry := func(r *copies.Request) { r.DryRun = true }
	ft.Equal(t, "no copy", w.ask(prod, dry).State, copies.Planned)
	ft.Equal(t, "flights", copies.Records(w.Ledger).List(t.Context()), nil)
	ft.Equal(t, "writes", w.EC2.TakeCalls().Writes(), nil)
	w.ask(prod)
	w.Clock.Advance(time.Hour)
	ft.Equal(t, "a copy", w.ask(image.ManualClaim, dry).State, copies.Available)
	ft.Equal(t, "claims", w.claims(), []image.Claim{prod})
}

// lookalike registers an image with the tags of a copy.
func (w world) lookalike(edit func(*ec2sim.Image)) image.Image {
	tags := image.Lineage{Source: w.source.Ref, SourceOwner: ft.Publisher, Key: image.KeyDefault, Attempt: 1}.AsTags()
	return w.Release("os-1", func(img *ec2sim.Image) {
		img.Region, img.Owner, img.Tags, img.CopiedFrom = ft.Home, ec2sim.Account, maps.Clone(tags), w.source.ID
	}, edit)
}

func TestWhatCountsAsACopy(t *testing.T) {
	for name, tc := range map[string]struct {
		edit   func(*ec2sim.Image)
		reused bool
	}{
		"our own":                   {func(*ec2sim.Image) {}, true},
		"EC2 records no source":     {func(img *ec2sim.Image) { img.CopiedFrom = "" }, true},
		"EC2 records another":       {func(img *ec2sim.Image) { img.CopiedFrom = "ami-0badbadbadbadbad0" }, false},
		"another account's":         {func(img *ec2sim.Image) { img.Owner = "444455556666" }, false},
		"a schema yet to be known":  {func(img *ec2sim.Image) { img.Tags[image.TagSchema] = "2" }, false},
		"the name, and no tag else": {func(img *ec2sim.Image) { img.Tags = nil }, false},
	} {
		w := newWorld(t, "{}")
		img := w.lookalike(tc.edit)
		ft.Equal(t, name, w.ask(prod).ImageID == img.ID, tc.reused)
	}
}

func TestDuplicatesGiveOneChoice(t *testing.T) {
	w := newWorld(t, "{}")
	w.lookalike(func(img *ec2sim.Image) { img.State = image.Pending })
	oldestAvailable := w.lookalike(func(*ec2sim.Image) {})
	w.lookalike(func(*ec2sim.Image) {})
	for _, claim := range []image.Claim{prod, image.ManualClaim} {
		w.Ledger.Wipe()
		ft.Equal(t, string(claim), w.ask(claim).ImageID, oldestAvailable.ID)
	}
}

func TestTagsRunOut(t *testing.T) {
	a, b, c := image.MirrorClaim("a"), image.MirrorClaim("b"), image.MirrorClaim("c")
	for tags, want := range map[int][]image.Claim{
		46: {prod, a, b, c},
		48: {prod, image.ManualClaim, a},
		49: {prod, image.ManualClaim},
	} {
		w := newWorld(t, "{}")
		for _, claim := range []image.Claim{prod, a, b, c} {
			w.ask(claim)
		}
		w.FillTags(w.theCopy().Ref, tags)
		ft.Equal(t, "state", w.after(time.Hour).State, copies.Available)
		ft.Equal(t, fmt.Sprint("claims from ", tags, " tags"), w.claims(), want)
	}

	w := newWorld(t, "{}")
	w.FillTags(w.lookalike(func(*ec2sim.Image) {}).Ref, 50)
	f := w.ask(prod).Finding(false)
	ft.Equal(t, "no room at all", []any{f.Reason, f.Next}, []any{finding.CopyFailed, "Remove one of the image's other tags."})
}

func TestVersion1FlightIsCarriedOn(t *testing.T) {
	w := newWorld(t, "{}")
	const name = "eu-west-1 us-east-1/ami-0c4afb3332ab4602d default"
	ft.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "flight", Name: name, Body: ft.Fixture(t, "flight.json"), Version: 1}))
	ft.Keeps(t, "flight.json", w.Jobs().Copies.Open(t.Context())[0])
	w.Settle()
	ft.Equal(t, "copies", w.attempts(), []string{"6 available"})
	ft.Equal(t, "claims", w.claims(), []image.Claim{prod, image.ManualClaim})
	ft.Equal(t, "told", w.Told(), []string{"changed CopyReady"})
}
