package karpenter_test

import (
	"fmt"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAWSCallsGrowWithTheDistinctPins(t *testing.T) {
	cost := func(classes, nodes int, pins ...string) (calls, requests int) {
		w := following(t, "")
		own := w.EC2.AddImage(ec2sim.Image{Image: ownImage("golden-1")})
		for i := range classes {
			name := fmt.Sprint("class-", i)
			w.add(ks.Class{Name: name, Alias: pins[i%len(pins)]}, ks.Pool{Name: name, Nodes: nodes})
			w.add(ks.Class{Name: name + "-own", Terms: []ks.Term{{ID: own.ID}, {Name: "golden-*"}}})
		}
		w.sweeps(1)
		w.EC2.TakeCalls()
		w.shop.API.TakeRequests()
		w.visit(fleet.Visit{})
		seen := w.shop.API.TakeRequests()
		for _, r := range seen {
			if r.Writes() {
				t.Errorf("a settled cluster got %+v", r)
			}
		}
		return len(w.EC2.TakeCalls()), len(seen)
	}
	for name, c := range map[string]struct {
		classes, nodes int
		pins           []string
		calls          int
	}{
		"small":        {1, 1, []string{r1}, 5},
		"large":        {30, 8, []string{r1}, 5},
		"one more pin": {30, 1, []string{r0, r1}, 6},
	} {
		calls, requests := cost(c.classes, c.nodes, c.pins...)
		rigtest.Equal(t, name, []int{calls, requests}, []int{c.calls, 5})
	}
}

func TestRightsAreTheLeastForEachMode(t *testing.T) {
	for settings, want := range map[string][2]string{
		"mode: report, canary: true":      {"[list]", "[list]"},
		"mode: propose, " + defaultCanary: {"[list]", "[list]"},
		"mode: propose, canary: true":     {"[list delete create]", "[list delete create]"},
		"mode: follow":                    {"[list patch]", "[list delete]"},
		"mode: follow, " + defaultCanary:  {"[list patch delete create]", "[list delete create]"},
	} {
		w := newWorld(t, settings)
		var got []string
		for _, right := range fleet.Rights(w.Config.Clusters[0]) {
			got = append(got, fmt.Sprint(right.Resource.Plural, right.Name, right.Verbs))
		}
		rigtest.Equal(t, settings, got, []string{karpenter.Classes.Plural + want[0], "nodepools[list]", "nodeclaims" + want[1], "nodes[list]", "namespaceskube-system[get]"})
	}
}

func TestMovingManyClassesTakesAFewLedgerWrites(t *testing.T) {
	w := following(t, "")
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprint("class-", i))
		w.add(ks.Class{Name: names[i], Alias: r1})
	}
	w.command(rollout.Adopt, "", names...)
	version := func() int64 {
		item, err := w.Ledger.Get(t.Context(), "karpenter", "shop")
		w.must(err)
		return item.Version
	}
	before := version()
	w.release(r2)
	rigtest.Equal(t, "the last class", w.class(names[19]).Alias(), r2)
	if writes := version() - before; writes == 0 || writes > 3 {
		t.Errorf("the cluster's record was written %d times", writes)
	}
}
