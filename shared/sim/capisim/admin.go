package capisim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// Admin does what the installer or a person does.
type Admin struct {
	Client          *kube.Client
	InfraID, Region string
}

// Set describes a MachineSet that has no twin.
type Set struct {
	Name string
	// AMI may be empty, as the installer left it outside us-east-1. NoID leaves the field out.
	AMI  string
	NoID bool
	// Template names one that exists. By default the set gets its own, of the same name.
	Template            string
	InstanceType        string // default m6i.xlarge
	Replicas            int
	Labels, Annotations map[string]string
}

// AddSet creates a set as the installer does.
func (a Admin) AddSet(ctx context.Context, s Set) error {
	if s.Template == "" {
		s.Template = s.Name
		id := &s.AMI
		if s.NoID {
			id = nil
		}
		if err := a.addTemplate(ctx, metav1.ObjectMeta{Name: s.Name}, awsMachineSpec(id, s.InstanceType, 120)); err != nil {
			return err
		}
	}
	meta := metav1.ObjectMeta{Name: s.Name, Labels: s.Labels, Annotations: s.Annotations}
	return a.addSet(ctx, meta, s.Replicas, labels.Set{"set": s.Name}, s.Template)
}

// AddTemplate creates a template with an image.
func (a Admin) AddTemplate(ctx context.Context, meta metav1.ObjectMeta, ami string) error {
	return a.addTemplate(ctx, meta, awsMachineSpec(&ami, "", 120))
}

// CopyTemplate creates a template that is another's with a new image.
func (a Admin) CopyTemplate(ctx context.Context, of Template, meta metav1.ObjectMeta, ami string) error {
	spec, err := jsonpatch.MergePatch(of.Spec.Template.Spec, object(`ami: {id: %q}`, ami))
	if err != nil {
		return err
	}
	return a.addTemplate(ctx, meta, spec)
}

// Repoint gives a set another template.
func (a Admin) Repoint(ctx context.Context, set, template string) error {
	return a.Client.Patch(ctx, MachineSets, set, object(`spec: {template: {spec: {infrastructureRef: {name: %q}}}}`, template))
}

// Scale sets a set's replicas.
func (a Admin) Scale(ctx context.Context, set string, replicas int) error {
	return a.Client.Patch(ctx, MachineSets, set, object(`spec: {replicas: %d}`, replicas))
}

// Pause sets or removes the annotation that pauses a set.
func (a Admin) Pause(ctx context.Context, set string, paused bool) error {
	value := "null"
	if paused {
		value = `""`
	}
	return a.Client.Patch(ctx, MachineSets, set, object(`metadata: {annotations: {%s: %s}}`, AnnotationPaused, value))
}

// SetAuthority asks the operator to migrate a Machine API set.
func (a Admin) SetAuthority(ctx context.Context, set string, to okdsim.Authority) error {
	return a.Client.Patch(ctx, okd.MachineSets, set, object(`spec: {authoritativeAPI: %s}`, to))
}

// SetMachineAuthority says which API launches the Machines that a Machine API set makes.
func (a Admin) SetMachineAuthority(ctx context.Context, set string, to okdsim.Authority) error {
	return a.Client.Patch(ctx, okd.MachineSets, set, object(`spec: {template: {spec: {authoritativeAPI: %s}}}`, to))
}

func (a Admin) addTemplate(ctx context.Context, meta metav1.ObjectMeta, spec json.RawMessage) error {
	return create(ctx, a.Client, Templates, "AWSMachineTemplate", &meta, fmt.Appendf(nil, `{"template": {"spec": %s}}`, spec))
}

func (a Admin) addSet(ctx context.Context, meta metav1.ObjectMeta, replicas int, selector labels.Set, template string) error {
	meta.Labels, selector = a.inCluster(meta.Labels), a.inCluster(selector)
	return create(ctx, a.Client, MachineSets, "MachineSet", &meta, object(
		`{clusterName: %q, replicas: %d, selector: {matchLabels: %s}, template: {metadata: {labels: %[3]s}, spec: %s}}`,
		a.InfraID, replicas, asJSON(selector), a.machineSpec("AWSMachineTemplate", template)))
}

func (a Admin) inCluster(own labels.Set) labels.Set {
	return labels.Merge(own, labels.Set{labelCluster: a.InfraID})
}

func (a Admin) machineSpec(kind, name string) json.RawMessage {
	return fmt.Appendf(nil, `{"clusterName": %q, "failureDomain": "%sa", "bootstrap": {"dataSecretName": "worker-user-data"},
"infrastructureRef": {"apiGroup": %q, "kind": %q, "name": %q}}`, a.InfraID, a.Region, infraGroup, kind, name)
}

// addMachine creates a Machine and the AWSMachine that it owns.
func (a Admin) addMachine(ctx context.Context, meta metav1.ObjectMeta, annotations labels.Set, spec json.RawMessage) error {
	meta.Labels = a.inCluster(meta.Labels)
	if err := create(ctx, a.Client, Machines, "Machine", &meta, a.machineSpec("AWSMachine", meta.Name)); err != nil {
		return err
	}
	return create(ctx, a.Client, AWSMachines, "AWSMachine", &metav1.ObjectMeta{
		Name: meta.Name, Labels: meta.Labels, Annotations: annotations, OwnerReferences: ownedBy(Machines, "Machine", meta),
	}, spec)
}

func awsMachineSpec(id *string, instanceType string, rootGiB int) json.RawMessage {
	ami, root := "{}", ""
	if id != nil {
		ami = fmt.Sprintf(`{"id": %q}`, *id)
	}
	if rootGiB > 0 {
		root = fmt.Sprintf(`, "rootVolume": {"size": %d, "type": "gp3", "encrypted": true}`, rootGiB)
	}
	return fmt.Appendf(nil, `{"ami": %s, "instanceType": %q, "ignition": {"version": "3.4", "storageType": "UnencryptedUserData"}%s}`,
		ami, cmp.Or(instanceType, "m6i.xlarge"), root)
}
