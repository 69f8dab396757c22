package okd_test

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// wantSweeps wants the same findings of each sweep for some time.
func (w *world) wantSweeps(d time.Duration, want ...string) {
	w.t.Helper()
	for ; d > 0; d -= sweep {
		w.pass(sweep)
		w.wantRun(want...)
	}
}

func TestScalingDownAndUpIsNoReplacement(t *testing.T) {
	w := advancedWorld(t, okdsim.Joins)
	w.cluster.JoinTime = 4 * time.Minute
	w.scale(3)
	w.pass(time.Minute)
	w.wantRun(inOrder...)
	w.scale(0)
	w.pass(3 * time.Minute)
	w.scale(4)
	w.pass(2 * time.Minute)
	w.wantRun(inOrder...)
	w.wantSweeps(sweep, joined...)
}

func TestNodesThatCameAndWentBetweenSweepsFailNoImage(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas), func(t *testing.T) {
			w := advancedWorld(t, okdsim.Joins)
			w.cluster.JoinTime = 11 * time.Minute
			w.scale(replicas)
			w.wantSweeps(10*time.Minute, inOrder...)
			w.pass(2 * time.Minute)
			w.scale(0)
			w.wantSweeps(sweep, inOrder...)
			w.wantSweeps(time.Hour, launchBlocked)
			w.cluster.JoinTime = 7 * time.Minute
			w.scale(1)
			w.wantSweeps(sweep, launchBlocked)
			w.wantSweeps(sweep, joined...)
		})
	}
}

func TestAMachineThatNothingRemovesIsNotFollowedForEver(t *testing.T) {
	w := advancedWorld(t, okdsim.Joins)
	w.scale(1)
	w.wantSweeps(sweep, joined...)
	w.cluster.JoinTime = 24 * time.Hour
	w.scale(2)
	var versions []int64
	for range 14 {
		w.pass(sweep)
		w.visit(fleet.Visit{})
		item, err := w.Ledger.Get(t.Context(), "trials", w.cluster.InfraID)
		w.must(err)
		versions = append(versions, item.Version)
	}
	if versions[0] == versions[1] || versions[12] != versions[13] {
		t.Errorf("the record's versions: %v", versions)
	}
	w.wantRun(launchBlocked)
}

func TestTheAutoscalersSecondTryFailsAnImage(t *testing.T) {
	w := ownWorld(t, okdsim.NeverJoins)
	w.cluster.Autoscaler = true
	w.scale(1)
	w.wantSweeps(15*time.Minute, override...)
	w.wantSweeps(sweep, launchBlocked)
	w.scale(1)
	w.wantSweeps(sweep, launchBlocked)
	w.wantSweeps(sweep, "attention NodeNotJoined a")
}

// A health check removes each Machine between two sweeps, so only EC2 shows why it went.
func TestInstancesThatEC2EndedFailNoImage(t *testing.T) {
	for _, reason := range []string{"Server.SpotInstanceTermination: Spot instance termination", "Client.VolumeLimitExceeded: Volume limit exceeded"} {
		t.Run(reason, func(t *testing.T) {
			w := advancedWorld(t, okdsim.NeverJoins)
			w.scale(3)
			w.wantRun(inOrder...)
			machines, err := w.cluster.Machines(t.Context())
			w.must(err)
			for _, m := range machines {
				w.EC2.Terminate(path.Base(m.Spec.ProviderID), reason)
				w.must(w.cluster.Client.Delete(t.Context(), okd.Machines, m.Name, nil))
			}
			w.wantSweeps(sweep, inOrder...)
			w.wantImage("copy-now")
		})
	}
}

func TestRemovedMachinesAreToldAfterAnImageHasJoined(t *testing.T) {
	failing := func(t *testing.T, hide func(*okdsim.Cluster)) *world {
		w := advancedWorld(t, okdsim.Joins)
		w.wantVisit(w.adopt(), "changed Adopted a")
		w.scale(1)
		w.wantRun(joined...)
		w.fate(okdsim.NeverJoins, "copy-now")
		hide(w.cluster.Cluster)
		w.scale(2)
		w.wantSweeps(15*time.Minute, joined...)
		w.wantSweeps(time.Hour, launchBlocked)
		w.wantImage("copy-now")
		return w
	}
	t.Run("until a newer node", func(t *testing.T) {
		w := failing(t, func(c *okdsim.Cluster) { c.HealthCheck = true })
		w.cluster.Fate = nil
		w.wantSweeps(time.Hour, joined...)
	})
	t.Run("for a day, if nothing launches", func(t *testing.T) {
		w := failing(t, func(c *okdsim.Cluster) { c.Autoscaler = true })
		w.Clock.Advance(24 * time.Hour)
		w.wantRun(joined...)
	})
}

func TestAnIgnoredSetSpeaksOnlyForAnImage(t *testing.T) {
	for name, tc := range map[string]struct {
		fate        okdsim.Fate
		healthCheck bool
		want        string
	}{
		"dies":        {okdsim.KeyUnusable, false, inOrder[0]},
		"never joins": {okdsim.NeverJoins, false, inOrder[0]},
		"is replaced": {okdsim.NeverJoins, true, inOrder[0]},
		"joins":       {okdsim.Joins, false, joined[0]},
	} {
		t.Run(name, func(t *testing.T) {
			w := advancedWorld(t, tc.fate)
			w.cluster.HealthCheck = tc.healthCheck
			w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "lab", AMI: okd.AMI{ID: w.ids["copy-now"]}, Replicas: 3}))
			w.patch(okd.MachineSets, "lab", annotated(`amiferry/ignore: "true"`))
			w.wantSweeps(30*time.Minute, tc.want, "ok Ignored lab")
		})
	}
}
