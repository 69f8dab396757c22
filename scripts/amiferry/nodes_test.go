package main

import (
	"errors"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func TestWaitForNodes(t *testing.T) {
	for name, tc := range map[string]struct {
		fate   okdsim.Fate
		status int
		says   string
	}{
		"a node joins":       {okdsim.Joins, 0, "FailedMachineDeleted"},
		"the image is bad":   {okdsim.KeyUnusable, 2, "Client.InvalidKMSKey.InvalidState"},
		"a quota is reached": {okdsim.OverQuota, 2, "it lacks nodes"},
		"time runs out":      {okdsim.NoCapacity, 2, "Stopped waiting"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLaptop(t)
			l.cluster.JoinTime, l.cluster.Fate = 4*time.Minute, func(image.Image) okdsim.Fate { return tc.fate }
			l.runMachineAPI(l.cluster)
			l.run(tc.status, "apply --wait-for-nodes --timeout 10m", "ImageMissing", tc.says)
			if got := len(l.cluster.Nodes) > 0; got != (tc.status == 0) {
				t.Errorf("status %d with the nodes %v", tc.status, l.cluster.Nodes)
			}
		})
	}
}

// advancedToABadImage has moved its set to a release whose Machines die.
func advancedToABadImage(t *testing.T) *laptop {
	e := newEstate(t, "")
	e.write("amiferry.yaml", "{region: eu-west-1, clusters: [{name: prod, kubeconfigSecret: prod, canary: false}]}")
	l := e.laptop
	l.cluster = e.prod
	l.run(0, "apply")
	next, err := okdsim.Publish(l.EC2, okdsim.Stream("9.0.20250910-0"))
	programs.Must(t, errors.Join(err, l.cluster.SetStream(t.Context(), next.JSON)))
	l.cluster.Fate = func(img image.Image) okdsim.Fate {
		return map[bool]okdsim.Fate{true: okdsim.KeyUnusable}[img.CopiedFrom == next.Source(image.X86).ID]
	}
	l.run(0, "apply", "NewRelease")
	return l
}

func TestWaitForNodesFailsIfTheAdvanceIsUndone(t *testing.T) {
	l := advancedToABadImage(t)
	l.run(0, "plan", "No node has booted it yet")
	programs.Must(t, l.Launch(t.Context(), l.cluster))
	l.run(2, "plan", "RolledBack")
	l.run(2, "apply --wait-for-nodes", "was rolled back", "amiferry adopt worker")

	// A job that is run again must not pass on the nodes of the earlier image.
	programs.Must(t, l.Launch(t.Context(), l.cluster))
	l.run(2, "apply --wait-for-nodes", "was rolled back", "amiferry adopt worker")

	l.cluster.Fate = nil
	l.run(0, "adopt worker")
	l.run(0, "apply --wait-for-nodes")
}

func TestWaitForNodesFailsIfAnotherRunUndoesTheAdvance(t *testing.T) {
	l, undone := advancedToABadImage(t), false
	l.Clock.OnAdvance(func() {
		programs.Must(t, l.Launch(t.Context(), l.cluster))
		if !undone {
			undone = true
			l.run(0, "apply", "RolledBack")
		}
	})
	l.run(2, "apply --wait-for-nodes", "was rolled back")
}

// A deletion leaves no mark on the set, so the second run cannot tell that the first changed anything.
func TestWaitForNodesCarriesOnAfterDeletions(t *testing.T) {
	for fate, status := range map[okdsim.Fate]int{okdsim.Joins: 0, okdsim.NeverJoins: 2, okdsim.OverQuota: 2} {
		l := newLaptop(t)
		c, good := l.cluster, okd.AMI{ID: l.cluster.AddInstallerCopy(l.release.Source(image.X86)).ID}
		programs.Must(t, errors.Join(l.Launch(t.Context(), c), c.SetAMI(t.Context(), "worker", good)))
		c.JoinTime, c.Fate = 4*time.Minute, func(image.Image) okdsim.Fate { return fate }
		l.run(2, "apply --mode repair --wait-for-nodes --timeout 10s", "FailedMachineDeleted", "Run the same command again")
		l.runMachineAPI(c)
		l.run(status, "apply --mode repair --wait-for-nodes --timeout 6m")
		if got := c.Nodes[good.ID] > 0; got != (status == 0) {
			t.Errorf("status %d with the nodes %v", status, c.Nodes)
		}
		l.run(0, "apply --mode propose --wait-for-nodes --timeout 10s")
	}
}

// The set goes back to an image that its older nodes run, and those prove nothing about the repair.
func TestWaitForNodesDoesNotCountOlderNodes(t *testing.T) {
	joins := func(int) okdsim.Fate { return okdsim.Joins }
	for name, tc := range map[string]struct {
		fate func(launch int) okdsim.Fate
		// mended says that a person has put the image right, which leaves only Machines to delete.
		mended        bool
		status, nodes int
		says          string
	}{
		"both join":          {joins, false, 0, 4, "ImageMissing"},
		"only deletions":     {joins, true, 0, 4, "FailedMachineDeleted"},
		"none joins":         {func(int) okdsim.Fate { return okdsim.NeverJoins }, false, 2, 2, "Stopped waiting"},
		"a quota is reached": {func(int) okdsim.Fate { return okdsim.OverQuota }, false, 2, 2, "launches of machineset/worker failed"},
		"one of two joins":   {func(n int) okdsim.Fate { return map[bool]okdsim.Fate{true: okdsim.NeverJoins}[n > 1] }, false, 2, 3, "Stopped waiting"},
	} {
		t.Run(name, func(t *testing.T) {
			l, ctx, launches := newLaptop(t), t.Context(), 0
			c, good := l.cluster, okd.AMI{ID: l.cluster.AddInstallerCopy(l.release.Source(image.X86)).ID}
			programs.Must(t, errors.Join(c.Scale(ctx, "worker", 0), l.Launch(ctx, c), c.SetAMI(ctx, "worker", good), c.Scale(ctx, "worker", 2), l.Launch(ctx, c)))
			l.Clock.Advance(time.Hour)
			programs.Must(t, errors.Join(c.SetAMI(ctx, "worker", okd.AMI{ID: l.source}), c.Scale(ctx, "worker", 4), l.Launch(ctx, c)))
			if tc.mended {
				programs.Must(t, c.SetAMI(ctx, "worker", good))
			}
			c.JoinTime, c.Fate = 4*time.Minute, func(image.Image) okdsim.Fate { launches++; return tc.fate(launches) }
			l.runMachineAPI(c)
			l.run(tc.status, "apply --mode repair --wait-for-nodes --timeout 6m", tc.says)
			if c.Nodes[good.ID] != tc.nodes {
				t.Errorf("want %d nodes, got %v", tc.nodes, c.Nodes)
			}
		})
	}
}
