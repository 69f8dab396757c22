//go:build e2e

package clusterapi

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// TestKilledAfterEachWrite lets each run make one write, so the next starts from every state that a repair goes through.
func TestKilledAfterEachWrite(t *testing.T) {
	t.Parallel()
	a := startBroken(t)
	a.killAfter = func(w write) bool { return w.Accepted }
	kills := map[string]int{}
	for run := a.apply(); run.killed; run = a.apply() {
		w := run.writes[len(run.writes)-1]
		if kills[w.Kind]++; kills[w.Kind] > 10 {
			t.Fatalf("the runs get no further than %+v", w)
		}
		a.play()
	}
	for _, kind := range []string{"CopyImage", copyTemplate, patchSet, deleteMachine, patchTwin, deleteTwin} {
		if kills[kind] == 0 {
			t.Errorf("no run was killed after %s: %v", kind, kills)
		}
	}
	a.wantRepaired(brokenSets...)
	rigtest.Equal(t, "the copies", a.copies(), []string{a.templateOf(ofClusterAPI), a.templateOf(twinless)})
}

// TestAuthorityChangesInMidRun migrates each set after amiferry has read it, just before one kind of write.
func TestAuthorityChangesInMidRun(t *testing.T) {
	t.Parallel()
	type migration struct {
		from, to okdsim.Authority
		before   string
		// reaches is the authority when the write arrives. While a set is Migrating no policy refuses one, and the operator then discards it.
		reaches okdsim.Authority
	}
	const machineAPI, clusterAPI, migrating = okdsim.MachineAPI, okdsim.ClusterAPI, okdsim.Migrating
	pending := map[string]migration{
		"at-copy":           {clusterAPI, machineAPI, copyTemplate, machineAPI},
		"at-repoint":        {clusterAPI, machineAPI, patchSet, machineAPI},
		"midway-repoint":    {clusterAPI, machineAPI, patchSet, migrating},
		"at-delete":         {clusterAPI, machineAPI, deleteMachine, machineAPI},
		"at-twin-patch":     {machineAPI, clusterAPI, patchTwin, clusterAPI},
		"midway-twin-patch": {machineAPI, clusterAPI, patchTwin, migrating},
		"at-twin-delete":    {machineAPI, clusterAPI, deleteTwin, clusterAPI},
	}
	c, sets := start(t), slices.Sorted(maps.Keys(pending))
	for _, set := range sets {
		// A Machine API set with no id has no twin to migrate to, so these have another region's.
		c.addTwins(set, pending[set].from, map[okdsim.Authority]string{okdsim.MachineAPI: c.source.ID}[pending[set].from])
	}
	a := c.connect()
	c.awaitStuck("at-copy", "at-repoint", "midway-repoint", "at-delete")
	c.awaitPolicies("at-copy", okdsim.ClusterAPI)
	c.awaitPolicies("at-twin-patch", okdsim.MachineAPI)

	a.before = func(w write) {
		for set, m := range pending {
			if w.Kind == m.before && strings.Contains(w.Name, set) {
				c.must(c.SetAuthority(t.Context(), set, m.to))
				c.await(set+" to migrate", func(capisim.Objects) error { return is("its authority", c.twin(set).Status.Authority, m.reaches) })
				delete(pending, set)
			}
		}
	}
	a.apply("--wait-for-nodes")
	if len(pending) > 0 {
		t.Errorf("these did not migrate: %v", pending)
	}
	a.wantRepaired(sets...)

	// The sets that left Cluster API have no more use for their copies.
	a.gateway.hourLater.Store(true)
	a.apply()
	rigtest.Equal(t, "the copies that stay", a.copies(), []string{a.templateOf("at-twin-patch"), a.templateOf("midway-twin-patch")})
}
