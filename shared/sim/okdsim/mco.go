package okdsim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/stream"
)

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

// MCOPace is what the real MCO takes for each set, under its client's rate limit.
const MCOPace = 600 * time.Millisecond

// mcoPass is the sets that a pass has yet to reach, as it listed them at its start.
type mcoPass struct {
	sets []MachineSet
	// at is how far the MCO's own time has got.
	at time.Time
}

// MCOBusy reports whether a pass is under way.
func (c *Cluster) MCOBusy() bool { return len(c.pass.sets) > 0 }

// RunMCO syncs the enrolment and, with Fallback, overwrites the enrolled sets.
// A SlowMCO gets as far as the time since the last call allows.
func (c *Cluster) RunMCO(ctx context.Context) error {
	if err := c.syncEnrolment(ctx); err != nil || !c.Fallback {
		return err
	}
	doc, err := stream.Parse("stream", c.Stream)
	if err != nil {
		return err
	}
	amis := doc.AMIs[image.X86]
	id, now := cmp.Or(amis[c.Region].ID, amis["us-east-1"].ID), c.ec2.Now()
	if !c.MCOBusy() {
		err = c.startPass(ctx, id)
	}
	for err == nil && c.MCOBusy() && (!c.SlowMCO || !c.pass.at.Add(MCOPace).After(now)) {
		set := c.pass.sets[0]
		c.pass = mcoPass{c.pass.sets[1:], c.pass.at.Add(MCOPace)}
		if set.AMI().ID != id {
			c.Reverts[set.Name]++
			// Like the real one, it sends no resourceVersion.
			err = c.mco.Patch(ctx, okd.MachineSets, set.Name, Object(`spec: {template: {spec: {providerSpec: {value: {ami: {id: %s, filters: null}}}}}}`, id))
			if apierrors.IsInvalid(err) { // the set has become a mirror
				err = nil
			}
		}
	}
	if !c.MCOBusy() {
		c.pass.at = now
	}
	return err
}

// WakeMCO has an idle MCO's next pass start now, and not at the last call of RunMCO.
func (c *Cluster) WakeMCO() {
	if !c.MCOBusy() {
		c.pass.at = c.ec2.Now()
	}
}

func (c *Cluster) startPass(ctx context.Context, id string) error {
	config, configErr := c.Configuration(ctx)
	sets, setsErr := c.Sets(ctx)
	sets = slices.DeleteFunc(sets, func(set MachineSet) bool {
		return len(set.OwnerReferences) > 0 || set.Paused() || !config.Enrols(set.Labels)
	})
	if slices.ContainsFunc(sets, func(set MachineSet) bool { return set.AMI().ID != id }) {
		c.pass.sets = sets
	}
	return errors.Join(configErr, setsErr)
}

// RunGenerator plays the generator of an Inactive ControlPlaneMachineSet. Before
// 4.21 it makes the set afresh if its image is not that of the masters.
func (c *Cluster) RunGenerator(ctx context.Context, masters okd.AMI) (remade bool, err error) {
	set, err := kube.Get[struct {
		Spec struct {
			State    string `json:"state"`
			Template struct {
				Machine struct {
					Spec MachineSpec `json:"spec"`
				} `json:"machines_v1beta1_machine_openshift_io"`
			} `json:"template"`
		} `json:"spec"`
	}](ctx, c.Client, okd.ControlPlaneSets, "cluster")
	same := set.Spec.Template.Machine.Spec.ProviderSpec.Value.AMI.String() == masters.String()
	if err != nil || set.Spec.State != "Inactive" || same || c.Version >= "4.21" {
		return false, err
	}
	return true, errors.Join(c.Client.Delete(ctx, okd.ControlPlaneSets, "cluster", nil), c.AddControlPlane(ctx, masters, "Inactive"))
}
