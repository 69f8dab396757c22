package capisim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// OperatorManager is the operator's name in managedFields.
const OperatorManager = "machine-api-migration"

// Operator plays OpenShift's cluster-capi-operator, which keeps each Machine API
// set and Machine in step with its twin. Of a provider spec it converts the
// image, the instance type and the root volume.
type Operator struct {
	InfraID, Region string
	// Stalled leaves a set that is Migrating so.
	Stalled bool

	client *kube.Client
	// The names that have had both twins. They stand in for the finalizer through
	// which the operator learns of a deletion.
	pairedSets, pairedMachines map[string]bool
}

// NewOperator connects. On a real server the policies exempt only the user
// system:serviceaccount:openshift-cluster-api:capi-controllers.
func NewOperator(api *rest.Config) (*Operator, error) {
	client, err := okdsim.ClientAs(api, OperatorManager)
	return &Operator{client: client, pairedSets: map[string]bool{}, pairedMachines: map[string]bool{}}, err
}

// pass is one reconcile of everything, from one reading.
type pass struct {
	*Operator
	Objects
	admin        Admin
	twinSets     map[string]okdsim.MachineSet
	twinMachines map[string]okdsim.Machine
	// labelled names the templates with LabelOperator, by its value.
	labelled map[string][]string
}

// Run makes one pass. A migration takes two, and a write that lost a race waits for the next.
func (o *Operator) Run(ctx context.Context) error {
	p := pass{Operator: o, admin: Admin{o.client, o.InfraID, o.Region}, labelled: map[string][]string{}}
	var err error
	p.Objects, err = Read(ctx, o.client)
	if err := errors.Join(err, byName(ctx, o.client, okd.MachineSets, &p.twinSets), byName(ctx, o.client, okd.Machines, &p.twinMachines)); err != nil {
		return err
	}
	for _, name := range names(p.Templates) {
		if set := p.Templates[name].Labels[LabelOperator]; set != "" {
			p.labelled[set] = append(p.labelled[set], name)
		}
	}
	var errs []error
	for _, name := range union(p.twinSets, o.pairedSets) {
		errs = append(errs, p.syncSet(ctx, name))
	}
	for _, name := range union(p.twinMachines, p.Machines) {
		errs = append(errs, p.syncMachine(ctx, name))
	}
	return errors.Join(slices.DeleteFunc(errs, lostRace)...)
}

func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
}

func names[T any](objects map[string]T) []string { return slices.Sorted(maps.Keys(objects)) }

func union[A, B any](a map[string]A, b map[string]B) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(names(a), names(b)...))))
}

// unconvertible is why the operator cannot sync an object. It goes into the Synchronized condition.
type unconvertible struct{ error }

func (p pass) syncSet(ctx context.Context, name string) error {
	twin, hasTwin := p.twinSets[name]
	set, hasSet := p.Sets[name]
	if p.pairedSets[name] && (!hasTwin || !hasSet || set.DeletionTimestamp != nil) {
		delete(p.pairedSets, name)
		if hasSet && set.DeletionTimestamp == nil && !Paused(set.ObjectMeta) {
			return nil // only the mirror was deleted, and the set goes on with no twin
		}
		return errors.Join(remove(ctx, p.client, okd.MachineSets, name), remove(ctx, p.client, MachineSets, name), p.deleteTemplates(ctx, name, ""))
	}
	wanted := cmp.Or(twin.Spec.Authority, okdsim.MachineAPI)
	var err error
	generation := twin.Generation
	switch authority := twin.Status.Authority; {
	case authority == okdsim.Migrating:
		return p.finishMigration(ctx, twin, wanted)
	case cmp.Or(authority, wanted) == okdsim.ClusterAPI && hasSet:
		generation, err = set.Generation, p.setToMachineAPI(ctx, set, twin)
	default:
		err = p.setToClusterAPI(ctx, twin, cmp.Or(authority, wanted))
	}
	_, stuck := errors.AsType[unconvertible](err)
	if err != nil && !stuck {
		return err
	}
	if hasSet || !stuck {
		p.pairedSets[name] = true
	}
	authority := cmp.Or(twin.Status.Authority, wanted)
	if authority != wanted && !stuck {
		authority = okdsim.Migrating
	}
	return p.report(ctx, twin, authority, generation, err)
}

// report writes the twin's status, if that has changed.
func (p pass) report(ctx context.Context, twin okdsim.MachineSet, authority okdsim.Authority, generation int64, failure error) error {
	synchronized, reason, message := metav1.ConditionTrue, "ResourceSynchronized", ""
	if failure != nil {
		synchronized, reason, message, generation = metav1.ConditionFalse, "FailedToConvert", failure.Error(), twin.Status.SynchronizedGeneration
	}
	if was := twin.Status; was.Authority == authority && was.SynchronizedGeneration == generation &&
		slices.ContainsFunc(was.Conditions, func(c metav1.Condition) bool { return c.Type == "Synchronized" && c.Status == synchronized }) {
		return nil
	}
	return p.client.PatchStatus(ctx, okd.MachineSets, twin.Name, object(`status: {authoritativeAPI: %s, synchronizedGeneration: %d, conditions: [
  {type: Synchronized, status: %q, reason: %s, message: %q, lastTransitionTime: %s}, {type: Paused, status: %q, lastTransitionTime: %[6]s}]}`,
		authority, generation, synchronized, reason, message, asJSON(twin.CreationTimestamp), conditionStatus(authority != okdsim.MachineAPI)))
}

func conditionStatus(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// finishMigration syncs nothing, so whatever was written to the old authority meanwhile is lost.
func (p pass) finishMigration(ctx context.Context, twin okdsim.MachineSet, to okdsim.Authority) error {
	if p.Stalled {
		return nil
	}
	if err := p.admin.Pause(ctx, twin.Name, to == okdsim.MachineAPI); err != nil {
		return err
	}
	return p.report(ctx, twin, to, 0, nil)
}

func (p pass) setToClusterAPI(ctx context.Context, twin okdsim.MachineSet, authority okdsim.Authority) error {
	spec, err := convertProviderSpec(twin.Spec.Template.Spec.ProviderSpec.Value)
	if len(twin.OwnerReferences) > 0 {
		err = unconvertible{errors.New("could not convert Machine API machine set owner references to Cluster API")}
	}
	if err != nil {
		return err
	}
	digest := fnv.New32a()
	digest.Write(spec)
	template := fmt.Sprintf("%s-%08x", twin.Name, digest.Sum32())
	pause := pauseUnless(authority)
	if _, exists := p.Templates[template]; !exists {
		err = p.admin.addTemplate(ctx, metav1.ObjectMeta{Name: template, Labels: labels.Set{LabelOperator: twin.Name}, Annotations: pause}, spec)
	}
	meta := metav1.ObjectMeta{Name: twin.Name, Labels: p.admin.inCluster(twin.Labels), Annotations: labels.Merge(twin.Annotations, pause)}
	switch set, exists := p.Sets[twin.Name]; {
	case err != nil:
	case !exists:
		err = p.admin.addSet(ctx, meta, twin.Spec.Replicas, twin.Spec.Selector.MatchLabels, template)
	case !sameMarks(set.ObjectMeta, meta) || set.Spec.Replicas != twin.Spec.Replicas || set.TemplateName() != template:
		err = p.client.Patch(ctx, MachineSets, set.Name, object(`{metadata: %s, spec: {replicas: %d, template: {spec: {infrastructureRef: {name: %q}}}}}`,
			replaceMarks(set.ObjectMeta, meta), twin.Spec.Replicas, template))
	}
	if err != nil {
		return err
	}
	return p.deleteTemplates(ctx, twin.Name, template)
}

func (p pass) setToMachineAPI(ctx context.Context, set MachineSet, twin okdsim.MachineSet) error {
	template, exists := p.Templates[set.TemplateName()]
	if !exists {
		return unconvertible{fmt.Errorf("failed to get CAPI infrastructure machine template %s", set.TemplateName())}
	}
	spec, was, meta := template.Machine(), twin.Spec.Template.Spec.ProviderSpec.Value, marksForMachineAPI(set.ObjectMeta)
	if sameMarks(twin.ObjectMeta, meta) && twin.Spec.Replicas == set.Spec.Replicas && was.AMI.ID == spec.Image() && was.InstanceType == spec.InstanceType {
		return nil
	}
	return refusable(p.client.Patch(ctx, okd.MachineSets, set.Name, object(
		`{metadata: %s, spec: {replicas: %d, template: {spec: {providerSpec: {value: {ami: {id: %s, filters: null}, instanceType: %q}}}}}}`,
		replaceMarks(twin.ObjectMeta, meta), set.Spec.Replicas, asJSON(spec.AMI.ID), spec.InstanceType)))
}

// refusable covers the Machine API's webhook, which refuses a mirror with no image.
func refusable(err error) error {
	if apierrors.IsForbidden(err) {
		return unconvertible{err}
	}
	return err
}

// deleteTemplates goes by the label alone, whoever made a template and whatever names it.
func (p pass) deleteTemplates(ctx context.Context, set, keep string) (err error) {
	for _, name := range p.labelled[set] {
		if name != keep {
			err = errors.Join(err, remove(ctx, p.client, Templates, name))
		}
	}
	return err
}

func convertProviderSpec(spec okd.ProviderSpec) (json.RawMessage, error) {
	if spec.AMI.ID == "" || spec.AMI.ARN != "" || len(spec.AMI.Filters) > 0 {
		return nil, unconvertible{errors.New("unable to convert the AMI reference: only an id is supported in CAPI")}
	}
	return awsMachineSpec(&spec.AMI.ID, spec.InstanceType, spec.Launch().RootGiB), nil
}

func pauseUnless(authority okdsim.Authority) labels.Set {
	if authority == okdsim.ClusterAPI {
		return nil
	}
	return labels.Set{AnnotationPaused: ""}
}

func marksForMachineAPI(meta metav1.ObjectMeta) metav1.ObjectMeta {
	convert := func(marks map[string]string) map[string]string {
		marks = maps.Clone(marks)
		maps.DeleteFunc(marks, func(key, _ string) bool { return strings.Contains(key, coreGroup+"/") })
		return marks
	}
	return metav1.ObjectMeta{Name: meta.Name, Labels: convert(meta.Labels), Annotations: convert(meta.Annotations)}
}

func sameMarks(a, b metav1.ObjectMeta) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}

// replaceMarks is the metadata of a merge patch that leaves an object with just these labels and annotations.
func replaceMarks(old, wanted metav1.ObjectMeta) []byte {
	replace := func(old, wanted map[string]string) []byte {
		patch := map[string]*string{}
		for key := range old {
			patch[key] = nil
		}
		for key, value := range wanted {
			patch[key] = &value
		}
		return asJSON(patch)
	}
	return fmt.Appendf(nil, `{"resourceVersion": %q, "labels": %s, "annotations": %s}`,
		old.ResourceVersion, replace(old.Labels, wanted.Labels), replace(old.Annotations, wanted.Annotations))
}
