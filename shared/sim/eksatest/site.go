package eksatest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/amiferry/amiferry/shared/client/kube"
)

// The resources that tests reach into.
var (
	Clusters       = anywhere("Cluster")
	Datacenters    = anywhere("TinkerbellDatacenterConfig")
	MachineConfigs = anywhere("TinkerbellMachineConfig")
	Hosts          = system("tinkerbell.org", "v1alpha1", "hardware")
	BMCs           = system("bmc.tinkerbell.org", "v1alpha1", "machines")
	Deployments    = system("cluster.x-k8s.io", "v1beta2", "machinedeployments")
	ControlPlanes  = system("controlplane.cluster.x-k8s.io", "v1beta2", "kubeadmcontrolplanes")
)

func anywhere(kind string) kube.Resource {
	return kube.Resource{Group: "anywhere.eks.amazonaws.com", Version: "v1alpha1", Plural: strings.ToLower(kind) + "s", Namespace: "default"}
}

func system(group, version, plural string) kube.Resource {
	return kube.Resource{Group: group, Version: version, Plural: plural, Namespace: "eksa-system"}
}

// NoSpare is the controller's refusal of a roll with no spare control plane machine.
const NoSpare = `for node rollout, minimum hardware count not met for selector '{"type":"cp"}': have 0, require 1`

// Site is a management cluster, seen by its administrator.
type Site struct {
	t      testing.TB
	client *kube.Client
}

// NewSite creates the cluster prod from a manifest, settled, with the hosts of Hardware.
func NewSite(t testing.TB, client *kube.Client, manifest string) Site {
	t.Helper()
	s := Site{t, client}
	s.Create(manifest)
	for n := 1; n <= 3; n++ {
		s.AddHost(fmt.Sprint("cp-", n), "cp", true)
		s.AddHost(fmt.Sprint("worker-", n), "worker", n == 1)
	}
	s.create(ControlPlanes, "KubeadmControlPlane", "prod", `{}`, `{"replicas":3}`)
	s.create(Deployments, "MachineDeployment", "prod-md-0", `{}`, `{"clusterName":"prod","replicas":1,"selector":{"matchLabels":{"group":"md-0"}},
		"template":{"spec":{"clusterName":"prod","bootstrap":{"dataSecretName":"prod"},
		"infrastructureRef":{"apiGroup":"infrastructure.cluster.x-k8s.io","kind":"TinkerbellMachineTemplate","name":"prod-md-0-1"}}}}`)
	s.Settle()
	return s
}

func (s Site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Create adds the EKS Anywhere objects of a manifest.
func (s Site) Create(manifest string) {
	s.t.Helper()
	for dec := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096); ; {
		var object unstructured.Unstructured
		err := dec.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		s.must(err)
		s.must(s.client.Create(s.t.Context(), anywhere(object.GetKind()), object.Object, nil))
	}
}

func (s Site) create(r kube.Resource, kind, name, labels, spec string) {
	s.t.Helper()
	object := fmt.Sprintf(`{"apiVersion":"%s/%s","kind":%q,"metadata":{"name":%q,"labels":%s},"spec":%s}`, r.Group, r.Version, kind, name, labels, spec)
	s.must(s.client.Create(s.t.Context(), r, json.RawMessage(object), nil))
}

// AddHost registers hardware with the label type.
func (s Site) AddHost(name, kind string, owned bool) {
	s.t.Helper()
	owner := map[bool]string{true: `,"v1alpha1.tinkerbell.org/ownerName":"a-machine"`}[owned]
	s.create(Hosts, "Hardware", name, fmt.Sprintf(`{"type":%q%s}`, kind, owner), `{"disks":[{"device":"/dev/sda"}]}`)
}

// AddSilentBMC registers a BMC that cannot be contacted.
func (s Site) AddSilentBMC(name string) {
	s.t.Helper()
	s.create(BMCs, "Machine", name, `{}`, `{"connection":{"host":"198.51.100.11"}}`)
	s.Status(BMCs, name, `{"conditions":[{"type":"Contactable","status":"False"}]}`)
}

// Patch sends a merge patch.
func (s Site) Patch(r kube.Resource, name, patch string) {
	s.t.Helper()
	s.must(s.client.Patch(s.t.Context(), r, name, json.RawMessage(patch)))
}

// Status merges fields into an object's status.
func (s Site) Status(r kube.Resource, name, status string) {
	s.t.Helper()
	s.must(s.client.PatchStatus(s.t.Context(), r, name, json.RawMessage(`{"status":`+status+`}`)))
}

// Object is the part of an object that tests look at.
type Object struct {
	Metadata struct {
		Name, ResourceVersion string
		Generation            int64
		Annotations           map[string]string
	}
	Spec struct{ OSImageURL, TinkerbellIP string }
}

// Get reads an object.
func (s Site) Get(r kube.Resource, name string) Object {
	s.t.Helper()
	o, err := kube.Get[Object](s.t.Context(), s.client, r, name)
	s.must(err)
	return o
}

// Settle reports prod reconciled with the configs whose names begin with prod.
func (s Site) Settle() {
	s.t.Helper()
	var sum int64
	for _, r := range []kube.Resource{Datacenters, MachineConfigs, anywhere("TinkerbellTemplateConfig")} {
		configs, err := kube.List[Object](s.t.Context(), s.client, r)
		s.must(err)
		for _, c := range slices.DeleteFunc(configs, func(c Object) bool { return !strings.HasPrefix(c.Metadata.Name, "prod") }) {
			sum += c.Metadata.Generation
		}
	}
	s.Status(ControlPlanes, "prod", `{"replicas":3,"readyReplicas":3,"upToDateReplicas":3}`)
	s.Status(Deployments, "prod-md-0", `{"phase":"Running","replicas":1,"readyReplicas":1,"upToDateReplicas":1}`)
	s.Status(Clusters, "prod", fmt.Sprintf(`{"failureReason":null,"failureMessage":null,"observedGeneration":%[1]d,"reconciledGeneration":%[1]d,"childrenReconciledGeneration":%d}`,
		s.Get(Clusters, "prod").Metadata.Generation, sum))
	s.Ready("True", time.Time{})
}

// Ready sets prod's Ready condition, as of a time or else of now.
func (s Site) Ready(status string, since time.Time) {
	s.t.Helper()
	s.Status(Clusters, "prod", fmt.Sprintf(`{"conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%q}]}`,
		status, cmp.Or(since, time.Now()).UTC().Format(time.RFC3339)))
}

// Refuse fails prod's hardware validation.
func (s Site) Refuse(message string) {
	s.t.Helper()
	s.Status(Clusters, "prod", fmt.Sprintf(`{"failureReason":"HardwareInvalid","failureMessage":%q}`, message))
}

// StartRoll gives the control plane a new template, and one machine made from it.
func (s Site) StartRoll() {
	s.t.Helper()
	s.Patch(ControlPlanes, "prod", `{"spec":{"machineTemplate":{"spec":{"infrastructureRef":{"name":"prod-control-plane-2"}}}}}`)
	s.Status(ControlPlanes, "prod", `{"replicas":4,"readyReplicas":3,"upToDateReplicas":1}`)
	s.Ready("False", time.Time{})
}

// StartScaling asks for more workers, none of which is ready yet.
func (s Site) StartScaling(count int) {
	s.t.Helper()
	s.Patch(Clusters, "prod", fmt.Sprintf(`{"spec":{"workerNodeGroupConfigurations":[{"name":"md-0","count":%d,
		"machineGroupRef":{"kind":"TinkerbellMachineConfig","name":"prod-workers"}}]}}`, count))
	s.Patch(Deployments, "prod-md-0", fmt.Sprintf(`{"spec":{"replicas":%d}}`, count))
	s.Status(Deployments, "prod-md-0", fmt.Sprintf(`{"phase":"ScalingUp","replicas":%[1]d,"readyReplicas":1,"upToDateReplicas":%[1]d}`, count))
	s.Ready("False", time.Time{})
}
