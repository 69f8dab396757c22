package fleet

import (
	"context"
	"path"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/karpenter"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

// Nodes lists the nodes in the clusters' regions, those of other clusters too, under the names of their entries.
func (f Fleet) Nodes(ctx context.Context, clusters []config.Cluster) inventory.Inventory {
	var places []inventory.Place
	listed := map[[2]string]bool{}
	for _, c := range clusters {
		if at := [2]string{c.Account, c.Region}; kind.Of(c.Kind).OnAWS() && c.Region != "" && !listed[at] {
			places, listed[at] = append(places, inventory.Place{Account: f.Jobs(c).Account, Region: c.Region}), true
		}
	}
	found := inventory.Reader{}.Read(ctx, places...)
	f.NameNodes(ctx, found, clusters)
	return found
}

// NameNodes gives nodes the names of their entries. It signs in to a cluster only if the names do not show which is its own.
func (f Fleet) NameNodes(ctx context.Context, found inventory.Inventory, clusters []config.Cluster) {
	found.Name(clusters, func(c config.Cluster) string {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		client, _, err := f.connect(ctx, c)
		if err != nil {
			return ""
		}
		defer client.Close()
		tag, _ := f.tagOf(ctx, c, client) // its nodes then keep the name in their tags
		return tag
	})
}

// tagOf is the name that a cluster has in its instances' tags. It is "" if no instance shows it.
func (f Fleet) tagOf(ctx context.Context, c config.Cluster, client *kube.Client) (string, error) {
	switch traits := kind.Of(c.Kind); {
	case c.EKSCluster != "":
		return c.EKSCluster, nil
	case !traits.Kubeconfig:
		return c.Name, nil
	case !traits.EKS:
		who := Identify(ctx, c, client)
		return who.ID, who.Err
	}
	// No object of an EKS cluster holds its name, so a few of its instances are asked.
	const enough = 20
	var ids []string
	type claim struct {
		Status struct {
			ProviderID string `json:"providerID"`
		} `json:"status"`
	}
	err := kube.Each(ctx, client, karpenter.NodeClaims, func(c claim) {
		if c.Status.ProviderID != "" && len(ids) < enough {
			ids = append(ids, path.Base(c.Status.ProviderID))
		}
	})
	if err != nil || len(ids) == 0 {
		return "", err
	}
	var tag string
	err = f.Jobs(c).Account.EachRunning(ctx, c.Region, cloud.Filter{Name: "instance-id", Values: ids}, func(i cloud.Running) { tag = inventory.ClusterOf(i.Tags) })
	return tag, err
}
