package eksa

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	ownerLabel   = "v1alpha1.tinkerbell.org/ownerName"
	skipBMCLabel = "bmc.tinkerbell.org/skip-contact-check"
)

var (
	hardwareResource     = kube.Resource{Group: "tinkerbell.org", Version: "v1alpha1", Plural: "hardware", Namespace: systemNamespace}
	bmcResource          = kube.Resource{Group: "bmc.tinkerbell.org", Version: "v1alpha1", Plural: "machines", Namespace: systemNamespace}
	deploymentResource   = kube.Resource{Group: "cluster.x-k8s.io", Version: "v1beta2", Plural: "machinedeployments", Namespace: systemNamespace}
	controlPlaneResource = kube.Resource{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2", Plural: "kubeadmcontrolplanes", Namespace: systemNamespace}
)

func resourceOf(kind string) kube.Resource {
	return kube.Resource{Group: apiGroup, Version: apiVersion, Plural: strings.ToLower(kind) + "s"}
}

// State is what an edit is judged against.
type State struct {
	Objects
	// Kubectl goes into the commands that findings suggest.
	Kubectl Kubectl

	// live is false for a state read from files, which has no status to trust.
	live          bool
	hosts         inventory
	silentBMCs    []string
	controlPlanes []machines
	deployments   []machines
	notes         []finding.Finding
	// forbidden lists the identity and GitOps configs that may not be read.
	forbidden []id
}

// Observe reads all that a preflight needs from a management cluster.
func Observe(ctx context.Context, c *kube.Client, kubectl Kubectl) (State, error) {
	s, err := observeClusters(ctx, c)
	if err != nil {
		return s, err
	}
	s.Kubectl = kubectl
	if err := s.readHardware(ctx, c); err != nil {
		return s, err
	}
	// An edit may name a template that no machine config uses yet.
	if !s.usesTemplates() {
		if err := s.readTemplates(ctx, c); err != nil {
			return s, err
		}
	}
	return s, s.readOtherChildren(ctx, c)
}

// observeClusters reads all but the hardware, which a healthy sweep can do without.
func observeClusters(ctx context.Context, c *kube.Client) (s State, err error) {
	s.live = true
	if s.clusters, err = listIfServed[cluster](ctx, c, resourceOf(kindCluster)); err != nil {
		return s, err
	}
	if len(s.clusterNames()) == 0 {
		return s, finding.Problemf(finding.NoBareMetalCluster, "Use the kubeconfig of the management cluster, not of a workload cluster.",
			"%s has no EKS Anywhere cluster on bare metal", web.Redact(c.Host()))
	}
	for _, kind := range []string{kindDatacenter, kindMachineConfig} {
		if err := kube.Each(ctx, c, resourceOf(kind), s.addConfig); err != nil {
			return s, err
		}
	}
	if s.usesTemplates() {
		if err := s.readTemplates(ctx, c); err != nil {
			return s, err
		}
	}
	if err := s.readMachines(ctx, c); err != nil {
		return s, err
	}
	return s, s.readBMCs(ctx, c)
}

func (s State) usesTemplates() bool {
	return slices.ContainsFunc(s.configs, func(m tinkerbellConfig) bool { return m.Spec.Template.Name != "" })
}

func (s *State) readTemplates(ctx context.Context, c *kube.Client) error {
	templates, err := listIfServed[tinkerbellConfig](ctx, c, resourceOf(kindTemplate))
	s.configs = append(s.configs, templates...)
	return err
}

func listIfServed[T any](ctx context.Context, c *kube.Client, r kube.Resource) ([]T, error) {
	items, err := kube.List[T](ctx, c, r)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return items, err
}

// readMachines falls back to v1beta1, which is all that Cluster API served before 1.11.
func (s *State) readMachines(ctx context.Context, c *kube.Client) (err error) {
	deployments, controlPlanes := deploymentResource, controlPlaneResource
	if s.deployments, err = kube.List[machines](ctx, c, deployments); apierrors.IsNotFound(err) {
		deployments.Version, controlPlanes.Version = "v1beta1", "v1beta1"
		s.deployments, err = listIfServed[machines](ctx, c, deployments)
	}
	if err == nil {
		s.controlPlanes, err = listIfServed[machines](ctx, c, controlPlanes)
	}
	return err
}

func (s *State) readBMCs(ctx context.Context, c *kube.Client) error {
	bmcs, err := listIfServed[struct {
		Meta   meta `json:"metadata"`
		Status struct {
			Conditions conditions `json:"conditions"`
		} `json:"status"`
	}](ctx, c, bmcResource)
	for _, b := range bmcs {
		if b.Status.Conditions.get("Contactable").Status == "False" && b.Meta.Labels[skipBMCLabel] != "true" {
			s.silentBMCs = append(s.silentBMCs, b.Meta.Name)
		}
	}
	return err
}

func (s *State) readHardware(ctx context.Context, c *kube.Client) error {
	return kube.Each(ctx, c, hardwareResource, func(h object) {
		_, owned := h.Meta.Labels[ownerLabel]
		s.hosts = append(s.hosts, Host{Name: h.Meta.Name, Labels: h.Meta.Labels, inUse: owned || h.Meta.DeletionTimestamp != ""})
	})
}

// readOtherChildren notes those that it may not read: the sweep does without them, so Rights does not ask for them.
func (s *State) readOtherChildren(ctx context.Context, c *kube.Client) error {
	for _, child := range gather(s.layouts(), layout.otherChildren) {
		o, err := kube.Get[otherConfig](ctx, c, resourceOf(child.kind).In(child.namespace), child.name)
		switch {
		case err == nil:
			s.others = append(s.others, o.object)
		case apierrors.IsForbidden(err):
			s.forbidden = append(s.forbidden, child)
		case !apierrors.IsNotFound(err):
			return err
		}
	}
	return nil
}
