package karpenter

import (
	"cmp"
	"path"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/image"
)

// NodeClaim is one node, or the launch of one.
type NodeClaim struct {
	Meta struct {
		Name            string    `json:"name"`
		UID             string    `json:"uid"`
		ResourceVersion string    `json:"resourceVersion"`
		Created         time.Time `json:"creationTimestamp"`
		Deleted         time.Time `json:"deletionTimestamp"`
		// A large cluster has thousands of NodeClaims, each with dozens of labels.
		Labels struct {
			Pool         string `json:"karpenter.sh/nodepool"`
			Arch         string `json:"kubernetes.io/arch"`
			GPUs         string `json:"karpenter.k8s.aws/instance-gpu-count"`
			Accelerators string `json:"karpenter.k8s.aws/instance-accelerator-count"`
			Canary       string `json:"amiferry/canary"`
		} `json:"labels"`
		Annotations struct {
			Ticket string `json:"amiferry/canary"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Class classRef `json:"nodeClassRef"`
	} `json:"spec"`
	Status struct {
		ImageID    string     `json:"imageID"`
		ProviderID string     `json:"providerID"`
		NodeName   string     `json:"nodeName"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`

	Node node `json:"-"`
}

// node is what a NodeClaim's Node says of itself. With neither ready nor down, Nodes could not be read.
type node struct {
	ready, down bool
	// since is when it last became Ready, or ceased to be.
	since   time.Time
	kubelet string
}

// The conditions of a NodeClaim that amiferry reads.
const (
	launched    = "Launched"
	registered  = "Registered"
	initialized = "Initialized"
	drifted     = "Drifted"
)

// trimmed keeps the conditions that are read, since they would be most of the memory. Of a working node that is two at most.
func (c *NodeClaim) trimmed() *NodeClaim {
	all, kept := c.Status.Conditions, make(conditions, 0, 2)
	for _, name := range []string{initialized, drifted, launched, registered} {
		if found := all.get(name); found.Type != "" && (name == initialized || name == drifted || !all.get(initialized).isTrue()) {
			kept = append(kept, found)
		}
	}
	c.Status.Conditions = kept
	return c
}

func (c *NodeClaim) object() string { return "nodeclaim/" + c.Meta.Name }

func (c *NodeClaim) pool() string { return c.Meta.Labels.Pool }

func (c *NodeClaim) arch() image.Arch { return archOf(c.Meta.Labels.Arch) }

func (c *NodeClaim) flavor() eksami.Flavor {
	switch {
	case c.Meta.Labels.GPUs != "":
		return eksami.Nvidia
	case c.Meta.Labels.Accelerators != "":
		return eksami.Neuron
	}
	return eksami.Standard
}

// instance is "" until it has launched.
func (c *NodeClaim) instance() string {
	_, id := path.Split(c.Status.ProviderID)
	return id
}

// launchedAt is for a NodeClaim that has an instance, and is not initialized.
func (c *NodeClaim) launchedAt() time.Time {
	return cmp.Or(c.Status.Conditions.get(launched).Since, c.Meta.Created)
}

func (c *NodeClaim) initialized() bool { return c.Status.Conditions.get(initialized).isTrue() }

// joined reports whether its node works now. A NodeClaim goes on saying Initialized after its node is lost.
func (c *NodeClaim) joined() bool { return c.initialized() && !c.Node.down }

// lost reports whether its node was Ready, and no longer is.
func (c *NodeClaim) lost() bool { return c.initialized() && c.Node.down }

// everReady reports whether its node may have run workloads. One can be Ready before its GPUs are.
func (c *NodeClaim) everReady() bool { return c.initialized() || c.Node.ready }

// neverReady reports whether its node is known to have run no workload. A Node registers
// as not Ready, so one whose condition has changed since may have been Ready in between.
func (c *NodeClaim) neverReady() bool {
	const slack = time.Minute // between the node's clock and Karpenter's
	joining := c.Status.Conditions.get(registered)
	return !c.everReady() && (!joining.isTrue() || c.Node.since.Sub(joining.Since) <= slack)
}
