package karpenter

import (
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/image"
)

// workers counts the nodes by the image in their NodeClaim. A NodeClaim of no pool is a canary, or somebody's experiment.
func (s Snapshot) workers() []cluster.Workers {
	counts := map[cluster.Workers]int{}
	for _, c := range s.Classes {
		releases := map[string]eksami.Alias{}
		for _, nodeClaim := range c.NodeClaims {
			if _, known := releases[nodeClaim.Status.ImageID]; !known {
				releases[nodeClaim.Status.ImageID] = c.releaseOf(nodeClaim.Status.ImageID)
			}
			if id := nodeClaim.Status.ImageID; nodeClaim.Status.NodeName != "" && nodeClaim.pool() != "" && nodeClaim.Meta.Deleted.IsZero() {
				counts[cluster.Workers{Image: image.Ref{Region: s.Region, ID: id}, Release: releases[id].On(c.variantOf(nodeClaim)), Ready: nodeClaim.initialized() && nodeClaim.Node.ready}]++
			}
		}
	}
	return cluster.Tally(counts)
}
