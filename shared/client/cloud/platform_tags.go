package cloud

// The tags by which both the inventory and a platform's driver know an instance or a group.
const (
	TagScalingGroup = "aws:autoscaling:groupName"
	TagNodeGroup    = "eks:nodegroup-name"
	TagNodePool     = "karpenter.sh/nodepool"
	TagNodeClass    = "karpenter.k8s.aws/ec2nodeclass"
	// TagLegacyCluster holds a cluster's name. kops sets it, and so do other installers.
	TagLegacyCluster = "KubernetesCluster"
	TagInstanceGroup = "kops.k8s.io/instancegroup"
)
