package karpenterstory

import (
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// Stories lists them all.
func Stories() []Story {
	stories := []Story{goodRelease(), abandonedCanary(), lostNode(), unreadyClass(), earlierTimeOuts()}
	for _, f := range failures {
		stories = append(stories, f.caughtByCanary(), f.undone())
	}
	return stories
}

func canaryOf(variant string) string { return "amazon-eks-node-al2023-" + variant + "-1.34-v20260828" }

func goodRelease() Story {
	return Story{
		Name:  "a good release passes a canary for each variant, and rolls",
		Pools: []ks.Pool{{Name: pool, Nodes: 2}, {Name: "arm", Variant: ks.Arm, Nodes: 1}, {Name: "gpu", Variant: ks.X86Nvidia, Nodes: 1}},
		Tell: func(w *World) {
			w.AWS.Release(newer, kubernetes)
			w.untilPinned(newer)
			w.sweeps(2)
		},
		Want: Ending{
			Pins: []string{older, newer}, InPools: []string{older, newer}, Ready: map[string]int{newer: 4}, Replaced: 4,
			Canaries: []string{canaryOf("arm64-standard"), canaryOf("x86_64-nvidia"), canaryOf("x86_64-standard")},
			Told:     []string{"changed NewRelease", "changed NodeJoined"}, Says: []string{"ok NodeJoined"},
		},
	}
}

// failure is a way in which a release gives no node.
type failure struct {
	name  string
	fate  ks.Fate
	queue bool
}

var failures = []failure{
	{name: "dies at launch", fate: ks.DiesAtLaunch, queue: true},
	{name: "never registers", fate: ks.NeverRegisters},
	{name: "is never Ready", fate: ks.NeverReady},
	{name: "is denied by a policy", fate: ks.Denied},
}

func (f failure) story(ending string) Story {
	return Story{Name: "a release that " + f.name + " " + ending, Fates: map[string]ks.Fate{newer: f.fate}, InterruptionQueue: f.queue}
}

func (f failure) caughtByCanary() Story {
	s := f.story("reaches no class")
	s.Tell = func(w *World) {
		w.AWS.Release(newer, kubernetes)
		w.untilTold(finding.ImageFailed)
		w.sweep()
	}
	s.Want = Ending{
		Pins: []string{older}, InPools: []string{older}, Ready: map[string]int{older: 2},
		Told: []string{"attention ImageFailed"}, Says: []string{"attention ImageFailed", "ok NodeJoined"},
	}
	if f.fate != ks.Denied {
		s.Want.Canaries = []string{canaryOf("x86_64-standard")}
	}
	return s
}

func (f failure) undone() Story {
	s := f.story("is undone, and a pending pod gets its node")
	s.Settings = "canary: false"
	// After the undo, Karpenter may act on a node's mark of drift before it removes it. The budget allows one.
	s.MayReplace = 1
	s.Tell = func(w *World) {
		w.AWS.Release(newer, kubernetes)
		w.onMove = func() { w.Scale(pool, 3) } // an undo can come within the sweep
		w.until("the undo", func() bool {
			if w.pin() == newer {
				rigtest.Equal(w.T, "the pods that wait for the undo", w.Pending(pool), 1)
			}
			return len(w.pins) > 2
		})
		w.sweeps(2)
	}
	s.Want = Ending{
		Pins: []string{older, newer, older}, InPools: []string{older, newer}, Ready: map[string]int{older: 3},
		Told: []string{"changed NewRelease", "changed RolledBack", "warning ImageFailed"}, Says: []string{"ok NodeJoined", "warning ImageFailed"},
	}
	switch f.fate {
	case ks.Denied:
		// The move is undone before the sweep ends, and so is never told.
		s.Want.InPools, s.Want.Told = []string{older}, s.Want.Told[1:]
	case ks.DiesAtLaunch:
		s.ByChance = finding.FailedClaimDeleted // each claim lasts for seconds
	default:
		s.Want.Told = append([]string{"changed FailedClaimDeleted"}, s.Want.Told...)
	}
	return s
}

func abandonedCanary() Story {
	return Story{
		Name: "a canary ends by itself if amiferry stops", Fates: map[string]ks.Fate{newer: ks.NeverReady},
		Tell: func(w *World) {
			w.AWS.Release(newer, kubernetes)
			w.until("a canary", func() bool { return len(w.claims()) > len(w.firstClaims) })
			w.Clock.Advance(24 * time.Hour)
			w.Rest()
		},
		Want: Ending{
			Pins: []string{older}, InPools: []string{older}, Ready: map[string]int{older: 2},
			Canaries: []string{canaryOf("x86_64-standard")}, Litter: []string{"a class"},
			Says: []string{"ok NodeJoined", "waiting CanaryStarting"},
		},
	}
}

func lostNode() Story {
	return Story{
		Name: "a lost node blocks the way back, and is left to a person", Settings: "canary: false", Pools: []ks.Pool{{Name: pool, Nodes: 1}},
		Tell: func(w *World) {
			w.AWS.Release(newer, kubernetes)
			w.untilPinned(newer)
			w.sweep()
			w.Lose(w.claims()[0].Name)
			w.Scale(pool, 0)
			w.sweeps(3)
			w.command(rollout.Rollback)
			w.Scale(pool, 1)
			w.sweeps(2)
		},
		Want: Ending{
			Pins: []string{older, newer, older}, InPools: []string{older, newer}, Replaced: 1,
			Ready: map[string]int{older: 1}, NotReady: map[string]int{newer: 1},
			Told: []string{"attention NodesNotJoining", "changed NewRelease", "changed NodeJoined", "changed RolledBack", "waiting NodesNotJoining"},
			Says: []string{"attention NodesNotJoining", "ok NodesDrifting"},
		},
	}
}

func unreadyClass() Story {
	return Story{
		Name: "a class that is not Ready is not ok, and keeps its pin", Fates: map[string]ks.Fate{older: ks.Denied},
		Tell: func(w *World) {
			w.AWS.Release(newer, kubernetes)
			w.sweeps(2)
		},
		Want: Ending{
			Pins: []string{older}, Pending: 2,
			Told: []string{"attention ClassNotReady", "waiting AwaitingKarpenter"}, Says: []string{"attention ClassNotReady", "waiting AwaitingKarpenter"},
		},
	}
}

func earlierTimeOuts() Story {
	return Story{
		Name: "time-outs of the last pin do not count against the next", Settings: "canary: false", Fates: map[string]ks.Fate{newer: ks.NeverRegisters},
		Tell: func(w *World) {
			w.AWS.Release(newer, kubernetes)
			w.untilPinned(newer)
			w.Scale(pool, 4)
			w.Rest()
			w.sweep()
			w.AWS.Release(newest, kubernetes)
			w.must(w.Objects().SetAlias(w.T.Context(), class, newest))
			w.sweeps(4)
		},
		Want: Ending{
			Pins: []string{older, newer, newest}, InPools: []string{older, newer, newest}, Ready: map[string]int{newest: 4}, Replaced: 2,
			Told: []string{"changed NewRelease"}, Says: []string{"ok NodeJoined"},
		},
	}
}
