// Package kind says, for each kind of cluster, which config keys apply and which
// events concern it. It is apart from the platforms so that triage, which routes
// by it, links neither the Kubernetes client nor EC2's.
package kind

import "slices"

// Traits is what must be known of a platform without running it.
type Traits struct {
	Name string
	// Kubeconfig is set if amiferry reaches its clusters' API servers.
	Kubeconfig bool
	// Copies is set if amiferry chooses their images, and copies those from a stream's region.
	Copies bool
	// Pins is set if amiferry moves the versions that they pin, and copies nothing.
	Pins bool
	// EKS is set if they can be signed in to with an IAM role.
	EKS bool
	// NodeGroups is set if amiferry reads their managed node groups from EKS, and reaches their API servers only for Karpenter.
	NodeGroups bool
	// Calls are the EC2 calls that fail when their controllers cannot launch.
	Calls []string
	// Groups is set if they launch through Auto Scaling groups, named NAME.CLUSTER.
	Groups bool
}

// All lists the kinds. The first is the default.
var All = []Traits{
	{Name: "okd", Kubeconfig: true, Copies: true, Calls: []string{"DescribeImages", "RunInstances"}},
	{Name: "kops", Groups: true},
	{Name: "eks-anywhere", Kubeconfig: true},
	{Name: "karpenter", Kubeconfig: true, Pins: true, EKS: true},
	{Name: "eks", Pins: true, EKS: true, NodeGroups: true},
}

// Of finds a kind's traits. An unknown kind has the default's.
func Of[K ~string](k K) Traits {
	return All[max(0, slices.IndexFunc(All, func(t Traits) bool { return t.Name == string(k) }))]
}

// OnAWS reports whether its clusters have a region, whose failed launches may be theirs.
func (t Traits) OnAWS() bool { return t.Groups || t.EKS || len(t.Calls) > 0 }

// Advances reports whether amiferry moves them to new releases, so that gates apply.
func (t Traits) Advances() bool { return t.Copies || t.Pins }
