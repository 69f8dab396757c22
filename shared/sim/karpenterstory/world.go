// Package karpenterstory tells what amiferry must do when a release is good, and in
// each way that one is bad. A story is written once. make test plays it on
// karpentersim, and make e2e on Karpenter's own controllers too.
package karpenterstory

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// Name is the cluster's, in the config and in EKS.
const Name = "shop"

const (
	kubernetes  = "1.34"
	class, pool = "default", "general"

	older, newer, newest = "al2023@v20260818", "al2023@v20260828", "al2023@v20260831"
)

// Story is a run of events, and how it must end.
type Story struct {
	Name string
	// Settings are added to the cluster's entry in the config.
	Settings string
	// Fates says what becomes of launches, by release. Those of any other join.
	Fates map[string]karpentersim.Fate
	// InterruptionQueue has Karpenter hear of each instance's end.
	InterruptionQueue bool
	// Pools are the class's. The default is general, with two nodes.
	Pools []karpentersim.Pool
	Tell  func(*World)
	Want  Ending
	// ByChance is a reason that may be told or not, and so is no part of the ending.
	ByChance finding.Reason
	// MayReplace is how many of the first nodes Karpenter may replace or not, by a race of its own.
	MayReplace int
}

// Karpenter is a cluster's controllers and kubelets, and the workload of its pools.
type Karpenter interface {
	// Objects makes the classes and pools.
	Objects() *karpentersim.Cluster
	// Scale sets how many pods a pool has. Each needs a node of its own.
	Scale(pool string, pods int)
	// Pending counts a pool's pods that have no node.
	Pending(pool string) int
	// Lose has a claim's node stop answering, while its instance runs.
	Lose(claim string)
	// Rest returns once nothing more happens without time passing.
	Rest()
}

// Start makes an empty cluster that the world's amiferry reaches by Name.
type Start func(*World) Karpenter

// World is an account with the stack deployed, and the cluster.
type World struct {
	rigtest.World
	Karpenter
	Story Story
	AWS   *karpentersim.AWS

	// firstClaims are those that the pools had when the story began.
	firstClaims []string
	pins        []string
	onMove      func()
	told        []finding.Finding
	lastSweep   []finding.Finding
}

// Play tells the story to a cluster whose class is adopted, on the older release.
func (s Story) Play(t *testing.T, start Start) Ending {
	if s.Pools == nil {
		s.Pools = []karpentersim.Pool{{Name: pool, Nodes: 2}}
	}
	w := &World{Story: s, World: rigtest.New(t,
		"clusters: [{name: %[1]s, kind: karpenter, region: %[2]s, eksCluster: %[1]s, mode: follow, %[3]s}]", Name, rig.Region, s.Settings)}
	w.AWS = &karpentersim.AWS{EC2: w.EC2, Region: rig.Region}
	w.AWS.Release(older, kubernetes)
	gpu := compat.Index(w.EC2.Types)["m5.xlarge"]
	gpu.Name, gpu.Accelerated = "g4dn.xlarge", true
	w.EC2.Types = append(w.EC2.Types, gpu)

	w.Karpenter = start(w)
	w.must(w.Objects().AddClass(t.Context(), karpentersim.Class{Name: class, Alias: older}))
	for _, p := range s.Pools {
		p.Class = class
		w.must(w.Objects().AddPool(t.Context(), p))
		// Consolidation would replace nodes for their price, which a story could not tell from drift.
		w.must(w.Objects().Client.Patch(t.Context(), karpentersim.Pools, p.Name, json.RawMessage(`{"spec": {"disruption": {"consolidationPolicy": "WhenEmpty"}}}`)))
		w.Scale(p.Name, p.Nodes)
	}
	w.Rest()
	for _, claim := range w.claims() {
		w.firstClaims = append(w.firstClaims, claim.Name)
	}
	w.pins = []string{older}
	w.Clock.OnAdvance(w.notePin)
	w.command(rollout.Adopt)
	s.Tell(w)
	return w.ending()
}

// Fate says what becomes of a launch from an image.
func (w *World) Fate(img image.Image) karpentersim.Fate { return w.Story.Fates[w.AWS.AliasOf(img.ID)] }

func (w *World) must(err error) {
	w.T.Helper()
	rigtest.Must(w.T, err)
}

// command is a person's, on the class.
func (w *World) command(verb rollout.Verb) {
	visit := fleet.Visit{Cluster: w.Config.Clusters[0], Command: rollout.Command{Verb: verb, Names: []string{class}, At: w.Clock.Now()}}
	w.log(w.Fleet().Run(w.T.Context(), visit).Findings)
	w.Rest()
}

// sweep lets the time between two sweeps pass, and runs the second.
func (w *World) sweep() {
	w.Clock.Advance(rigtest.Interval)
	w.Rest()
	w.lastSweep = w.Tick()
	w.log(w.lastSweep)
	for _, m := range w.TakeMessages() {
		w.told = append(w.told, slices.DeleteFunc(m.Findings, func(f finding.Finding) bool { return f.Reason == w.Story.ByChance })...)
	}
	w.notePin()
	w.Rest()
}

func (w *World) log(findings []finding.Finding) {
	for _, f := range findings {
		w.T.Logf("%s %s %s %s: %s", w.Clock.Now().Format("15:04:05"), f.State, f.Reason, f.Object, f.Message)
	}
}

func (w *World) sweeps(n int) {
	for range n {
		w.sweep()
	}
}

// until sweeps until something holds, for two hours at most.
func (w *World) until(what string, holds func() bool) {
	w.T.Helper()
	for range 24 {
		if w.sweep(); holds() {
			return
		}
	}
	w.T.Fatalf("waited in vain for %s: %+v", what, w.ending())
}

func (w *World) untilTold(reason finding.Reason) {
	w.T.Helper()
	w.until(string(reason), func() bool {
		return slices.ContainsFunc(w.told, func(f finding.Finding) bool { return f.Reason == reason })
	})
}

func (w *World) untilPinned(alias string) {
	w.T.Helper()
	w.until("the pin "+alias, func() bool { return w.pin() == alias })
}

// notePin runs whenever time passes, as it does when amiferry waits for Karpenter after a patch.
func (w *World) notePin() {
	if pin := w.pin(); pin != w.pins[len(w.pins)-1] {
		if w.pins = append(w.pins, pin); w.onMove != nil {
			w.onMove()
		}
	}
}

func (w *World) pin() string {
	found, err := w.Objects().Class(w.T.Context(), class)
	w.must(err)
	return found.Alias()
}

func (w *World) claims() []karpentersim.NodeClaim {
	claims, err := w.Objects().Claims(w.T.Context())
	w.must(err)
	return claims
}
