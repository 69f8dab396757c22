package doctor

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
)

// access checks the ways in to a cluster. Node groups need no access to its API server, so that is checked only where Karpenter has nodes.
func (d Doctor) access(ctx context.Context, c config.Cluster, entries *fleet.Directory) (findings []finding.Finding) {
	if kind.Of(c.Kind).NodeGroups {
		const object = "nodegroups"
		client := cloud.New(d.Access.AWS(c.Account))
		names, err := client.NodeGroups(c.Region, c.EKSCluster).Names(ctx)
		if err != nil {
			return failed(object, err)
		}
		launched, err := karpenter.HasNodes(ctx, client, c.Region, c.EKSCluster)
		switch {
		case err != nil:
			return failed(object, err)
		case !launched:
			return passed(object, "Node groups in EKS: %d. No node is Karpenter's, so the cluster needs no amiferry connect.", len(names))
		}
		findings = passed(object, "Node groups in EKS: %d.", len(names))
	}
	return slices.Concat(findings, d.credential(ctx, c, entries), d.accessEntry(ctx, c))
}
