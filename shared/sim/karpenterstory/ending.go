package karpenterstory

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// Ending is what a story leaves behind. It has no names or times, which differ from run to run.
type Ending struct {
	// Pins lists what the class has named, in turn.
	Pins []string
	// Ready counts the pools' Ready nodes by release, and NotReady their other claims.
	Ready, NotReady map[string]int
	// Replaced counts the nodes that were there at the start, and have gone.
	Replaced int
	// Pending counts the pods that have no node.
	Pending int
	// InPools lists the releases that a pool has ever launched.
	InPools []string
	// Canaries lists the names of the images that were ever launched outside a pool.
	Canaries []string
	// Litter lists classes, claims, instances and instance profiles that serve no pool.
	Litter []string
	// Told is "state Reason" for all that was notified, and Says for the last sweep. Both are sorted sets.
	Told, Says []string
}

type node struct {
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (w *World) ending() Ending {
	e := Ending{
		Pins: w.pins, Ready: map[string]int{}, NotReady: map[string]int{}, Replaced: len(w.firstClaims),
		Told: set(rigtest.Gist(w.told)), Says: set(rigtest.Gist(w.lastSweep)),
	}
	for _, p := range w.Story.Pools {
		e.Pending += w.Pending(p.Name)
	}
	w.readInstances(&e, w.readClaims(&e))
	w.must(kube.Each(w.T.Context(), w.Objects().Client, karpentersim.Classes, func(c karpentersim.NodeClass) {
		if c.Name != class {
			e.Litter = append(e.Litter, "a class")
		}
	}))
	if len(w.EC2.Profiles()) > 1 {
		e.Litter = append(e.Litter, "an instance profile")
	}
	return e
}

// readClaims returns the ids of the instances that the pools' claims have.
func (w *World) readClaims(e *Ending) (serving []string) {
	ready := map[string]bool{}
	w.must(kube.Each(w.T.Context(), w.Objects().Client, karpentersim.NodeObjects, func(n node) {
		ready[n.Spec.ProviderID] = meta.IsStatusConditionTrue(n.Status.Conditions, "Ready")
	}))
	for _, claim := range w.claims() {
		if claim.Labels[karpentersim.LabelPool] == "" {
			e.Litter = append(e.Litter, "a claim")
			continue
		}
		serving = append(serving, path.Base(claim.Status.ProviderID))
		if release := w.AWS.AliasOf(claim.Status.ImageID); ready[claim.Status.ProviderID] {
			e.Ready[release]++
		} else {
			e.NotReady[release]++
		}
		if slices.Contains(w.firstClaims, claim.Name) {
			e.Replaced--
		}
	}
	e.Replaced = max(0, e.Replaced-w.Story.MayReplace)
	return serving
}

func (w *World) readInstances(e *Ending, serving []string) {
	for _, i := range w.EC2.Instances() {
		if i.Tags[karpentersim.LabelPool] != "" {
			e.InPools = append(e.InPools, w.AWS.AliasOf(i.ImageID))
		} else {
			img, _ := w.EC2.Lookup(i.Account, image.Ref{Region: i.Region, ID: i.ImageID})
			e.Canaries = append(e.Canaries, img.Name)
		}
		if w.EC2.Lives(i.ID) && !slices.Contains(serving, i.ID) {
			e.Litter = append(e.Litter, "an instance")
		}
	}
	e.InPools, e.Canaries = set(e.InPools), set(e.Canaries)
}

func set(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
