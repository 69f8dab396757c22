package okd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

// MachineSet is a MachineSet of either API, or the ControlPlaneMachineSet.
type MachineSet struct {
	Name, UID, ResourceVersion string
	Generation                 int64
	Replicas                   int
	Labels                     map[string]string
	Marks                      rollout.Marks
	// Marked says that it has some mark, and Bound that its marks name a UID, this set's or another's.
	Marked, Bound bool
	// MarksFor is the UID that new marks name, or both UIDs of a Cluster API set that has a twin.
	MarksFor string
	Spec     ProviderSpec
	// Template names a Cluster API set's AWSMachineTemplate, from which Spec is taken.
	Template string
	// RawAMI is the ami object as stored, unknown fields too, or else a templateRef.
	RawAMI json.RawMessage
	// RawSpec is all of the provider spec, from which a canary is made.
	RawSpec  json.RawMessage
	Selector metav1.LabelSelector
	// Invalid says why the provider spec cannot be read.
	Invalid string
	// Skip says why amiferry must leave the set alone.
	Skip     string
	Arch     image.Arch // "" if no annotation gives it
	OSStream string
	// Tracker is the GitOps tool that would undo a patch.
	Tracker string
	// ByMCO says that the machine config operator wrote the present image.
	ByMCO bool
	// Suspended says that the cause of Skip is a pause or a migration, so that the set is still judged.
	Suspended bool
	// TwinImage is the id that its twin names while it migrates, if that is another.
	TwinImage string
	Authority authority
	// StatesAuthority is false where the cluster cannot migrate sets, and so makes no twins.
	StatesAuthority bool

	ControlPlane, Inactive bool
}

// Object names the set in findings.
func (s MachineSet) Object() string {
	if s.ControlPlane {
		return "controlplanemachineset/" + s.Name
	}
	return "machineset/" + s.Name
}

// Named implements rollout.Named.
func (s MachineSet) Named() (name, skip string) { return s.Name, s.Skip }

func (s MachineSet) resource() kube.Resource {
	switch {
	case s.ControlPlane:
		return ControlPlaneSets
	case s.Authority == clusterAPI:
		return ClusterAPISets
	}
	return MachineSets
}

func (s *MachineSet) suspend(why string) {
	if s.Skip == "" {
		s.Skip, s.Suspended = why, true
	}
}

// twinned reports whether it is a Cluster API set that has a twin.
func (s MachineSet) twinned() bool { return s.MarksFor != s.UID }

func (s MachineSet) optedOut() bool { return s.Labels[LabelHeld] != "" }

type metadata struct {
	Name            string                  `json:"name"`
	UID             string                  `json:"uid"`
	ResourceVersion string                  `json:"resourceVersion"`
	Generation      int64                   `json:"generation"`
	Created         time.Time               `json:"creationTimestamp"`
	Deleted         *time.Time              `json:"deletionTimestamp"`
	Labels          map[string]string       `json:"labels"`
	Annotations     map[string]string       `json:"annotations"`
	Finalizers      []string                `json:"finalizers"`
	Owners          []metav1.OwnerReference `json:"ownerReferences"`
}

// setMetadata also says who has written the object.
type setMetadata struct {
	metadata
	ManagedFields []managedFields `json:"managedFields"`
}

// rawProviderSpec defers decoding: the API does not validate a provider spec,
// and one bad object must not fail its whole page.
type rawProviderSpec struct {
	Value json.RawMessage `json:"value"`
}

type machineTemplate struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		ProviderSpec rawProviderSpec `json:"providerSpec"`
	} `json:"spec"`
}

type machineSetObject struct {
	Metadata setMetadata `json:"metadata"`
	Spec     struct {
		Authority string               `json:"authoritativeAPI"`
		Replicas  int                  `json:"replicas"`
		Selector  metav1.LabelSelector `json:"selector"`
		State     string               `json:"state"`
		Template  struct {
			machineTemplate
			ControlPlane *machineTemplate `json:"machines_v1beta1_machine_openshift_io"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Authority string `json:"authoritativeAPI"`
	} `json:"status"`
}

const (
	labelOSStream  = "machineconfiguration.openshift.io/osstream"
	labelOS        = "machine.openshift.io/os-id"
	annotationArch = "capacity.cluster-autoscaler.kubernetes.io/labels"
)

func (o machineSetObject) narrow() MachineSet {
	template, cp := o.Spec.Template.machineTemplate, o.Spec.Template.ControlPlane
	if cp != nil {
		template = *cp
	}
	set := newSet(o.Metadata, template.Metadata)
	set.ControlPlane, set.Inactive = cp != nil, cp != nil && o.Spec.State == "Inactive"
	set.Authority, set.ByMCO = authorityOf(o.Spec.Authority, o.Status.Authority), writtenByMCO(o.Metadata.ManagedFields)
	set.StatesAuthority = cmp.Or(o.Spec.Authority, o.Status.Authority) != ""

	var raw struct {
		AMI json.RawMessage `json:"ami"`
	}
	value := template.Spec.ProviderSpec.Value
	if err := cmp.Or(json.Unmarshal(value, &raw), json.Unmarshal(value, &set.Spec)); err != nil {
		set.Invalid = fmt.Sprintf("The provider spec of %s cannot be read: %v.", set.Name, err)
	}
	set.RawAMI, set.RawSpec, set.Replicas, set.Selector = raw.AMI, value, o.Spec.Replicas, o.Spec.Selector
	return set
}

// newSet reads what both APIs keep in a set's metadata, and in that of its Machines.
func newSet(meta setMetadata, template metadata) MachineSet {
	set := MachineSet{Name: meta.Name, UID: meta.UID, MarksFor: meta.UID, ResourceVersion: meta.ResourceVersion, Generation: meta.Generation, Labels: meta.Labels}
	notes := meta.Annotations
	set.Marks, set.Marked, set.Bound = readMarks(meta.metadata, meta.UID), codec.Marked(notes), notes[rollout.AnnotationUID] != ""
	set.OSStream, set.Tracker = cmp.Or(meta.Labels[labelOSStream], template.Labels[labelOSStream]), tracker(meta)
	for label := range strings.SplitSeq(notes[annotationArch], ",") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(label), "kubernetes.io/arch="); ok {
			set.Arch, _ = image.ParseArch(value)
		}
	}
	switch {
	case rollout.Ignored(notes):
		set.Skip = set.Name + " has the annotation " + rollout.AnnotationIgnore + "."
	case meta.Deleted != nil:
		set.Skip = set.Name + " is being deleted."
	case len(meta.Owners) > 0:
		set.Skip = fmt.Sprintf("%s belongs to %s %s.", set.Name, meta.Owners[0].Kind, meta.Owners[0].Name)
	case strings.EqualFold(cmp.Or(template.Labels[labelOS], meta.Labels[labelOS]), "Windows"):
		set.Skip = set.Name + " runs Windows."
	}
	return set
}
