package prune_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/prune"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

var claimants = []image.Claim{image.MirrorClaim("a"), image.MirrorClaim("b"), image.ClusterClaim("c")}

func sometimes(t *rapid.T, label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 5 }

// drawInventory also says, for each image that must stay, why. It knows that
// from how it made the image, and not from the code under test.
func drawInventory(t *rapid.T) (prune.Inventory, map[string]string) {
	const day = 24 * time.Hour
	inv := prune.Inventory{
		Now: time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC), Users: map[image.Claim]*config.Prune{},
		Wanted: map[image.Ref]string{}, Named: map[string]string{}, Shared: map[string]bool{},
	}
	for _, claim := range claimants {
		switch {
		case sometimes(t, "unread"):
		case sometimes(t, "no prune"):
			inv.Users[claim] = nil
		default:
			inv.Users[claim] = &config.Prune{Keep: rapid.IntRange(0, 2).Draw(t, "keep"), OlderThan: config.Duration(day) * config.Duration(rapid.IntRange(0, 9).Draw(t, "days"))}
		}
	}
	mustStay := map[string]string{}
	for i := range rapid.IntRange(1, 25).Draw(t, "images") {
		release := rapid.IntRange(1, 6).Draw(t, "release")
		source := image.Ref{Region: ft.Upstream, ID: fmt.Sprintf("ami-a%07d", release)}
		img := image.Image{
			Ref: image.Ref{Region: ft.Home, ID: fmt.Sprintf("ami-b%07d", i)}, CopiedFrom: source.ID,
			Created: inv.Now.Add(-day * time.Duration(rapid.IntRange(0, 30).Draw(t, "age"))),
			State:   rapid.SampledFrom([]image.State{image.Available, image.Available, image.Available, image.Failed}).Draw(t, "state"),
			Tags: image.Lineage{
				Source: source, SourceCreated: inv.Now.Add(day * time.Duration(release-99)),
				Key: rapid.SampledFrom([]string{image.KeyDefault, image.KeyNone}).Draw(t, "key"),
			}.AsTags(),
		}
		for _, claim := range rapid.SliceOfN(rapid.SampledFrom(claimants), 0, 2).Draw(t, "claims") {
			img.Tags[string(claim)] = "true"
			if inv.Users[claim] == nil {
				mustStay[img.ID] = "its user does not prune"
			}
		}
		if sometimes(t, "wanted") {
			inv.Wanted[source] = "someone"
		}
		ways := []struct {
			why  string
			mark func()
		}{
			{"named", func() { inv.Named[img.ID] = "something" }},
			{"a source", func() { inv.Wanted[img.Ref] = "someone" }},
			{"shared", func() { inv.Shared[img.ID] = true }},
			{"protected", func() { img.Protected = true }},
			{"launched", func() { img.LastLaunched = inv.Now.Add(-2 * day) }},
			{"manual", func() { img.Tags[string(image.ManualClaim)] = "true" }},
			{"pending", func() { img.State = image.Pending }},
			{"untagged", func() { img.Tags = map[string]string{"Name": "theirs"} }},
			{"forged", func() { img.CopiedFrom = "ami-0000aaaa" }},
			{"a later schema", func() { img.Tags[image.TagSchema] = "2" }},
		}
		if at := rapid.IntRange(-len(ways), len(ways)-1).Draw(t, "way"); at >= 0 {
			ways[at].mark()
			mustStay[img.ID] = ways[at].why
		}
		inv.Images = append(inv.Images, img)
	}
	return inv, mustStay
}

// seedRapid makes a property's cases the same on every run. Give -rapid.seed to try others.
func seedRapid(t *testing.T, checks string) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		ft.Must(t, errors.Join(flag.Set("rapid.seed", "20260901"), flag.Set("rapid.checks", checks)))
		t.Cleanup(func() { ft.Must(t, flag.Set("rapid.seed", "0")) })
	}
}

func TestNeverPlansToDeleteWhatIsUsedOrNotOurs(t *testing.T) {
	seedRapid(t, "2000")
	deleted := 0
	rapid.Check(t, func(t *rapid.T) {
		inv, mustStay := drawInventory(t)
		decisions := prune.Decide(inv)
		for _, d := range decisions {
			if d.Why == "" {
				t.Fatalf("%s has no reason", d.Copy.ID)
			}
			if !d.Delete {
				continue
			}
			deleted++
			if why := mustStay[d.Copy.ID]; why != "" {
				t.Fatalf("%s is %s, and would go: %s", d.Copy.ID, why, d.Why)
			}
			if c := d.Copy; c.State == image.Available && inv.Wanted[c.Source] != "" && !slices.ContainsFunc(decisions, func(o prune.Decision) bool {
				return !o.Delete && o.Copy.Source == c.Source && o.Copy.Key == c.Key && o.Copy.State == image.Available
			}) {
				t.Fatalf("%s is the last copy of a wanted source, and would go: %s", c.ID, d.Why)
			}
		}
		inv.Images = rapid.Permutation(inv.Images).Draw(t, "order")
		if !slices.EqualFunc(decisions, prune.Decide(inv), func(a, b prune.Decision) bool { return a.Copy.ID == b.Copy.ID && a.Delete == b.Delete }) {
			t.Fatal("the plan depends on the order of EC2's list")
		}
	})
	if t.Logf("%d deletions planned", deleted); deleted == 0 {
		t.Error("no inventory had anything to delete, so nothing was shown")
	}
}
