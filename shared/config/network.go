package config

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// Network places a reconcile function in a VPC.
type Network struct {
	VpcID     string   `json:"vpcId" required:"true" doc:"The VPC."`
	SubnetIDs []string `json:"subnetIds" required:"true" doc:"Private subnets with a route through NAT."`
}

// id is part of the names of a network's function and queue, so it must never change.
func (n *Network) id() string {
	if n == nil {
		return ""
	}
	sum := sha256.Sum256([]byte(n.VpcID + " " + strings.Join(slices.Compact(slices.Sorted(slices.Values(n.SubnetIDs))), " ")))
	return hex.EncodeToString(sum[:4])
}

// NetworkOf names the network that a cluster is reached from. It is "" for the
// stack's main reconcile function, whether or not that is in a VPC.
func (c Config) NetworkOf(cluster Cluster) string {
	if id := cluster.Network.id(); id != c.Network.id() {
		return id
	}
	return ""
}

// Networks holds, by NetworkOf, each network that needs a reconcile function of its own.
func (c Config) Networks() map[string]Network {
	networks := map[string]Network{}
	for _, cluster := range c.Clusters {
		if id := c.NetworkOf(cluster); id != "" {
			networks[id] = *cluster.Network
		}
	}
	return networks
}
