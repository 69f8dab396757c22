package eksa

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
)

// machines is a KubeadmControlPlane or a MachineDeployment. A count that the
// status leaves out is taken to be as wanted.
type machines struct {
	Meta meta `json:"metadata"`
	Spec struct {
		Replicas int `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Observed int64  `json:"observedGeneration"`
		Phase    string `json:"phase"`
		Replicas *int   `json:"replicas"`
		Ready    *int   `json:"readyReplicas"`
		Updated  *int   `json:"updatedReplicas"`  // v1beta1
		UpToDate *int   `json:"upToDateReplicas"` // v1beta2
	} `json:"status"`
}

func (m machines) existing() int { return *cmp.Or(m.Status.Replicas, &m.Spec.Replicas) }

func (m machines) ready() int { return *cmp.Or(m.Status.Ready, new(m.existing())) }

func (m machines) updated() int {
	return *cmp.Or(m.Status.UpToDate, m.Status.Updated, new(m.existing()))
}

// rolling reports whether machines of an earlier template still exist.
func (m machines) rolling() bool { return m.updated() < m.existing() }

func (s State) machinesOf(g group) (machines, bool) {
	all := s.deployments
	if g.role == controlPlane {
		all = s.controlPlanes
	}
	return first(all, func(m machines) bool { return m.Meta.Name == g.machinesName() })
}

// size is the group's count, or what the autoscaler has made of it.
func (s State) size(g group) int {
	if m, ok := s.machinesOf(g); ok && g.Autoscaling != nil {
		return m.Spec.Replicas
	}
	return g.count
}

// unsettled lists what the cluster has yet to finish.
func (s State) unsettled(l layout) []string {
	if !s.live {
		return nil
	}
	var why []string
	if ready := l.Status.Conditions.get("Ready"); ready.Status != "True" {
		why = append(why, fmt.Sprintf("the Cluster is not Ready (%s)", cmp.Or(scrub(ready.Message), "no cause given")))
	}
	// observedGeneration is no use here: it keeps up while the controller refuses the spec.
	if done := l.Status.Reconciled; done != 0 && done != l.Meta.Generation {
		why = append(why, fmt.Sprintf("the controller has applied generation %d of the Cluster, not %d", done, l.Meta.Generation))
	}
	if s.childrenPending(l) {
		why = append(why, "the controller has not applied the last change to its configs")
	}
	for _, g := range l.groups {
		m, ok := s.machinesOf(g)
		switch want := s.size(g); {
		case !ok: // the Ready condition covers a group that has no machines yet
		case m.Status.Observed != 0 && m.Status.Observed < m.Meta.Generation:
			why = append(why, fmt.Sprintf("Cluster API has not yet acted on the last change to %s", g))
		case m.rolling():
			why = append(why, fmt.Sprintf("%s is rolling, with %d of %d machines replaced", g, m.updated(), want))
		case m.Spec.Replicas != want || m.existing() != want || m.ready() != want:
			why = append(why, fmt.Sprintf("%s has %s ready and should have %d", g, finding.Count(m.ready(), "machine"), want))
		case cmp.Or(m.Status.Phase, "Running") != "Running":
			why = append(why, fmt.Sprintf("%s is in phase %s", g, m.Status.Phase))
		}
	}
	return why
}

// childrenPending repeats the controller's own test: it sums the generations of a
// cluster's configs. One that could not be read counts as 1, the least it can be.
func (s State) childrenPending(l layout) bool {
	var sum int64
	for _, child := range l.children {
		sum += child.Meta.Generation
	}
	exact := true
	for _, want := range l.otherChildren() {
		child, ok := find(s.others, want)
		sum, exact = sum+max(child.Meta.Generation, 1), exact && ok
	}
	done := l.Status.ChildrenReconciled
	return done != 0 && (sum > done || exact && sum != done)
}

// unreadChildren fails a preflight for each config that may hide a pending edit from childrenPending.
func (s State) unreadChildren(l layout) (found []finding.Finding) {
	for _, child := range l.otherChildren() {
		if slices.Contains(s.forbidden, child) {
			found = append(found, attention(finding.ClusterForbidden, child, "Give --kubeconfig one that may get it.",
				"%s may not be read, and an edit of it that is not yet applied could roll the control plane", child))
		}
	}
	return found
}
