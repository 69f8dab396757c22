package okd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
)

// ClusterAPINamespace holds Cluster API's objects.
const ClusterAPINamespace = "openshift-cluster-api"

const (
	clusterAPIGroup = "cluster.x-k8s.io"
	providerGroup   = "infrastructure." + clusterAPIGroup
)

// The resources of Cluster API, and of its AWS provider.
var (
	ClusterAPIClusters  = kube.Resource{Group: clusterAPIGroup, Version: "v1beta2", Plural: "clusters", Namespace: ClusterAPINamespace}
	ClusterAPISets      = kube.Resource{Group: clusterAPIGroup, Version: "v1beta2", Plural: "machinesets", Namespace: ClusterAPINamespace}
	ClusterAPIMachines  = kube.Resource{Group: clusterAPIGroup, Version: "v1beta2", Plural: "machines", Namespace: ClusterAPINamespace}
	AWSMachineTemplates = kube.Resource{Group: providerGroup, Version: "v1beta2", Plural: "awsmachinetemplates", Namespace: ClusterAPINamespace}
	AWSMachines         = kube.Resource{Group: providerGroup, Version: "v1beta2", Plural: "awsmachines", Namespace: ClusterAPINamespace}
)

// withClusterAPI is what a cluster has if it may have such sets. Other operators serve the API too, without the namespace.
var withClusterAPI = kube.Feature{Group: clusterAPIGroup, Namespace: ClusterAPINamespace}

// ClusterAPI is what a snapshot keeps of that API, besides the sets and Machines.
type ClusterAPI struct {
	// Version is "" unless the cluster serves the API. Asked says that it has answered.
	Version string
	Asked   bool
	// Err means that the snapshot lacks the API's objects.
	Err       error
	Templates map[string]Template
	// Needed has the templates that any set names or would go back to, whichever API has authority over it.
	Needed map[string]bool
	// Clashes names the sets that are left out because a Machine API set, which is not their twin, has the name.
	Clashes []string
}

// outage is any Err but a lack of rights. The sets that it hides may hold rollbacks and verdicts,
// unlike those of an API that amiferry has never been let into.
func (a ClusterAPI) outage() error {
	if a.Err == nil || apierrors.IsForbidden(a.Err) {
		return nil
	}
	return fmt.Errorf("the MachineSets in %s cannot be read: %w", ClusterAPINamespace, a.Err)
}

// served is a resource in the version that the cluster has.
func (a ClusterAPI) served(r kube.Resource) kube.Resource {
	if r.Group == clusterAPIGroup {
		r.Version = a.Version
	}
	return r
}

// discover costs a cluster without the API one request. A list would not tell: RBAC forbids it first.
func (a *ClusterAPI) discover(ctx context.Context, c *kube.Client) error {
	err := c.Discover(ctx, kube.Resource{Group: clusterAPIGroup})
	if err != nil {
		a.Asked = apierrors.IsNotFound(err)
		return unlessAbsent(err)
	}
	// The fields that amiferry uses are the same in both.
	for _, version := range []string{ClusterAPISets.Version, "v1beta1"} {
		if err = c.Discover(ctx, kube.Resource{Group: clusterAPIGroup, Version: version}); err == nil {
			a.Version, a.Asked = version, true
		}
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return finding.Problemf(finding.UnsupportedPlatform, "Upgrade amiferry.", "the cluster serves no version of %s that amiferry reads", clusterAPIGroup)
}

// clusterAPIObjects is one look at the API.
type clusterAPIObjects struct {
	sets        []clusterAPISet
	machines    []clusterAPIMachine
	templates   map[string]Template
	awsMachines map[string]awsMachine
	// paused holds the Clusters that are, by name.
	paused map[string]bool
}

// readClusterAPI adds that API's objects to a snapshot that has the Machine API's. Its
// failure is only noted, since the other sets can be repaired all the same.
func (s *Snapshot) readClusterAPI(ctx context.Context, c *kube.Client) {
	a, found := &s.ClusterAPI, clusterAPIObjects{}
	a.Err = nil
	if !a.Asked {
		a.Err = a.discover(ctx, c)
	}
	if a.Version != "" {
		found, a.Err = a.list(ctx, c)
	}
	if a.Err != nil {
		if has, err := c.Has(ctx, withClusterAPI); err == nil && !has {
			a.Err = nil
		}
	}
	a.Templates, a.Needed, a.Clashes = found.templates, map[string]bool{}, nil
	for _, set := range found.sets {
		a.Needed[set.Spec.Template.Spec.Infrastructure.Name] = true
		a.Needed[templateIn(set.Metadata.Annotations[rollout.AnnotationPrevious])] = true
	}
	s.joinMachines(found, s.joinSets(found))
}

func (a ClusterAPI) list(ctx context.Context, c *kube.Client) (clusterAPIObjects, error) {
	found := clusterAPIObjects{templates: map[string]Template{}, awsMachines: map[string]awsMachine{}, paused: map[string]bool{}}
	type cluster struct {
		Metadata metadata `json:"metadata"`
		Spec     struct {
			Paused bool `json:"paused"`
		} `json:"spec"`
	}
	// A resource of the provider's that is not served is empty only if nothing can name its objects.
	unlessUnused := func(err error, users int) error {
		if users == 0 {
			return unlessAbsent(err)
		}
		return err
	}
	// What an object names is listed after it, so that it cannot seem to be missing.
	err := parallel.Do(
		func() (err error) {
			if found.sets, err = kube.List[clusterAPISet](ctx, c, a.served(ClusterAPISets)); err != nil {
				return err
			}
			var unreadable error
			err = kube.Each(ctx, c, AWSMachineTemplates, func(raw json.RawMessage) {
				t, err := readTemplate(raw)
				found.templates[t.Metadata.Name], unreadable = t, cmp.Or(unreadable, err)
			})
			return cmp.Or(unlessUnused(err, len(found.sets)), unreadable)
		},
		func() (err error) {
			if found.machines, err = kube.List[clusterAPIMachine](ctx, c, a.served(ClusterAPIMachines)); err != nil {
				return err
			}
			err = kube.Each(ctx, c, AWSMachines, func(o awsMachine) { found.awsMachines[o.Metadata.Name] = o })
			return unlessUnused(err, len(found.machines))
		},
		func() error {
			return kube.Each(ctx, c, a.served(ClusterAPIClusters), func(o cluster) { found.paused[o.Metadata.Name] = o.Spec.Paused })
		},
	)
	if err != nil {
		return clusterAPIObjects{}, err
	}
	return found, nil
}

// unread reports whether a set is only the twin of one that could not be read.
func (s Snapshot) unread(set MachineSet) bool {
	return set.Authority == clusterAPI && s.ClusterAPI.Err != nil
}
