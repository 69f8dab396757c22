package eksa

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	pausedAnnotation = apiGroup + "/paused"
	cliAnnotation    = apiGroup + "/managed-by-cli"
	scalingUp        = "ScalingUp"
)

// machines is a KubeadmControlPlane or a MachineDeployment. A count that the
// status leaves out is taken to be as wanted.
type machines struct {
	Meta meta `json:"metadata"`
	Spec struct {
		Replicas int `json:"replicas"`
	} `json:"spec"`
	Status struct {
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
		why = append(why, fmt.Sprintf("it is not Ready (%s)", cmp.Or(scrub(ready.Message), "no cause given")))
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
		case m.rolling():
			why = append(why, fmt.Sprintf("%s is rolling, with %d of %d machines replaced", g, m.updated(), want))
		case m.Spec.Replicas != want || m.existing() != want || m.ready() != want:
			why = append(why, fmt.Sprintf("%s has %s ready and should have %d", g, counted(m.ready(), "machine"), want))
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
		child, ok := find(s.otherChildren, want)
		sum, exact = sum+max(child.Meta.Generation, 1), exact && ok
	}
	done := l.Status.ChildrenReconciled
	return done != 0 && (sum > done || exact && sum != done)
}

// holds reports what blocks any edit: a deletion, a pause, or a run of eksctl anywhere.
func (s State) holds(l layout) []finding.Finding {
	var found []finding.Finding
	for _, o := range l.objects() {
		remove := func(annotation string) string { return s.Kubectl.on("annotate", o.id(), annotation+"-") }
		if o.Meta.DeletionTimestamp != "" {
			found = append(found, attention(finding.BareMetalDeleting, o.id(), "Make no change to this cluster.",
				"it has been marked for deletion since %s", o.Meta.DeletionTimestamp))
		}
		if o.Meta.Annotations[pausedAnnotation] == "true" {
			found = append(found, attention(finding.ReconcilePaused, o.id(),
				lines("If nobody is at work on the cluster, resume it. Edits made meanwhile then take effect"+untried+":", remove(pausedAnnotation)),
				"it is paused, by a person or by an interrupted eksctl anywhere, and a paused cluster takes no edit"))
		}
		if _, held := o.Meta.Annotations[cliAnnotation]; held {
			found = append(found, attention(finding.HeldByCLI, o.id(),
				lines("If no eksctl anywhere command is running, remove the mark"+untried+":", remove(cliAnnotation)),
				"it is marked managed-by-cli: eksctl anywhere is running, or was interrupted and left the mark behind"))
		}
	}
	return found
}

// inGit reports a GitOps tool that would undo a direct edit.
func inGit(l layout, state finding.State) []finding.Finding {
	tracked := func(o object) bool { return kube.Tracker(o.Meta.Labels, o.Meta.Annotations) != "" }
	if l.Spec.GitOps.Name == "" && !slices.ContainsFunc(l.objects(), tracked) {
		return nil
	}
	return []finding.Finding{note(state, finding.ConfigInGit, l.id(), "Check the edited file with amiferry check -f, then commit it to the repository.",
		"Flux or Argo CD manages this cluster, and would undo a direct edit")}
}

func (s State) bmcFindings(state finding.State) []finding.Finding {
	return collect(s.silentBMCs, func(name string) finding.Finding {
		return note(state, finding.BMCUnreachable, hardwareName(name),
			lines("Repair the BMC or its credentials, or have the controller pass over it:",
				s.Kubectl.command("label", bmcResource.Plural+"."+bmcResource.Group, name, "-n", systemNamespace, skipBMCLabel+"=true")),
			"Tinkerbell cannot contact this BMC, and the controller applies no change until it can")
	})
}
