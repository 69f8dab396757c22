package capisim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// syncMachine keeps a Machine and its twin in step. Deleting either deletes both.
// A Machine keeps its authority when its set migrates.
func (p pass) syncMachine(ctx context.Context, name string) error {
	twin, hasTwin := p.twinMachines[name]
	machine, hasMachine := p.Machines[name]
	deleting := machine.DeletionTimestamp != nil
	authority := cmp.Or(twin.Status.Authority, twin.Spec.Authority, okdsim.MachineAPI)
	var err error
	switch {
	case p.pairedMachines[name] && (!hasTwin || !hasMachine || deleting):
		return p.deleteMachine(ctx, name)
	case !hasTwin && deleting:
		return nil
	case !hasTwin || authority == okdsim.ClusterAPI && hasMachine:
		err = p.machineToMachineAPI(ctx, machine)
	default:
		err = p.machineToClusterAPI(ctx, twin, authority)
	}
	if _, stuck := errors.AsType[unconvertible](err); stuck {
		return nil
	}
	return err
}

func (p pass) deleteMachine(ctx context.Context, name string) error {
	err := errors.Join(remove(ctx, p.client, okd.Machines, name), remove(ctx, p.client, Machines, name))
	// No controller finalizes a paused mirror, so the operator does.
	if aws := p.AWSMachines[name]; Paused(aws.ObjectMeta) || Paused(p.Machines[name].ObjectMeta) {
		const patch = `metadata: {finalizers: null}`
		err = errors.Join(err, remove(ctx, p.client, AWSMachines, name))
		if len(p.Machines[name].Finalizers) > 0 {
			err = errors.Join(err, p.client.Patch(ctx, Machines, name, object(patch)))
		}
		if len(aws.Finalizers) > 0 {
			err = errors.Join(err, p.client.Patch(ctx, AWSMachines, name, object(patch)))
		}
	}
	return err
}

func (p pass) machineToClusterAPI(ctx context.Context, twin okdsim.Machine, authority okdsim.Authority) error {
	if twin.Status.Authority == "" {
		if err := p.client.PatchStatus(ctx, okd.Machines, twin.Name, object(`status: {authoritativeAPI: %s}`, authority)); err != nil {
			return err
		}
	}
	machine, exists := p.Machines[twin.Name]
	if !exists {
		spec, err := convertProviderSpec(twin.Spec.ProviderSpec.Value)
		if err != nil {
			return err
		}
		meta := metav1.ObjectMeta{Name: twin.Name, Labels: twin.Labels, Annotations: labels.Merge(twin.Annotations, pauseUnless(authority))}
		if len(twin.OwnerReferences) > 0 {
			set, exists := p.Sets[SetOf(twin.ObjectMeta)]
			if !exists {
				return nil // its set has no twin yet, or it belongs to the control plane
			}
			meta.OwnerReferences, meta.Labels = ownedBy(MachineSets, "MachineSet", set.ObjectMeta), labels.Merge(meta.Labels, labels.Set{labelSet: set.Name})
		}
		if err := p.admin.addMachine(ctx, meta, pauseUnless(authority), spec); err != nil {
			return err
		}
	}
	p.pairedMachines[twin.Name] = true
	if id := twin.Spec.ProviderID; id != machine.Spec.ProviderID {
		if err := p.admin.RecordInstance(ctx, twin.Name, path.Base(id)); err != nil {
			return err
		}
	}
	if twin.Status.Phase == machine.Status.Phase {
		return nil
	}
	node := "null"
	if twin.Status.NodeRef != nil {
		node = fmt.Sprintf("{name: %q}", twin.Status.NodeRef.Name)
	}
	return p.client.PatchStatus(ctx, Machines, twin.Name, object(`status: {phase: %s, nodeRef: %s}`, twin.Status.Phase, node))
}

// RecordInstance writes an instance's id into a Machine and its AWSMachine.
func (a Admin) RecordInstance(ctx context.Context, name, instance string) error {
	providerID := fmt.Sprintf("aws:///%sa/%s", a.Region, instance)
	return errors.Join(
		a.Client.Patch(ctx, AWSMachines, name, object(`spec: {instanceID: %s, providerID: %q}`, instance, providerID)),
		a.Client.Patch(ctx, Machines, name, object(`spec: {providerID: %q}`, providerID)))
}

// machineToMachineAPI mirrors a Machine whose set has a twin. EC2's words are not copied.
func (p pass) machineToMachineAPI(ctx context.Context, machine Machine) error {
	twin, hasTwin := p.twinMachines[machine.Name]
	aws, launchable := p.AWSMachines[machine.Spec.InfrastructureRef.Name]
	if !hasTwin {
		set, mirrored := p.twinSets[SetOf(machine.ObjectMeta)]
		if !mirrored || !launchable {
			return nil
		}
		meta := marksForMachineAPI(machine.ObjectMeta)
		meta.OwnerReferences = ownedBy(okd.MachineSets, "MachineSet", set.ObjectMeta)
		if err := create(ctx, p.client, okd.Machines, "Machine", &meta, object(`{authoritativeAPI: ClusterAPI, providerSpec: {value: %s}}`,
			okdsim.ProviderSpec(p.Region, okd.AMI{ID: aws.Spec.Image()}, aws.Spec.InstanceType))); err != nil {
			return refusable(err)
		}
	}
	p.pairedMachines[machine.Name] = true
	if id := machine.Spec.ProviderID; id != twin.Spec.ProviderID {
		if err := p.client.Patch(ctx, okd.Machines, machine.Name, object(`spec: {providerID: %q}`, id)); err != nil {
			return refusable(err)
		}
	}
	phase, node := machine.Status.Phase, "null"
	if phase == "Pending" {
		phase = ""
	}
	if twin.Status.Authority != "" && twin.Status.Phase == phase && twin.Status.ProviderStatus.InstanceState == aws.Status.InstanceState {
		return nil
	}
	if name := machine.Status.NodeRef.Name; name != "" {
		node = fmt.Sprintf("{kind: Node, name: %q}", name)
	}
	creation := `status: "False", reason: MachineCreationFailed, message: See AWSMachine conditions.`
	if aws.Status.InstanceState == "running" {
		creation = `status: "True", reason: MachineCreationSucceeded`
	}
	return p.client.PatchStatus(ctx, okd.Machines, machine.Name, object(`status: {authoritativeAPI: ClusterAPI, phase: %s, nodeRef: %s,
  providerStatus: {instanceId: %s, instanceState: %q, conditions: [{type: MachineCreation, %s, lastTransitionTime: %s}]}}`,
		cmp.Or(phase, "null"), node, cmp.Or(aws.Spec.InstanceID, "null"), aws.Status.InstanceState, creation, asJSON(machine.CreationTimestamp)))
}
