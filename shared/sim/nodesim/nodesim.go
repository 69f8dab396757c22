// Package nodesim starts instances in the EC2 simulator, with the tags that each
// platform gives its nodes. No cluster stands behind them.
package nodesim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"time"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Group is some nodes that boot one image.
type Group struct {
	Platform inventory.Platform
	// Account is by default the simulator's own.
	Account, Region string
	// Cluster is the name in the tags, which for OKD is the infrastructure id.
	Cluster, Name string
	Image         string
	// Count is 1 unless given.
	Count        int
	ControlPlane bool
	// Class is a Karpenter pool's EC2NodeClass, by default "default".
	Class    string
	Launched time.Time
	// Tags are added to the platform's.
	Tags map[string]string
}

// Add starts the groups' instances, and returns their ids.
func Add(ec2 *ec2sim.Sim, groups ...Group) (ids []string) {
	for _, g := range groups {
		for i := range cmp.Or(g.Count, 1) {
			ids = append(ids, ec2.AddInstance(ec2sim.Instance{
				Account: g.Account, Region: g.Region, ImageID: g.Image, Launched: g.Launched, Tags: g.TagsOf(i), Managed: g.Platform == inventory.AutoMode,
			}))
		}
	}
	return ids
}

// Publish registers a public x86_64 image of a verified publisher, and returns its id.
func Publish(ec2 *ec2sim.Sim, region, name string, created time.Time) string {
	return ec2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
		Ref: image.Ref{Region: region}, Name: name, Owner: "602401143452", Verified: true, Created: created, Boot: image.Boot{ENA: true},
	}}).ID
}

// TagsOf gives the tags of the group's instance with this number.
func (g Group) TagsOf(i int) map[string]string {
	tags := map[string]string{"kubernetes.io/cluster/" + g.Cluster: "owned"}
	set := func(pairs ...string) {
		for at := 0; at < len(pairs); at += 2 {
			tags[pairs[at]] = pairs[at+1]
		}
	}
	generated, role := g.Name+"-"+suffix(g.Image, i), "node"
	if g.ControlPlane {
		role = "control-plane"
	}
	switch g.Platform {
	case inventory.OKD:
		set("Name", generated)
		if g.ControlPlane {
			set("Name", fmt.Sprintf("%s-master-%d", g.Cluster, i))
		}
	case inventory.NodeGroup:
		set("aws:eks:cluster-name", g.Cluster, "eks:cluster-name", g.Cluster, "eks:nodegroup-name", g.Name,
			"aws:autoscaling:groupName", "eks-"+g.Name+"-5ac9b2e4-17f0-4c3b-8d52-6e1a90b7c3d4",
			"k8s.io/cluster-autoscaler/enabled", "true", "k8s.io/cluster-autoscaler/"+g.Cluster, "owned")
	case inventory.AutoMode:
		set("eks:eks-cluster-name", g.Cluster, "eks:kubernetes-node-pool-name", g.Name, "eks:kubernetes-node-class-name", "default")
	case inventory.Karpenter:
		set("aws:eks:cluster-name", g.Cluster, "eks:eks-cluster-name", g.Cluster, "karpenter.sh/nodepool", g.Name,
			"karpenter.sh/nodeclaim", generated, "karpenter.k8s.aws/ec2nodeclass", cmp.Or(g.Class, "default"))
	case inventory.Kops:
		set("KubernetesCluster", g.Cluster, "kops.k8s.io/instancegroup", g.Name, "k8s.io/role/"+role, "1",
			"Name", g.Name+"."+g.Cluster, "aws:autoscaling:groupName", g.Name+"."+g.Cluster)
	case inventory.ClusterAPI:
		if !g.ControlPlane {
			generated = g.Name + "-" + suffix(g.Image, -1) + "-" + suffix(g.Image, i)
		}
		set("sigs.k8s.io/cluster-api-provider-aws/cluster/"+g.Cluster, "owned", "sigs.k8s.io/cluster-api-provider-aws/role", role,
			"MachineName", "default/"+generated, "Name", generated)
	default:
		set("aws:autoscaling:groupName", g.Name)
	}
	maps.Copy(tags, g.Tags)
	return tags
}

// suffix is a repeatable stand-in for the end of a generated name.
func suffix(seed string, i int) (s string) {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	h := fnv.New32a()
	fmt.Fprint(h, i, seed)
	for n := int(h.Sum32() >> 1); len(s) < 5; n /= len(alphabet) {
		s += string(alphabet[n%len(alphabet)])
	}
	return s
}
