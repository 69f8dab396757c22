package karpenter

import (
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/image"
)

// workers counts the nodes by the image in their claim. A claim of no pool is a canary, or somebody's experiment.
func (s Snapshot) workers() []cluster.Workers {
	counts := map[cluster.Workers]int{}
	for _, c := range s.Classes {
		releases := map[string]eksami.Alias{}
		for _, claim := range c.Claims {
			if _, known := releases[claim.Status.ImageID]; !known {
				releases[claim.Status.ImageID] = c.releaseOf(claim.Status.ImageID)
			}
			if id := claim.Status.ImageID; claim.Status.NodeName != "" && claim.pool() != "" && claim.Meta.Deleted.IsZero() {
				counts[cluster.Workers{Image: image.Ref{Region: s.Region, ID: id}, Release: releases[id].On(c.variantOf(claim)), Ready: claim.initialized() && claim.Node.ready}]++
			}
		}
	}
	return cluster.Tally(counts)
}
