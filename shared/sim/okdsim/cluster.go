// Package okdsim plays an OKD cluster on AWS: the installer, the MachineSet
// controller, the AWS provider, the admission webhook and the MCO. It works
// through the API alone, so it runs on kubesim and on a real API server alike.
package okdsim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Options describes a cluster to install.
type Options struct {
	InfraID string // default demo-x7k2p
	Region  string // default eu-west-1
	Account string // default ec2sim.Account
	Version string // default 4.19.0-okd-scos.6
	// Stream is the stream document.
	Stream []byte
	// Unfinished leaves ClusterVersion Partial, as an install with no workers does.
	Unfinished bool
	// Fallback gives the MCO of early 4.19, which writes the us-east-1 id into
	// every enrolled set whose region the stream lacks.
	Fallback bool
	// SlowMCO has it take MCOPace for each set.
	SlowMCO bool
}

// Cluster is a running simulation.
type Cluster struct {
	Options
	// Client is an administrator's.
	Client *kube.Client
	// Reverts counts the MCO's overwrites of each set.
	Reverts map[string]int
	// Fate, if set, decides each launch. A node joins JoinTime after it.
	Fate     func(image.Image) Fate
	JoinTime time.Duration
	// HealthCheck replaces Machines that fail or get no node. Autoscaler removes
	// those that get no node, and lowers their set's replicas.
	HealthCheck, Autoscaler bool
	// Nodes counts the nodes that have ever joined from each image.
	Nodes map[string]int
	// Standalone names every Machine that no set made, and Adoptions counts those that a set took.
	Standalone []string
	Adoptions  int

	ec2      *ec2sim.Sim
	mco      *kube.Client
	serial   int
	launches map[string]*launch
	pass     mcoPass
}

// Install creates the cluster's objects and one master.
func Install(ctx context.Context, api *rest.Config, ec2 *ec2sim.Sim, opts Options) (*Cluster, error) {
	opts.InfraID, opts.Region = cmp.Or(opts.InfraID, "demo-x7k2p"), cmp.Or(opts.Region, "eu-west-1")
	opts.Version, opts.Account = cmp.Or(opts.Version, "4.19.0-okd-scos.6"), cmp.Or(opts.Account, ec2sim.Account)
	c := &Cluster{Options: opts, Reverts: map[string]int{}, Nodes: map[string]int{}, ec2: ec2, launches: map[string]*launch{}, pass: mcoPass{at: ec2.Now()}}
	var adminErr, mcoErr error
	c.Client, adminErr = ClientAs(api, "cluster-admin")
	c.mco, mcoErr = ClientAs(api, "machine-config-controller")
	if err := errors.Join(adminErr, mcoErr); err != nil {
		return nil, err
	}
	ec2.AddInstance(ec2sim.Instance{Account: c.Account, Region: c.Region, Tags: c.tags(), State: "stopped"})

	history := []string{c.Version, "Completed"}
	if c.Unfinished {
		history[1] = "Partial"
	}
	return c, errors.Join(
		c.create(ctx, okd.Infrastructures, "Infrastructure", `{name: cluster}`, `spec: {}`),
		c.Client.PatchStatus(ctx, okd.Infrastructures, "cluster", Object(
			`status: {infrastructureName: %q, platformStatus: {type: AWS, aws: {region: %q}}}`, c.InfraID, c.Region)),
		c.create(ctx, okd.ClusterVersions, "ClusterVersion", `{name: version}`, `spec: {clusterID: 7c1d2f0e-5b7a-4c57-9f2e-3d8a6b1c9e40}`),
		c.SetHistory(ctx, history...),
		c.create(ctx, okd.MachineConfigurations, "MachineConfiguration", `{name: cluster}`, `spec: {managementState: Managed}`),
		c.create(ctx, okd.ConfigMaps, "ConfigMap", `{name: coreos-bootimages}`, `data: {}`),
		c.SetStream(ctx, c.Stream),
		c.syncEnrolment(ctx),
	)
}

// ClientAs connects under a manager's name.
func ClientAs(api *rest.Config, manager string) (*kube.Client, error) {
	cfg := rest.CopyConfig(api)
	cfg.UserAgent = manager
	return kube.New(cfg)
}

// Object turns YAML, with the verbs of fmt, into a body for the API.
func Object(format string, args ...any) json.RawMessage {
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if err != nil {
		return json.RawMessage(err.Error()) // fails the request that carries it
	}
	return data
}

func asJSON(value any) []byte {
	data, _ := json.Marshal(value) // plain data
	return data
}

func (c *Cluster) create(ctx context.Context, r kube.Resource, kind, metadata, rest string) error {
	return c.Client.Create(ctx, r, Object("apiVersion: %s\nkind: %s\nmetadata: %s\n%s", path.Join(r.Group, r.Version), kind, metadata, rest), nil)
}

func (c *Cluster) tags() map[string]string {
	return map[string]string{"kubernetes.io/cluster/" + c.InfraID: "owned"}
}

// SetHistory sets ClusterVersion's history from pairs of version and state, newest first.
func (c *Cluster) SetHistory(ctx context.Context, pairs ...string) error {
	var history []json.RawMessage
	for pair := range slices.Chunk(pairs, 2) {
		history = append(history, Object(`{version: %q, state: %s, image: release, verified: false,
  startedTime: "2026-01-01T00:00:00Z", completionTime: "2026-01-01T01:00:00Z"}`, pair[0], pair[1]))
	}
	return c.Client.PatchStatus(ctx, okd.ClusterVersions, "version", Object(
		`status: {history: %s, availableUpdates: [], desired: {version: %q, image: release}, observedGeneration: 1, versionHash: x}`, asJSON(history), pairs[0]))
}

// SetStream replaces the stream, under both keys as new OKD releases have it.
func (c *Cluster) SetStream(ctx context.Context, document []byte) error {
	c.Stream = document
	return c.Client.Patch(ctx, okd.ConfigMaps, "coreos-bootimages", Object(`data: {stream: %q, streams: %q}`, document, `{"": `+string(document)+`}`))
}

// Set describes a MachineSet.
type Set struct {
	Name                string
	AMI                 okd.AMI
	InstanceType        string // default m6i.xlarge
	Replicas            int
	Labels, Annotations map[string]string
}

// ProviderSpec is a worker's, as the installer writes it.
func ProviderSpec(region string, ami okd.AMI, instanceType string) json.RawMessage {
	return Object(`{kind: AWSMachineProviderConfig, apiVersion: machine.openshift.io/v1beta1, ami: %s, instanceType: %s,
  placement: {region: %s, availabilityZone: %[3]sa}, blockDevices: [{ebs: {volumeSize: 120, volumeType: gp3, encrypted: true}}],
  userDataSecret: {name: worker-user-data}}`, asJSON(ami), cmp.Or(instanceType, "m6i.xlarge"), region)
}

// AddSet creates a MachineSet.
func (c *Cluster) AddSet(ctx context.Context, s Set) error {
	return c.create(ctx, okd.MachineSets, "MachineSet",
		fmt.Sprintf(`{name: %q, labels: %s, annotations: %s}`, s.Name, asJSON(s.Labels), asJSON(s.Annotations)),
		fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {set: %q}}, template: {metadata: {labels: {set: %[2]q}}, spec: {providerSpec: {value: %s}}}}`,
			s.Replicas, s.Name, ProviderSpec(c.Region, s.AMI, s.InstanceType)))
}

// AddControlPlane creates the ControlPlaneMachineSet, Active or Inactive.
func (c *Cluster) AddControlPlane(ctx context.Context, ami okd.AMI, state string) error {
	labels := fmt.Sprintf(`{machine.openshift.io/cluster-api-machine-role: master, machine.openshift.io/cluster-api-machine-type: master,
  machine.openshift.io/cluster-api-cluster: %q}`, c.InfraID)
	return c.create(ctx, okd.ControlPlaneSets, "ControlPlaneMachineSet", `{name: cluster}`, fmt.Sprintf(
		`spec: {replicas: 3, state: %s, selector: {matchLabels: %s}, template: {machineType: machines_v1beta1_machine_openshift_io,
  machines_v1beta1_machine_openshift_io: {metadata: {labels: %[2]s}, spec: {providerSpec: {value: %s}}}}}`, state, labels, ProviderSpec(c.Region, ami, "")))
}

// SetAMI edits a MachineSet's image as a person would.
func (c *Cluster) SetAMI(ctx context.Context, name string, ami okd.AMI) error {
	return c.Client.Patch(ctx, okd.MachineSets, name, Object(
		`spec: {template: {spec: {providerSpec: {value: {ami: {id: %s, filters: %s}}}}}}`, cmp.Or(ami.ID, "null"), asJSON(ami.Filters)))
}

// Scale sets a MachineSet's replicas.
func (c *Cluster) Scale(ctx context.Context, name string, replicas int) error {
	return c.Client.Patch(ctx, okd.MachineSets, name, Object(`spec: {replicas: %d}`, replicas))
}

// InstallerFilter is how the installer points at its own copy.
func (c *Cluster) InstallerFilter() okd.AMI {
	return okd.AMI{Filters: []cloud.Filter{{Name: "tag:Name", Values: []string{c.InfraID + "-ami-" + c.Region}}}}
}

// AddInstallerCopy registers the copy that the installer makes of a source.
func (c *Cluster) AddInstallerCopy(source image.Ref) image.Image {
	original, _ := c.ec2.Lookup(c.Account, source)
	tags := c.tags()
	tags["Name"], tags["sourceAMI"], tags["sourceRegion"] = c.InfraID+"-ami-"+c.Region, source.ID, source.Region
	return c.ec2.AddImage(ec2sim.Image{Encrypted: true, Image: image.Image{
		Owner: c.Account,
		Ref:   image.Ref{Region: c.Region}, Name: c.InfraID + "-master", Tags: tags, CopiedFrom: source.ID, Boot: original.Boot,
	}})
}

// Webhook refuses Machines and MachineSets without an image id. It is for kubesim's Admit.
func Webhook(object *unstructured.Unstructured) error {
	at := []string{"spec", "providerSpec", "value", "ami", "id"}
	switch object.GroupVersionKind().GroupKind().String() {
	case "MachineSet.machine.openshift.io":
		at = append([]string{"spec", "template"}, at...)
	case "Machine.machine.openshift.io":
	default:
		return nil
	}
	if id, _, _ := unstructured.NestedString(object.Object, at...); id == "" {
		return errors.New("admission webhook denied the request: providerSpec.ami: Required value: expected providerSpec.ami.id to be populated")
	}
	return nil
}
