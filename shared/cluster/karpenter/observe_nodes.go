package karpenter

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
)

// linkNodes gives each NodeClaim the state of its Node. The Nodes are listed after the NodeClaims, so one that
// is not listed has gone. Later rounds list them again only for a NodeClaim whose Node was not Ready.
func (r *run) linkNodes(ctx context.Context) {
	s := &r.s
	var withNode []*NodeClaim
	for nodeClaim := range s.allNodeClaims() {
		if nodeClaim.Status.NodeName != "" {
			withNode = append(withNode, nodeClaim)
		}
	}
	stale := slices.ContainsFunc(withNode, func(nodeClaim *NodeClaim) bool { return !r.nodes[nodeClaim.Status.NodeName].ready })
	if r.nodes == nil || stale && s.NodesErr == nil {
		s.NodesErr = r.readNodes(ctx)
	}
	for _, nodeClaim := range withNode {
		if s.NodesErr == nil {
			nodeClaim.Node = r.nodes[nodeClaim.Status.NodeName]
			nodeClaim.Node.down = !nodeClaim.Node.ready
		}
	}
}

func (r *run) readNodes(ctx context.Context) error {
	r.nodes = map[string]node{}
	return r.Client.EachNode(ctx, func(n kube.Node) {
		r.nodes[n.Name] = node{ready: n.Ready, since: n.Since, kubelet: n.Kubelet}
		if _, id, found := strings.Cut(n.ProviderID, "/i-"); found && n.Ready {
			r.someInstance = "i-" + id
		}
	})
}

// readEnds asks EC2 why instances have ended. With an interruption queue their NodeClaims vanish within
// seconds, and their pool's health says nothing. It asks about the pools' images once in a run,
// and about the canaries that have no node.
func (r *run) readEnds(ctx context.Context) {
	s := &r.s
	images := map[string]bool{}
	for _, c := range s.Classes {
		if !c.ignored() && len(c.Pools) > 0 {
			for _, id := range c.launching() {
				images[id] = true
			}
		}
	}
	if s.Ended == nil {
		s.Ended = map[string][]cloud.Instance{}
		var ended []cloud.Instance
		ended, s.EndedErr = r.endedOf(ctx, slices.Sorted(maps.Keys(images)))
		for _, i := range ended {
			s.Ended[i.Tags[cloud.TagNodePool]] = append(s.Ended[i.Tags[cloud.TagNodePool]], i)
		}
	}

	var names []string
	for _, c := range s.Canaries {
		if c.live() && c.Copy.ready() && (c.NodeClaim == nil || c.NodeClaim.Status.NodeName == "") {
			names = append(names, c.Name)
		}
	}
	var instances []cloud.Instance
	instances, s.CanariesErr = r.Account.Tagged(ctx, s.Region, cloud.TagNodeClass, names)
	for _, i := range instances {
		if at := slices.IndexFunc(s.Canaries, func(c Canary) bool { return c.Name == i.Tags[cloud.TagNodeClass] }); at >= 0 {
			s.Canaries[at].Instance = i
		}
	}
}

// endedOf keeps to this cluster's instances: another in the account may have pools and classes of the same names.
func (r *run) endedOf(ctx context.Context, images []string) ([]cloud.Instance, error) {
	if len(images) == 0 {
		return nil, nil
	}
	name, err := r.clusterName(ctx)
	if name == "" {
		return nil, err
	}
	return r.Account.EndedOf(ctx, r.s.Region, images, cloud.Filter{Name: "tag-key", Values: []string{image.TagCluster + name}})
}

// clusterName is the name in EKS: from the config, from a node's tags, or else by the convention of the discovery tag.
func (r *run) clusterName(ctx context.Context) (string, error) {
	if r.Settings.EKSCluster != "" {
		return r.Settings.EKSCluster, nil
	}
	if r.someInstance != "" {
		instances, err := r.Account.InstancesByID(ctx, r.s.Region, r.someInstance)
		if err != nil {
			return "", err
		}
		for _, key := range slices.Sorted(maps.Keys(instances[r.someInstance].Tags)) {
			if name, found := strings.CutPrefix(key, image.TagCluster); found {
				return name, nil
			}
		}
	}
	return discoveryTag(r.s.Classes), nil
}
