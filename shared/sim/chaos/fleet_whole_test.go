package chaos

import (
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
)

// whole is a story of the fleet in which every seed has all of its parts.
func whole(story func(*world)) func(*world) {
	return func(w *world) {
		w.whole = true
		story(w)
	}
}

// A fleet in which the gates held everything would keep the headline rule too.
func TestEveryPlatformOfTheWholeFleetAdvances(t *testing.T) {
	t.Parallel()
	unseen := []string{"okd advance", "repointed", "advance of an alias", "advance on a mirror", "eks advance", "kops advance", "baked"}
	for seed := uint64(1); seed <= 20 && len(unseen) > 0; seed++ {
		w := simulate(t, seed, whole(fleetDay))
		if len(w.violations) > 0 {
			t.Fatalf("seed %d:\n%s", seed, w.told())
		}
		unseen = slices.DeleteFunc(unseen, func(kind string) bool { return w.count[kind] > 0 })
		t.Logf("after seed %d, %q are left", seed, unseen)
	}
	if len(unseen) > 0 {
		t.Errorf("no seed got as far as %q", unseen)
	}
}

func TestSabotageOfTheWholeFleetIsCaught(t *testing.T) {
	t.Parallel()
	catchSabotage(t, whole(fleetFaults), map[string]plot{
		"a deny goes unseen":      {sabotage{misplaces: control.Deny}, denyHeeded, 11},
		"a canary is not awaited": {regating(func(c *config.Cluster) { c.Canary = new(false) }), canaryFirst, 1},
		"after is ignored":        {regating(func(c *config.Cluster) { c.After, c.Bake = nil, 0 }), provenOnly, 5},
		"alarms are ignored":      {regating(func(c *config.Cluster) { c.Alarms = nil }), alarmKept, 15},
	})
}
