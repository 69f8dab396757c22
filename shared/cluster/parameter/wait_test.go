package parameter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/wait"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// karpenterActs is a display that gives Karpenter a turn before each look.
type karpenterActs struct{ classWorld }

func (w karpenterActs) Show(string, float64) { rigtest.Must(w.T, w.eks.Run(w.T.Context())) }

func (karpenterActs) End(bool) {}

// waitForNodes is apply --wait-for-nodes. It returns the findings that it adds for nodes which have not come.
func (w classWorld) waitForNodes(timeout time.Duration) []finding.Finding {
	waiter := wait.Waiter{Display: karpenterActs{w}, Clock: w.Clock, Timeout: timeout, ForNodes: true}
	found := wait.Findings(waiter.Outcomes(w.T.Context(), w.Fleet(), []fleet.Visit{{Cluster: *w.settings()}}))
	return slices.DeleteFunc(found, func(f finding.Finding) bool { return f.Reason != finding.NodeNotJoined })
}

// withBuildDue has an adopted class, and a copy of build 2 that the next visit gives its parameter.
func withBuildDue(t *testing.T) classWorld {
	w := newClassWorld(t, "mode: propose, canary: false")
	w.build("2")
	w.run(4)
	w.Configure("%s\nclusters: [{name: prod, kind: karpenter, region: eu-west-1, eksCluster: prod, publish: {cis: /prod}, mode: follow, canary: false}]", cis)
	w.adopt()
	w.holds(x86, "1")
	w.eks.JoinTime = 4 * time.Minute
	return w
}

func (w classWorld) hasReadyNodeOn(version string) bool {
	for _, workers := range w.visit(fleet.Visit{DryRun: true}).Workers {
		if workers.Ready && workers.Image.ID == w.id(version) {
			return true
		}
	}
	return false
}

func TestTheWaitForNodesCoversAClassWhoseParameterChanged(t *testing.T) {
	w := withBuildDue(t)
	w.finds(w.waitForNodes(time.Minute), "waiting NodeNotJoined")
	w.holds(x86, "2")
	w.finds(w.waitForNodes(time.Minute), "waiting NodeNotJoined") // this run changes nothing
	rigtest.Equal(t, "a node so far", w.hasReadyNodeOn("2"), false)
	w.finds(w.waitForNodes(time.Hour))
	rigtest.Equal(t, "a node in the end", w.hasReadyNodeOn("2"), true)
}

func TestTheWaitForNodesFailsOnceTheParameterIsTakenBack(t *testing.T) {
	w := withBuildDue(t)
	w.bad["2"] = true
	w.finds(w.waitForNodes(time.Minute), "waiting NodeNotJoined")
	w.run(12)
	w.holds(x86, "1")
	rigtest.Says(t, w.waitForNodes(time.Minute), "attention NodeNotJoined", "was rolled back")
	w.adopt()
	w.bad["2"] = false
	w.finds(w.waitForNodes(time.Hour))
	rigtest.Equal(t, "a node after the retry", w.hasReadyNodeOn("2"), true)
}
