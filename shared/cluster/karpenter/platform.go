// Package karpenter keeps the image pins of an EKS cluster's EC2NodeClasses
// current, be they aliases or the ids of a mirror, and finds those that have stopped
// resolving. It observes the cluster,
// SSM and EC2, plans with a pure function, and applies the plan. It copies
// nothing, and leaves the replacing of working nodes to Karpenter.
package karpenter

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// The resources that amiferry reads.
var (
	Classes    = kube.Resource{Group: "karpenter.k8s.aws", Version: "v1", Plural: "ec2nodeclasses"}
	Pools      = kube.Resource{Group: "karpenter.sh", Version: "v1", Plural: "nodepools"}
	NodeClaims = kube.Resource{Group: "karpenter.sh", Version: "v1", Plural: "nodeclaims"}
)

// systemNamespace is made with the cluster and cannot be deleted, so its UID names the cluster.
const systemNamespace = "kube-system"

// Platform is Karpenter on EKS.
type Platform struct {
	Account cloud.Account
	// Mirrors are those of the account. Their zero value has none.
	Mirrors mirror.Service
	Ledger  ledger.Store
	Clock   clock.Clock
}

// Kind implements cluster.Platform.
func (Platform) Kind() config.Kind { return config.Karpenter }

var eksEndpoint = regexp.MustCompile(`\.([a-z0-9-]+)\.(?:eks\.amazonaws\.com|api\.aws)\b`)

// Detect implements cluster.Platform. No object holds the cluster's name, so it
// takes the discovery tag, which by convention does.
func (Platform) Detect(ctx context.Context, c *kube.Client) (found config.Cluster, _ bool, _ error) {
	if err := c.Discover(ctx, Classes); err != nil {
		if apierrors.IsNotFound(err) {
			err = nil
		}
		return found, false, err
	}
	classes, err := kube.List[Class](ctx, c, Classes)
	found.Name, found.Region = cmp.Or(discoveryTag(classes), "eks"), regionOf(c, classes)
	return found, true, err
}

func discoveryTag(classes []Class) (name string) {
	for _, class := range classes {
		for _, term := range class.Spec.Subnets {
			name = cmp.Or(name, term.Tags["karpenter.sh/discovery"])
		}
	}
	return name
}

// regionOf is "" if neither a subnet nor the server's address shows it.
func regionOf(c *kube.Client, classes []Class) string {
	if i := slices.IndexFunc(classes, func(c Class) bool { return c.region() != "" }); i >= 0 {
		return classes[i].region()
	}
	if m := eksEndpoint.FindStringSubmatch(c.Host()); m != nil {
		return m[1]
	}
	return ""
}

// EndpointRegion is the region in the address of an EKS cluster's API server. It is "" for any other address.
func EndpointRegion(c *kube.Client) string { return regionOf(c, nil) }

// ID implements cluster.Identifier.
func (Platform) ID(ctx context.Context, c *kube.Client) (string, error) {
	namespace, err := kube.Get[struct {
		Meta metadata `json:"metadata"`
	}](ctx, c, kube.Namespaces, systemNamespace)
	return namespace.Meta.UID, err
}

// Rights implements cluster.Platform.
func (Platform) Rights(c config.Cluster) []kube.Right {
	onClasses, onNodeClaims := []string{"list"}, []string{"list"}
	if c.Mode == config.Follow {
		onClasses, onNodeClaims = append(onClasses, "patch"), append(onNodeClaims, "delete")
	}
	if rollout.AwaitsCanary(c) {
		onClasses, onNodeClaims = append(onClasses, "delete", "create"), appendNew(onNodeClaims, "delete", "create")
	}
	return []kube.Right{
		{Resource: Classes, Verbs: onClasses},
		{Resource: Pools, Verbs: []string{"list"}},
		{Resource: NodeClaims, Verbs: onNodeClaims},
		{Resource: kube.Nodes, Verbs: []string{"list"}},
		{Resource: kube.Namespaces, Name: systemNamespace, Verbs: []string{"get"}},
	}
}

// Run implements cluster.Platform.
func (p Platform) Run(ctx context.Context, req cluster.Request) (cluster.Outcome, error) {
	return p.Command(ctx, req, rollout.Command{})
}

// Objects implements cluster.Commander.
func (Platform) Objects() rollout.Objects { return objects }

var objects = rollout.Objects{
	Kind: classKind, Singular: "EC2NodeClass", Plural: "EC2NodeClasses", WritingModes: "follow",
	NoSuch: finding.NoSuchNodeClass, List: "kubectl get ec2nodeclasses",
}

// ParseTarget implements cluster.Commander.
func (Platform) ParseTarget(s string) (string, error) {
	s = strings.TrimSpace(s)
	version, err := config.ParseVersion(s)
	if name := eksami.Alias(s); err != nil && name.Version() != "" && !name.Family().Known() {
		return s, nil // a mirror's, which only the cluster's run can look up
	}
	return version, err
}
