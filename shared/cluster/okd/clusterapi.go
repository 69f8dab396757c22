package okd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/parallel"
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
	// Named has the templates that any set names, whichever API has authority over it.
	Named map[string]bool
}

// outage is an Err that may pass. The sets that it hides may hold rollbacks and verdicts,
// unlike those of an API that amiferry has never been let into.
func (a ClusterAPI) outage() error {
	if !finding.IsTransient(a.Err) {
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
	if a.Err = nil; !a.Asked {
		a.Err = a.discover(ctx, c)
	}
	if a.Version != "" {
		found, a.Err = a.list(ctx, c)
	}
	if apierrors.IsForbidden(a.Err) {
		if has, err := c.Has(ctx, withClusterAPI); err == nil && !has {
			a.Err = nil
		}
	}
	a.Templates, a.Named = found.templates, map[string]bool{}
	for _, set := range found.sets {
		a.Named[set.Spec.Template.Spec.Infrastructure.Name] = true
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
			return cmp.Or(unlessAbsent(err), unreadable)
		},
		func() (err error) {
			if found.machines, err = kube.List[clusterAPIMachine](ctx, c, a.served(ClusterAPIMachines)); err != nil {
				return err
			}
			return unlessAbsent(kube.Each(ctx, c, AWSMachines, func(o awsMachine) { found.awsMachines[o.Metadata.Name] = o }))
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

// authority says which API acts on a set or a Machine. An object of the same name in the other API is its twin, and only mirrors it.
type authority uint8

const (
	machineAPI authority = iota
	clusterAPI
	migrating
)

// authorityOf reads a Machine API object's authoritativeAPI. The spec is only a wish, which may wait for
// a repair, but the status of a new object is about to follow it.
func authorityOf(spec, status string) authority {
	switch cmp.Or(status, spec) {
	case "", "MachineAPI":
		return machineAPI
	case "ClusterAPI":
		return clusterAPI
	}
	return migrating
}

// joinSets makes one set of each pair of twins, from the one that has authority. It maps
// each Cluster API set's UID to that of the pair, which is the Machine API's, so that a
// migration loses no mark, verdict or Machine.
func (s *Snapshot) joinSets(found clusterAPIObjects) (uids map[string]string) {
	uids = map[string]string{}
	twins := twinsOf(found.sets, s.Sets, func(o clusterAPISet) string { return o.Metadata.Name }, func(set MachineSet) string { return set.Name })
	for _, o := range found.sets {
		i, paired := twins[o.Metadata.Name]
		if !paired {
			uids[o.Metadata.UID], s.Sets = o.Metadata.UID, append(s.Sets, o.narrow(found, s.InfraID, MachineSet{UID: o.Metadata.UID}))
			continue
		}
		if uids[o.Metadata.UID] = s.Sets[i].UID; s.Sets[i].Authority == clusterAPI {
			s.Sets[i] = o.narrow(found, s.InfraID, s.Sets[i])
		}
	}
	for i := range s.Sets {
		switch set := &s.Sets[i]; {
		case set.Authority == migrating:
			set.suspend(set.Name + " is migrating between the Machine API and Cluster API.")
		case s.unread(*set):
			set.Skip = "Cluster API has authority over " + set.Name + ", and could not be read."
		case set.Authority == clusterAPI && set.Template == "":
			set.suspend("Cluster API has authority over " + set.Name + ", and has no such set yet.")
		}
	}
	return uids
}

// joinMachines does the same for Machines, whose authority need not be their set's.
func (s *Snapshot) joinMachines(found clusterAPIObjects, setUIDs map[string]string) {
	twins := twinsOf(found.machines, s.Machines, func(o clusterAPIMachine) string { return o.Metadata.Name }, func(m Machine) string { return m.Name })
	s.Machines = slices.Grow(s.Machines, len(found.machines)-len(twins))
	for _, o := range found.machines {
		m := o.narrow(found)
		m.SetUID = cmp.Or(setUIDs[m.SetUID], m.SetUID)
		if i, paired := twins[m.Name]; !paired {
			s.Machines = append(s.Machines, m)
		} else if s.Machines[i].Authority == clusterAPI {
			s.Machines[i] = m
		}
	}
	for i := 0; s.ClusterAPI.Err != nil && i < len(s.Machines); i++ {
		s.Machines[i].Suspended = s.Machines[i].Authority != machineAPI // even a frozen one may have a twin
	}
}

// twinsOf gives, by name, the index among the Machine API's objects of those that Cluster API has too.
func twinsOf[A, B any](objects []A, among []B, nameA func(A) string, nameB func(B) string) map[string]int {
	names, twins := map[string]bool{}, map[string]int{}
	for _, o := range objects {
		names[nameA(o)] = true
	}
	for i, o := range among {
		if names[nameB(o)] {
			twins[nameB(o)] = i
		}
	}
	return twins
}

// unread reports whether a set is only the twin of one that could not be read.
func (s Snapshot) unread(set MachineSet) bool {
	return set.Authority == clusterAPI && s.ClusterAPI.Err != nil
}
