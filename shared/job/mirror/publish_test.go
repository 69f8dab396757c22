package mirror_test

import (
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/mirror"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const publishes = "regions: [eu-west-1], publish: /os"

// published is the name of the image that a region's parameter holds.
func (w world) published(region string) string {
	img, _ := w.EC2.Lookup(ec2sim.Account, image.Ref{Region: region, ID: w.EC2.Parameter(region, "/os/x86_64")})
	return img.Name
}

func (w world) plan(depth mirror.Depth) []mirror.Plan {
	return mirror.MakePlan(w.Jobs().Mirrors.Observe(w.T.Context(), depth, w.Config.Mirrors...))
}

func TestPublishesOnceAvailableAndOnlyOnChange(t *testing.T) {
	w := newWorld(t, byName, publishes)
	w.release(1)
	w.Tick()
	w.Pass(ft.Interval)
	ft.Equal(t, "writes while pending", w.EC2.TakeCalls().Count("PutParameter", ""), 0)
	w.Clock.Advance(ft.Interval)
	dry := w.plan(mirror.Sweep)
	ft.Equal(t, "dry run", ft.Gist(dry[0].Report()), []string{"ok Mirrored", "planned Published"})
	ft.Equal(t, "dry run's writes", w.EC2.TakeCalls().Writes(), nil)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-1")
	ft.Equal(t, "writes", w.EC2.TakeCalls().Count("PutParameter", ""), 1)
	ft.Equal(t, "told", w.Told(), []string{"changed CopyReady", "changed Published"})
}

func TestSoak(t *testing.T) {
	const soak = 72 * time.Hour
	w := newWorld(t, byName, publishes+", soak: 72h")
	w.release(1)
	ft.Equal(t, "findings", ft.Gist(w.Settle()), []string{"ok Mirrored", "waiting Soaking"})
	w.Pass(soak - w.EC2.CopyTime - time.Second)
	ft.Equal(t, "a second early", w.published(ft.Home), "")
	w.release(2)
	w.Settle()
	ft.Equal(t, "copied at once", w.Names(ft.Home), []string{"os-1", "os-2"})
	ft.Equal(t, "while the next one soaks", w.published(ft.Home), "os-1")
	w.Pass(soak)
	ft.Equal(t, "after that", w.published(ft.Home), "os-2")
	w.set(publishes + ", soak: 30d")
	w.Tick()
	ft.Equal(t, "with a longer soak", w.published(ft.Home), "os-2")
}

func TestDeny(t *testing.T) {
	eachSource(t, func(t *testing.T, source string) {
		const keys = "regions: [eu-west-1, eu-central-1], publish: /os, deny: [%s]"
		w := newWorld(t, source, "regions: [eu-west-1, eu-central-1], publish: /os")
		first := w.release(1)
		w.Settle()
		second := w.release(2)
		w.Settle()
		w.set(keys, w.CopyOf(second.Ref, ft.Other).ID)
		w.Tick()
		ft.Equal(t, "one copy's id denies the release", []string{w.published(ft.Home), w.published(ft.Other)}, []string{"os-1", "os-1"})
		w.EC2.Fail("", ft.Other, -1, ec2sim.ErrThrottled)
		w.Tick()
		ft.Equal(t, "while that copy cannot be read", w.published(ft.Home), "os-1")
		w.EC2.Heal()

		w.set(keys, second.ID+", "+w.release(3).ID)
		w.Settle()
		ft.Equal(t, "a denied release is not copied", w.Names(ft.Home), []string{"os-1", "os-2"})
		w.set(keys, first.ID+", "+second.ID+", "+w.release(4).ID+", "+w.Config.Mirrors[0].Deny[1])
		if gist := ft.Gist(w.Tick()); !slices.Contains(gist, "attention ImageDenied") {
			t.Errorf("with nothing left to publish, got %v", gist)
		}
	})
}

func TestNeverBackwards(t *testing.T) {
	for name, late := range map[string]func(w world, old image.Image, stale []mirror.Plan){
		"a run with an old list": func(w world, _ image.Image, stale []mirror.Plan) {
			w.Jobs().Mirrors.Apply(t.Context(), stale)
		},
		"an old event": func(w world, old image.Image, _ []mirror.Plan) {
			w.Emit(w.Events.ImageState(w.CopyOf(old.Ref, ft.Home).Ref, image.Available))
		},
		"an old release that is copied last": func(w world, old image.Image, _ []mirror.Plan) {
			w.EC2.Deregister(w.CopyOf(old.Ref, ft.Home).Ref)
			w.EC2.SetParameter(ft.Upstream, "/upstream/os", old.ID)
		},
		"a copy with no tag left for the claim": func(w world, _ image.Image, _ []mirror.Plan) {
			newest := w.EC2.Copies(ft.Home)[1].Ref
			w.EC2.EditImage(newest, func(img *ec2sim.Image) {
				unclaim(img)
				img.Tags[string(image.ManualClaim)] = "true"
			})
			w.FillTags(newest, 50)
			w.EC2.Fail("", ft.Upstream, -1, ec2sim.ErrThrottled)
		},
	} {
		w := newWorld(t, byParameter, publishes)
		old := w.release(1)
		w.Settle()
		w.release(2)
		w.Tick()
		w.Clock.Advance(time.Minute)
		stale := w.plan(mirror.Sweep)
		w.Settle()
		w.Ledger.Wipe()
		late(w, old, stale)
		w.Settle()
		ft.Equal(t, name, w.published(ft.Home), "os-2")
		ft.Equal(t, name+": writes", w.EC2.TakeCalls().Count("PutParameter", ""), 2)
	}
}

func TestWriteIsConfirmed(t *testing.T) {
	w := newWorld(t, byName, publishes)
	ref := w.release(1).Ref
	w.EC2.Around = func(call ec2sim.Call, run func() error) error {
		if call.Action == "PutParameter" {
			return nil // SSM answers, and then rejects the value
		}
		return run()
	}
	ft.Equal(t, "rejected", ft.Gist(w.Settle()), []string{"ok Mirrored", "waiting PublishUnconfirmed"})
	w.EC2.SetParameter(ft.Home, "/os/x86_64", w.CopyOf(ref, ft.Home).ID)
	ft.Equal(t, "shown late", ft.Gist(w.Tick()), []string{"ok Mirrored", "changed Published"})
	ft.Equal(t, "afterwards", ft.Gist(w.Tick()), []string{"ok Mirrored", "ok Published"})
}

func TestVersion1UnconfirmedWriteIsAnnounced(t *testing.T) {
	w := newWorld(t, byName, publishes)
	lineage := image.Lineage{Source: w.release(1).Ref, Key: image.KeyNone}.AsTags()
	lineage[string(image.MirrorClaim("os"))] = "true"
	c := w.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: ft.Home, ID: "ami-00000002"}, Tags: lineage}})
	w.EC2.SetParameter(ft.Home, "/os/x86_64", c.ID)
	ft.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "publishing", Name: "parameter/eu-west-1/os/x86_64", Body: ft.Fixture(t, "publishing.json"), Version: 1}))
	f := w.Tick()[1]
	ft.Equal(t, "finding", []string{string(f.State), f.From, f.To}, []string{"changed", "ami-00000001", "ami-00000002"})
}

func TestPlanThatAnotherRunOvertookIsNotApplied(t *testing.T) {
	w := newWorld(t, byName, publishes)
	w.release(1)
	w.Tick()
	w.Clock.Advance(w.EC2.CopyTime)
	stale := w.plan(mirror.Sweep)
	w.release(2)
	w.Settle()
	w.Jobs().Mirrors.Apply(t.Context(), stale)
	ft.Equal(t, "findings", ft.Gist(stale[0].Report()), []string{"ok Mirrored", "waiting WriteConflict"})
	ft.Equal(t, "published", w.published(ft.Home), "os-2")
}
