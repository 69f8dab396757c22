package okdsim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// MachineSpec is the spec of a Machine or of a set's template.
type MachineSpec struct {
	ProviderID   string `json:"providerID"`
	ProviderSpec struct {
		Value okd.ProviderSpec `json:"value"`
	} `json:"providerSpec"`
}

// MachineSet is a MachineSet as the API has it.
type MachineSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas int `json:"replicas"`
		Template struct {
			Spec MachineSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// AMI is the template's image.
func (s MachineSet) AMI() okd.AMI { return s.Spec.Template.Spec.ProviderSpec.Value.AMI }

// Machine is a Machine as the API has it.
type Machine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              MachineSpec `json:"spec"`
	Status            struct {
		Phase        string `json:"phase"`
		ErrorMessage string `json:"errorMessage"`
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

// RunMachineAPI makes the Machines that sets lack, and launches them. It returns
// the ids for which the provider's DescribeImages failed.
func (c *Cluster) RunMachineAPI(ctx context.Context) (notFound []string, err error) {
	sets, setsErr := c.Sets(ctx)
	machines, machinesErr := c.Machines(ctx)
	if err := errors.Join(setsErr, machinesErr); err != nil {
		return nil, err
	}
	replicas := map[string]int{}
	for _, m := range machines {
		replicas[m.Labels["set"]]++ // a Failed Machine counts too
	}
	for _, set := range sets {
		// Without an id the webhook refuses the Machine, and no launch is tried.
		for n := replicas[set.Name]; n < set.Spec.Replicas && set.AMI().ID != ""; n++ {
			launched, err := c.addMachine(ctx, set)
			if err != nil {
				return nil, err
			}
			if !launched {
				notFound = append(notFound, set.AMI().ID)
			}
		}
	}
	return notFound, nil
}

func (c *Cluster) addMachine(ctx context.Context, set MachineSet) (launched bool, err error) {
	c.serial++
	name, id := fmt.Sprintf("%s-%05d", set.Name, c.serial), set.AMI().ID
	img, visible := c.ec2.Lookup(ec2sim.Account, image.Ref{Region: c.Region, ID: id})
	var providerID, status string
	failed := func(message string) string {
		return fmt.Sprintf(`{phase: Failed, errorReason: InvalidConfiguration, errorMessage: %q}`, message)
	}
	switch {
	case !visible:
		status = failed(fmt.Sprintf("error getting blockDeviceMappings: error describing AMI: InvalidAMIID.NotFound: The image id '[%s]' does not exist", id))
	case img.State != image.Available:
		status = failed(fmt.Sprintf("error launching instance: AMI '%s' is %s, and cannot be run", id, img.State))
	default:
		instance := c.ec2.AddInstance(ec2sim.Instance{Region: c.Region, ImageID: id, Tags: c.tags()})
		providerID, launched = fmt.Sprintf("providerID: aws:///%sa/%s, ", c.Region, instance), true
		status = fmt.Sprintf(`{phase: Running, providerStatus: {instanceId: %s}, nodeRef: {kind: Node, name: %s}}`, instance, name)
		if slices.Contains(c.NeverJoins, id) {
			status = fmt.Sprintf(`{phase: Provisioned, providerStatus: {instanceId: %s}}`, instance)
		}
	}
	err = c.create(ctx, okd.Machines, "Machine", fmt.Sprintf(
		`{name: %s, labels: {set: %q, machine.openshift.io/cluster-api-machine-role: worker},
  ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: %[2]q, uid: %q, controller: true}]}`, name, set.Name, set.UID),
		fmt.Sprintf(`spec: {%sproviderSpec: {value: %s}}`, providerID, c.providerSpec(set.AMI(), set.Spec.Template.Spec.ProviderSpec.Value.InstanceType)))
	if err != nil {
		return false, err
	}
	return launched, c.Client.PatchStatus(ctx, okd.Machines, name, Object("status: %s", status))
}

// Configuration is MachineConfiguration as the API has it.
type Configuration struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		BootImages json.RawMessage `json:"managedBootImages"`
	} `json:"spec"`
	Status struct {
		BootImages struct {
			Managers []struct {
				Resource  string `json:"resource"`
				Selection struct {
					Mode    string `json:"mode"`
					Partial struct {
						Selector metav1.LabelSelector `json:"machineResourceSelector"`
					} `json:"partial"`
				} `json:"selection"`
			} `json:"machineManagers"`
		} `json:"managedBootImagesStatus"`
	} `json:"status"`
}

// Configuration reads MachineConfiguration.
func (c *Cluster) Configuration(ctx context.Context) (Configuration, error) {
	return kube.Get[Configuration](ctx, c.Client, okd.MachineConfigurations, "cluster")
}

// Enrols reports whether the MCO updates the boot image of a set with these labels.
func (c Configuration) Enrols(set labels.Set) bool {
	for _, m := range c.Status.BootImages.Managers {
		selector, err := metav1.LabelSelectorAsSelector(&m.Selection.Partial.Selector)
		if m.Resource == "machinesets" {
			return m.Selection.Mode == "All" || m.Selection.Mode == "Partial" && err == nil && selector.Matches(set)
		}
	}
	return false
}

// syncEnrolment copies the spec into the status, or the default for AWS.
func (c *Cluster) syncEnrolment(ctx context.Context) error {
	const all = `{machineManagers: [{resource: machinesets, apiGroup: machine.openshift.io, selection: {mode: All}}]}`
	config, err := c.Configuration(ctx)
	if err != nil {
		return err
	}
	return c.mco.PatchStatus(ctx, okd.MachineConfigurations, "cluster", Object(
		`status: {observedGeneration: %d, managedBootImagesStatus: %s}`, config.Generation, cmp.Or(string(config.Spec.BootImages), all)))
}

// RunMCO syncs the enrolment and, with Fallback, overwrites the enrolled sets.
func (c *Cluster) RunMCO(ctx context.Context) error {
	if err := c.syncEnrolment(ctx); err != nil || !c.Fallback {
		return err
	}
	config, configErr := c.Configuration(ctx)
	sets, setsErr := c.Sets(ctx)
	doc, streamErr := stream.Parse("stream", c.Stream)
	if err := errors.Join(configErr, setsErr, streamErr); err != nil {
		return err
	}
	amis := doc.AMIs[image.X86]
	id := cmp.Or(amis[c.Region].ID, amis["us-east-1"].ID)
	for _, set := range sets {
		if set.AMI().ID == id || len(set.OwnerReferences) > 0 || !config.Enrols(set.Labels) {
			continue
		}
		err := c.mco.Patch(ctx, okd.MachineSets, set.Name, Object(
			`{metadata: {resourceVersion: %q}, spec: {template: {spec: {providerSpec: {value: {ami: {id: %s, filters: null}}}}}}}`, set.ResourceVersion, id))
		if err == nil {
			c.Reverts[set.Name]++
		} else if !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}
