// Package capisim plays OKD's Cluster API beside okdsim's Machine API.
//
// Admin and Operator work through the API alone, so they also run on a real API
// server, next to the real controllers of Cluster API and its AWS provider (CAPA).
// Cluster adds stand-ins for those controllers and for admission, on kubesim.
//
// Not played: a Machine's own migration, finalizers, and bootstrap providers,
// which OKD's sets do not use.
package capisim

import (
	"context"
	"encoding/json"
	"errors"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// Namespace holds all of the objects.
const Namespace = "openshift-cluster-api"

const (
	coreGroup  = "cluster.x-k8s.io"
	infraGroup = "infrastructure.cluster.x-k8s.io"
)

// The resources.
var (
	Clusters    = resource(coreGroup, "clusters")
	MachineSets = resource(coreGroup, "machinesets")
	Machines    = resource(coreGroup, "machines")
	AWSClusters = resource(infraGroup, "awsclusters")
	Templates   = resource(infraGroup, "awsmachinetemplates")
	AWSMachines = resource(infraGroup, "awsmachines")
)

func resource(group, plural string) kube.Resource {
	return kube.Resource{Group: group, Version: "v1beta2", Plural: plural, Namespace: Namespace}
}

// The labels and annotations that the controllers act on.
const (
	// LabelOperator marks a template as the operator's own, for the set that it names.
	LabelOperator = "machine.openshift.io/cluster-api-machineset"
	// AnnotationPaused stops an object's controller, whatever its value.
	AnnotationPaused = "cluster.x-k8s.io/paused"
	// AnnotationClonedFrom names an AWSMachine's template.
	AnnotationClonedFrom = "cluster.x-k8s.io/cloned-from-name"

	labelCluster              = "cluster.x-k8s.io/cluster-name"
	labelSet                  = "cluster.x-k8s.io/set-name"
	annotationSkipRemediation = "cluster.x-k8s.io/skip-remediation"
)

// MachineSpec is the spec of a Machine or of a set's template.
type MachineSpec struct {
	ProviderID        string `json:"providerID"`
	InfrastructureRef struct {
		Name string `json:"name"`
	} `json:"infrastructureRef"`
}

// MachineSet is a MachineSet as the API has it.
type MachineSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas int                  `json:"replicas"`
		Selector metav1.LabelSelector `json:"selector"`
		Template struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     MachineSpec       `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status setStatus `json:"status"`
}

type setStatus struct {
	ObservedGeneration int64 `json:"observedGeneration"`
	Replicas           int   `json:"replicas"`
	ReadyReplicas      int   `json:"readyReplicas"`
}

// TemplateName names the set's AWSMachineTemplate.
func (s MachineSet) TemplateName() string { return s.Spec.Template.Spec.InfrastructureRef.Name }

// Machine is a Machine as the API has it.
type Machine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              MachineSpec `json:"spec"`
	Status            struct {
		Phase   string `json:"phase"`
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
	} `json:"status"`
}

// AWSMachineSpec is the part of an AWSMachine's spec that decides a launch.
type AWSMachineSpec struct {
	AMI struct {
		// ID is nil if absent, which CAPA treats otherwise than an empty string.
		ID *string `json:"id"`
	} `json:"ami"`
	InstanceType string `json:"instanceType"`
	InstanceID   string `json:"instanceID"`
	RootVolume   *struct {
		Size int `json:"size"`
	} `json:"rootVolume"`
}

// Image is the image's id, or "".
func (s AWSMachineSpec) Image() string {
	if s.AMI.ID == nil {
		return ""
	}
	return *s.AMI.ID
}

// AWSMachine is an AWSMachine as the API has it.
type AWSMachine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              AWSMachineSpec `json:"spec"`
	Status            struct {
		InstanceState string             `json:"instanceState"`
		FailureReason string             `json:"failureReason"`
		Conditions    []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Template is an AWSMachineTemplate as the API has it.
type Template struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template struct {
			// Spec is whole, since each AWSMachine gets all of it.
			Spec json.RawMessage `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// Machine is the spec of the AWSMachines that the template gives.
func (t Template) Machine() (spec AWSMachineSpec) {
	_ = json.Unmarshal(t.Spec.Template.Spec, &spec) // a missing template gives the zero value
	return spec
}

// Objects is what the namespace holds, by name.
type Objects struct {
	Sets        map[string]MachineSet
	Templates   map[string]Template
	Machines    map[string]Machine
	AWSMachines map[string]AWSMachine
}

// Image is the id that a set's template has, or "".
func (o Objects) Image(set string) string {
	return o.Templates[o.Sets[set].TemplateName()].Machine().Image()
}

// Read lists the namespace.
func Read(ctx context.Context, c *kube.Client) (o Objects, err error) {
	err = errors.Join(
		byName(ctx, c, MachineSets, &o.Sets), byName(ctx, c, Templates, &o.Templates),
		byName(ctx, c, Machines, &o.Machines), byName(ctx, c, AWSMachines, &o.AWSMachines))
	return o, err
}

func byName[T any, P interface {
	*T
	GetName() string
}](ctx context.Context, c *kube.Client, r kube.Resource, into *map[string]T) error {
	*into = map[string]T{}
	return kube.Each(ctx, c, r, func(object T) { (*into)[P(&object).GetName()] = object })
}

// Paused reports whether an object has the annotation that pauses it.
func Paused(meta metav1.ObjectMeta) bool {
	_, paused := meta.Annotations[AnnotationPaused]
	return paused
}

// SetOf names the set that owns a Machine, in either API.
func SetOf(machine metav1.ObjectMeta) string {
	if owner := metav1.GetControllerOfNoCopy(&machine); owner != nil && owner.Kind == "MachineSet" {
		return owner.Name
	}
	return ""
}

func ownedBy(r kube.Resource, kind string, owner metav1.ObjectMeta) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: path.Join(r.Group, r.Version), Kind: kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}}
}

// create posts an object, and fills in the metadata that the server gave it.
func create(ctx context.Context, c *kube.Client, r kube.Resource, kind string, meta *metav1.ObjectMeta, spec json.RawMessage) error {
	type object struct {
		metav1.TypeMeta
		Metadata *metav1.ObjectMeta `json:"metadata"`
		Spec     json.RawMessage    `json:"spec"`
	}
	return c.Create(ctx, r, object{metav1.TypeMeta{APIVersion: path.Join(r.Group, r.Version), Kind: kind}, meta, spec}, &object{Metadata: meta})
}

// remove deletes an object, unless it has gone.
func remove(ctx context.Context, c *kube.Client, r kube.Resource, name string) error {
	if err := c.Delete(ctx, r, name, nil); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

var object = okdsim.Object

func asJSON(value any) []byte {
	data, _ := json.Marshal(value) // plain data
	return data
}
