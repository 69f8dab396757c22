package cluster

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

// Named gives what each object names, by object. It is nil if the run found none.
func (o Outcome) Named() map[string]string {
	if len(o.Images) == 0 {
		return nil
	}
	named := make(map[string]string, len(o.Images))
	for _, img := range o.Images {
		named[img.Object] = img.Image
	}
	return named
}

// Workers is the worker nodes of a cluster that booted one image. Canaries are none.
type Workers struct {
	Image image.Ref
	// Release has no Version if the run did not have to look the image up.
	Release rollout.Release
	// Ready is set for those whose Node is known to be Ready, so one image may have two entries.
	Ready bool
	Count int
}

// Tally turns counts into a list, in a fixed order. It is never nil, which would mean that the nodes were not read.
func Tally(counts map[Workers]int) []Workers {
	list := make([]Workers, 0, len(counts))
	for w, n := range counts {
		w.Count = n
		list = append(list, w)
	}
	unready := map[bool]int{false: 1}
	slices.SortFunc(list, func(a, b Workers) int {
		return cmp.Or(cmp.Compare(a.Image.ID, b.Image.ID), cmp.Compare(a.Release.Version, b.Release.Version), cmp.Compare(a.Release.Machine(), b.Release.Machine()), cmp.Compare(unready[a.Ready], unready[b.Ready]))
	})
	return list
}
