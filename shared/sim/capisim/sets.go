package capisim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/client/kube"
)

// nodeStartupTimeout is a MachineHealthCheck's default.
const nodeStartupTimeout = 10 * time.Minute

// checkHealth deletes the Machines that have had no Ready node for too long, and the evidence with them.
func (c *Cluster) checkHealth(ctx context.Context, o Objects) (err error) {
	if !c.okd.HealthCheck {
		return nil
	}
	for _, name := range names(o.Machines) {
		m := o.Machines[name]
		_, exempt := m.Annotations[annotationSkipRemediation]
		set, owned := o.Sets[SetOf(m.ObjectMeta)]
		if owned && !exempt && !Paused(m.ObjectMeta) && !Paused(set.ObjectMeta) && !c.Ready(name) && c.ec2.Now().Sub(m.CreationTimestamp.Time) >= nodeStartupTimeout {
			err = errors.Join(err, remove(ctx, c.controllers.Client, Machines, name))
		}
	}
	return err
}

// scaleSets is the MachineSet controller. It never replaces a Machine because the template has changed.
func (c *Cluster) scaleSets(ctx context.Context, o Objects) (err error) {
	bySet := map[string][]Machine{}
	for _, name := range names(o.Machines) {
		m := o.Machines[name]
		owner := SetOf(m.ObjectMeta)
		if _, exists := o.Sets[owner]; owner != "" && !exists { // garbage collection
			err = errors.Join(err, remove(ctx, c.controllers.Client, Machines, name))
		}
		if len(m.OwnerReferences) == 0 {
			var adoptErr error
			owner, adoptErr = c.adopt(ctx, o, m)
			err = errors.Join(err, adoptErr)
		}
		bySet[owner] = append(bySet[owner], m)
	}
	for _, name := range names(o.Sets) {
		if set := o.Sets[name]; !Paused(set.ObjectMeta) {
			err = errors.Join(err, c.claim(ctx, MachineSets, set.ObjectMeta), c.claim(ctx, Templates, o.Templates[set.TemplateName()].ObjectMeta),
				c.scale(ctx, set, bySet[name], o.Templates))
		}
	}
	return err
}

// claim makes the Cluster an owner of a set, or of the template that it names.
func (c *Cluster) claim(ctx context.Context, r kube.Resource, meta metav1.ObjectMeta) error {
	if meta.Name == "" || len(meta.OwnerReferences) > 0 {
		return nil
	}
	return c.controllers.Client.Patch(ctx, r, meta.Name, object(
		`metadata: {ownerReferences: [{apiVersion: %s/%s, kind: Cluster, name: %q, uid: %q}]}`, Clusters.Group, Clusters.Version, c.InfraID, c.uid))
}

// adopt gives a Machine with no owner to the first set that selects it.
func (c *Cluster) adopt(ctx context.Context, o Objects, m Machine) (owner string, err error) {
	for _, name := range names(o.Sets) {
		set := o.Sets[name]
		if selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector); err == nil && !Paused(set.ObjectMeta) && selector.Matches(labels.Set(m.Labels)) {
			c.okd.Adoptions++
			return name, c.controllers.Client.Patch(ctx, Machines, m.Name, object(`metadata: {ownerReferences: %s}`, asJSON(ownedBy(MachineSets, "MachineSet", set.ObjectMeta))))
		}
	}
	return "", nil
}

func (c *Cluster) scale(ctx context.Context, set MachineSet, machines []Machine, templates map[string]Template) (err error) {
	// Scaling down takes the Machines with no node first.
	slices.SortStableFunc(machines, func(a, b Machine) int { return cmp.Compare(b.Status.NodeRef.Name, a.Status.NodeRef.Name) })
	status := setStatus{ObservedGeneration: set.Generation}
	for i, m := range machines {
		if i >= set.Spec.Replicas {
			err = errors.Join(err, remove(ctx, c.controllers.Client, Machines, m.Name))
			continue
		}
		status.Replicas++
		if c.Ready(m.Name) || c.okd.Ready(m.Name) {
			status.ReadyReplicas++
		}
	}
	// Without its template a set makes no Machine at all.
	for template, exists := templates[set.TemplateName()]; exists && status.Replicas < set.Spec.Replicas; status.Replicas++ {
		c.serial++
		err = errors.Join(err, c.controllers.addMachine(ctx, metav1.ObjectMeta{
			Name:            fmt.Sprintf("%s-c%04d", set.Name, c.serial),
			Labels:          labels.Merge(set.Spec.Template.Metadata.Labels, labels.Set{labelSet: set.Name}),
			Annotations:     set.Spec.Template.Metadata.Annotations,
			OwnerReferences: ownedBy(MachineSets, "MachineSet", set.ObjectMeta),
		}, labels.Set{AnnotationClonedFrom: template.Name}, template.Spec.Template.Spec))
	}
	if err != nil || status == set.Status {
		return err
	}
	return c.controllers.Client.PatchStatus(ctx, MachineSets, set.Name, object(`status: %s`, asJSON(status)))
}
