package kube

import (
	"context"
	"time"
)

// Nodes is the resource of that name.
var Nodes = Resource{Version: "v1", Plural: "nodes"}

// Node is what a Node says of itself.
type Node struct {
	Name, ProviderID string
	// Region is its label, and Kubelet a version.
	Region, Kubelet string
	Ready           bool
	// Since is when it last became Ready, or ceased to be.
	Created, Since time.Time
}

type nodeObject struct {
	Metadata struct {
		Name    string    `json:"name"`
		Created time.Time `json:"creationTimestamp"`
		Labels  struct {
			Region string `json:"topology.kubernetes.io/region"`
		} `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		Conditions []struct {
			Type, Status       string
			LastTransitionTime time.Time
		} `json:"conditions"`
		Info struct {
			Kubelet string `json:"kubeletVersion"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

// EachNode visits every Node of the cluster.
func (c *Client) EachNode(ctx context.Context, visit func(Node)) error {
	return Each(ctx, c, Nodes, func(o nodeObject) {
		meta := o.Metadata
		n := Node{Name: meta.Name, ProviderID: o.Spec.ProviderID, Region: meta.Labels.Region, Kubelet: o.Status.Info.Kubelet, Created: meta.Created}
		for _, condition := range o.Status.Conditions {
			if condition.Type == "Ready" {
				n.Ready, n.Since = condition.Status == "True", condition.LastTransitionTime
			}
		}
		visit(n)
	})
}
