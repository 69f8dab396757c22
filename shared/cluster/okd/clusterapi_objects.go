package okd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

const (
	annotationPaused = clusterAPIGroup + "/paused"
	templateKind     = "AWSMachineTemplate"
)

// controlPlaneLabels each mark a Cluster API Machine as a master, whatever their value.
var controlPlaneLabels = []string{clusterAPIGroup + "/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"}

type clusterAPIMachineSpec struct {
	Cluster        string `json:"clusterName"`
	Zone           string `json:"failureDomain"`
	ProviderID     string `json:"providerID"`
	Infrastructure struct {
		Kind, Name string
	} `json:"infrastructureRef"`
}

type clusterAPISet struct {
	Metadata setMetadata `json:"metadata"`
	Spec     struct {
		Cluster  string               `json:"clusterName"`
		Replicas int                  `json:"replicas"`
		Selector metav1.LabelSelector `json:"selector"`
		Template struct {
			Metadata metadata              `json:"metadata"`
			Spec     clusterAPIMachineSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// narrow reads a set that has authority. twin may be nil.
func (o clusterAPISet) narrow(found clusterAPIObjects, infraID string, twin *MachineSet) MachineSet {
	meta, machine := o.Metadata, o.Spec.Template.Spec
	meta.Owners = slices.DeleteFunc(slices.Clone(meta.Owners), func(owner metav1.OwnerReference) bool { return owner.Kind == "Cluster" })
	set := newSet(meta, o.Spec.Template.Metadata)
	set.Authority, set.Template, set.Replicas, set.Selector = clusterAPI, machine.Infrastructure.Name, o.Spec.Replicas, o.Spec.Selector
	if twin != nil {
		// Marks that name both sets outlast a migration back, and the twin's deletion.
		set.UID, set.MarksFor = twin.UID, twin.UID+" "+meta.UID
		set.Marks, set.Bound = readMarks(meta.metadata, twin.UID, meta.UID), meta.Annotations[rollout.AnnotationUID] == set.MarksFor
		set.Skip, set.Tracker = cmp.Or(set.Skip, twin.Skip), cmp.Or(set.Tracker, twin.Tracker)
	}

	if t, exists := found.templates[set.Template]; exists && machine.Infrastructure.Kind == templateKind {
		set.Spec = t.Spec.Template.Spec.providerSpec(machine.Zone)
		set.RawAMI = nest(nil, templateRef{ID: set.Spec.AMI.ID, Template: set.Template})
	} else {
		set.Invalid = fmt.Sprintf("%s names the %s %s, and there is no such %s.", set.Name, machine.Infrastructure.Kind, set.Template, templateKind)
	}
	switch {
	case o.Spec.Cluster != infraID:
		set.Skip = fmt.Sprintf("%s belongs to another Cluster, %s.", set.Name, o.Spec.Cluster)
	case found.paused[o.Spec.Cluster]:
		set.suspend("The Cluster of " + set.Name + " is paused.")
	case meta.paused():
		set.suspend(set.Name + " has the annotation " + annotationPaused + ".")
	}
	return set
}

func (m metadata) paused() bool {
	_, paused := m.Annotations[annotationPaused]
	return paused
}

// awsMachineSpec is the part of an AWSMachine, or of its template, that decides what boots.
type awsMachineSpec struct {
	AMI struct {
		ID string `json:"id"`
	} `json:"ami"`
	InstanceID   string      `json:"instanceID"`
	InstanceType string      `json:"instanceType"`
	Root         awsVolume   `json:"rootVolume"`
	Volumes      []awsVolume `json:"nonRootVolumes"`
}

type awsVolume struct {
	DeviceName string `json:"deviceName"`
	Size       int    `json:"size"`
}

// providerSpec says the same in the Machine API's terms, by which every set is judged.
func (a awsMachineSpec) providerSpec(zone string) ProviderSpec {
	spec := ProviderSpec{AMI: AMI{ID: a.AMI.ID}, InstanceType: a.InstanceType}
	spec.Placement.Zone = zone
	for _, v := range append([]awsVolume{{Size: a.Root.Size}}, a.Volumes...) {
		device := BlockDevice{DeviceName: v.DeviceName}
		device.EBS.VolumeSize = v.Size
		spec.BlockDevices = append(spec.BlockDevices, device)
	}
	return spec
}

type clusterAPIMachine struct {
	Metadata metadata              `json:"metadata"`
	Spec     clusterAPIMachineSpec `json:"spec"`
	Status   struct {
		NodeRef   struct{ Name string } `json:"nodeRef"`
		Addresses []struct{}            `json:"addresses"`
	} `json:"status"`
}

type awsMachine struct {
	Metadata struct {
		Name        string `json:"name"`
		Annotations struct {
			Paused *string `json:"cluster.x-k8s.io/paused"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec   awsMachineSpec `json:"spec"`
	Status struct {
		FailureReason  string `json:"failureReason"`
		FailureMessage string `json:"failureMessage"`
		Conditions     []struct {
			Type, Status, Reason, Message string
			LastTransitionTime            time.Time
		} `json:"conditions"`
	} `json:"status"`
}

// narrow takes the evidence from the AWSMachine: the Machine never turns Failed, and has none of EC2's words.
func (o clusterAPIMachine) narrow(found clusterAPIObjects) Machine {
	aws, exists := found.awsMachines[o.Spec.Infrastructure.Name]
	m := newMachine(o.Metadata)
	m.Authority, m.AMI.ID, m.InstanceID, m.NodeName = clusterAPI, aws.Spec.AMI.ID, aws.Spec.InstanceID, o.Status.NodeRef.Name
	m.noteLaunch(o.Spec.ProviderID, len(o.Status.Addresses) > 0)
	m.Failed, m.Error = aws.Status.FailureReason != "", aws.Status.FailureMessage
	for _, c := range aws.Status.Conditions {
		switch {
		case c.Type != "InstanceReady":
		case c.Reason == "InstanceProvisionFailed" && !m.Launched:
			m.Error = cmp.Or(m.Error, c.Message)
		case c.Reason == "InstanceTerminated":
			m.Failed, m.Error = true, cmp.Or(m.Error, "its instance was terminated")
		case (c.Status == "True" || c.Reason == "InstanceNotReady") && c.LastTransitionTime.After(m.Created):
			m.LaunchedAt = c.LastTransitionTime
		}
	}
	m.ImageFault = exists && !m.Launched && (m.AMI.ID == "" || imageFault.MatchString(m.Error))
	m.Suspended = o.Metadata.paused() || aws.Metadata.Annotations.Paused != nil || found.paused[o.Spec.Cluster]
	m.Guarded = !exists
	for key := range o.Metadata.Labels {
		m.Guarded = m.Guarded || slices.Contains(controlPlaneLabels, key)
	}
	for key := range o.Metadata.Annotations {
		m.Guarded = m.Guarded || strings.Contains(key, ".delete.hook.machine."+clusterAPIGroup)
	}
	return m
}
