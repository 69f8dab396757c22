package okdsim

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
)

// Authority says which API's controllers act on a set or a Machine. It is empty where there is only one.
type Authority string

// The authorities.
const (
	MachineAPI Authority = "MachineAPI"
	ClusterAPI Authority = "ClusterAPI"
	Migrating  Authority = "Migrating"
)

// MachineSpec is the spec of a Machine or of a set's template.
type MachineSpec struct {
	Authority    Authority `json:"authoritativeAPI"`
	ProviderID   string    `json:"providerID"`
	ProviderSpec struct {
		Value okd.ProviderSpec `json:"value"`
	} `json:"providerSpec"`
}

// MachineSet is a MachineSet as the API has it.
type MachineSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Authority Authority            `json:"authoritativeAPI"`
		Replicas  int                  `json:"replicas"`
		Selector  metav1.LabelSelector `json:"selector"`
		Template  struct {
			Spec MachineSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Authority              Authority          `json:"authoritativeAPI"`
		SynchronizedGeneration int64              `json:"synchronizedGeneration"`
		Conditions             []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Paused reports whether the Machine API leaves the set alone.
func (s MachineSet) Paused() bool {
	return cmp.Or(s.Status.Authority, s.Spec.Authority, MachineAPI) != MachineAPI
}

// AMI is the template's image.
func (s MachineSet) AMI() okd.AMI { return s.Spec.Template.Spec.ProviderSpec.Value.AMI }

// Machine is a Machine as the API has it.
type Machine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              MachineSpec `json:"spec"`
	Status            struct {
		Phase        string    `json:"phase"`
		ErrorMessage string    `json:"errorMessage"`
		Authority    Authority `json:"authoritativeAPI"`
		NodeRef      *struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		ProviderStatus struct {
			InstanceState string `json:"instanceState"`
		} `json:"providerStatus"`
	} `json:"status"`
}

// Sets lists the MachineSets.
func (c *Cluster) Sets(ctx context.Context) ([]MachineSet, error) {
	return kube.List[MachineSet](ctx, c.Client, okd.MachineSets)
}

// Set reads one MachineSet.
func (c *Cluster) Set(ctx context.Context, name string) (MachineSet, error) {
	return kube.Get[MachineSet](ctx, c.Client, okd.MachineSets, name)
}

// Machines lists the Machines.
func (c *Cluster) Machines(ctx context.Context) ([]Machine, error) {
	return kube.List[Machine](ctx, c.Client, okd.Machines)
}
