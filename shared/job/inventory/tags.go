package inventory

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Platform is what launched a node. One cluster may have several.
type Platform string

// The platforms.
const (
	OKD         Platform = "OKD"
	NodeGroup   Platform = "EKS node groups"
	AutoMode    Platform = "EKS Auto Mode"
	Karpenter   Platform = "Karpenter"
	Kops        Platform = "kops"
	ClusterAPI  Platform = "Cluster API"
	SelfManaged Platform = "self-managed nodes"
)

// Role is what a node is for.
type Role int

// The roles.
const (
	Worker Role = iota
	ControlPlane
	// Canary is a spare node with which amiferry tries an image.
	Canary
)

// The tags that platforms put on instances, and that no driver reads.
const (
	tagEKSJoined       = "aws:eks:cluster-name" // EKS adds it to any instance that joins
	tagNodeGroupOwner  = "eks:cluster-name"
	tagEksctlNodeGroup = "alpha.eksctl.io/nodegroup-name"

	tagPoolOwner    = "eks:eks-cluster-name" // of Karpenter and Auto Mode
	tagAutoModePool = "eks:kubernetes-node-pool-name"
	tagProvisioner  = "karpenter.sh/provisioner-name" // before Karpenter 0.32

	tagKopsRole = "k8s.io/role/" // and the role

	tagCAPIOwner   = "sigs.k8s.io/cluster-api-provider-aws/cluster/" // and the cluster's name
	tagCAPIRole    = "sigs.k8s.io/cluster-api-provider-aws/role"
	tagCAPIMachine = "MachineName" // namespace/name
)

// filtersFor gives the listings that together find a cluster's instances, or with "" any cluster's.
func filtersFor(cluster string) []cloud.Filter {
	if cluster == "" {
		return []cloud.Filter{{Name: "tag-key", Values: []string{image.TagCluster + "*", tagCAPIOwner + "*", tagEKSJoined, tagNodeGroupOwner, tagPoolOwner, cloud.TagLegacyCluster}}}
	}
	return []cloud.Filter{
		{Name: "tag-key", Values: []string{image.TagCluster + cluster, tagCAPIOwner + cluster}},
		{Name: "tag:" + tagEKSJoined, Values: []string{cluster}},
	}
}

// Kubernetes ends the names that it generates with five of these, and OKD's installer its clusters' ids.
const generated = `-[bcdfghjklmnpqrstvwxz2456789]{5}`

var (
	generatedEnd = regexp.MustCompile(generated + `$`)
	// A Machine is named after its MachineSet, and that after its MachineDeployment.
	deploymentEnd = regexp.MustCompile(`(` + generated + `){1,2}$`)
	randomEnd     = regexp.MustCompile(`-[a-z0-9]{5}$`)
	// The installer numbers the control plane's Machines. Their replacements have a random part too.
	okdControlPlane = regexp.MustCompile(`^(-master)(?:-[a-z0-9]{5})?-\d{1,2}$|^(-bootstrap)$`)
)

const okdCanary = "amiferry-canary"

// fromTags reads an instance's cluster, platform, group and role. A bastion is no node.
func fromTags(tags map[string]string) (n Node, isNode bool) {
	has := func(key string) bool { _, ok := tags[key]; return ok }
	capiCluster := named(tags, tagCAPIOwner)
	n.Tag = cmp.Or(tags[tagEKSJoined], tags[tagNodeGroupOwner], tags[tagPoolOwner], named(tags, image.TagCluster), capiCluster, tags[cloud.TagLegacyCluster])
	if has(tagKopsRole+"control-plane") || has(tagKopsRole+"master") || has(tagKopsRole+"apiserver") || tags[tagCAPIRole] == "control-plane" {
		n.Role = ControlPlane
	}
	namespace, machine, _ := strings.Cut(tags[tagCAPIMachine], "/")
	switch {
	case has(cloud.TagInstanceGroup): // also where kops runs Karpenter
		n.Platform, n.Group, n.Class, n.Tag = Kops, tags[cloud.TagInstanceGroup], tags[cloud.TagNodeClass], cmp.Or(tags[cloud.TagLegacyCluster], n.Tag)
	case has(tagAutoModePool):
		n.Platform, n.Group = AutoMode, tags[tagAutoModePool]
	case has(cloud.TagNodePool) || has(tagProvisioner):
		n.Platform, n.Group, n.Class = Karpenter, cmp.Or(tags[cloud.TagNodePool], tags[tagProvisioner]), tags[cloud.TagNodeClass]
		if n.Group == "" { // a claim that belongs to no pool
			n.Role = Canary
		}
	case has(cloud.TagNodeGroup):
		n.Platform, n.Group = NodeGroup, tags[cloud.TagNodeGroup]
	case strings.HasPrefix(namespace, "openshift-cluster-api"):
		n.machine = machine
		n.setOKD()
	case capiCluster != "":
		n.Platform, n.Group = ClusterAPI, cmp.Or(tags[cloud.TagScalingGroup], deploymentEnd.ReplaceAllString(cmp.Or(machine, tags["Name"]), ""))
	default:
		n.Platform, n.Group = SelfManaged, cmp.Or(tags[tagEksctlNodeGroup], tags[cloud.TagScalingGroup])
		if n.onEKS = has(tagEKSJoined); !has(cloud.TagScalingGroup) && !n.onEKS {
			n.machine = tags["Name"]
		}
	}
	return n, n.Tag != "" && !has(tagKopsRole+"bastion") && tags[tagCAPIRole] != "bastion"
}

// named is what follows a prefix in a tag's key. Of several, it takes one that says "owned", and then the first by name.
// A key that ends at the prefix, as an unset variable leaves it, names no cluster.
func named(tags map[string]string, prefix string) (best string) {
	var owned bool
	for key, value := range tags {
		name, found := strings.CutPrefix(key, prefix)
		if owns := value == "owned"; found && name != "" && (best == "" || owns && !owned || owns == owned && name < best) {
			best, owned = name, owns
		}
	}
	return best
}

// recognizeOKD picks out the Machine API's instances. They have no tag of their own, so it goes by the cluster's id and the image.
func (n *Node) recognizeOKD() {
	if n.Platform == SelfManaged && n.machine != "" && (generatedEnd.MatchString(n.Tag) || randomEnd.MatchString(n.Tag) && release.Published(n.Image.Original).Line == release.CoreOS) {
		n.setOKD()
	}
}

func (n *Node) setOKD() {
	n.Platform, n.Group = OKD, randomEnd.ReplaceAllString(n.machine, "")
	if m := okdControlPlane.FindStringSubmatch(strings.TrimPrefix(n.machine, n.Tag)); m != nil {
		n.Role, n.Group = ControlPlane, n.Tag+m[1]+m[2]
	} else if strings.HasPrefix(n.machine, okdCanary+"-") {
		n.Role, n.Group = Canary, okdCanary
	}
}

// UpdatesInPlace names the node's system if that can change without a new boot image, or is "".
func (n Node) UpdatesInPlace() string {
	switch {
	case n.Platform == OKD:
		return string(OKD)
	case release.Published(n.Image.Original).Line == release.Bottlerocket:
		return "Bottlerocket"
	}
	return ""
}

// ClusterOf is the name of the cluster that an instance's tags show, or "".
func ClusterOf(tags map[string]string) string {
	n, _ := fromTags(tags)
	return n.Tag
}
