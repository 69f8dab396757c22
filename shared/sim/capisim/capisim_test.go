package capisim_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const missing = "ami-0123456789abcdef0"

type world struct {
	*rig.Cluster
	t          *testing.T
	rig        *rig.Rig
	good, next string
}

func newWorld(t *testing.T) world {
	r := rig.New(config.Config{})
	c, err := r.Install(t.Context(), "prod", okdsim.Options{Stream: okdsim.Stream("10.0.20251103-0")})
	rigtest.Must(t, err)
	if _, err := kube.List[struct{}](t.Context(), c.Client, capisim.MachineSets); !apierrors.IsNotFound(err) {
		t.Fatalf("before the API is served, a list gives %v", err)
	}
	rigtest.Must(t, r.ServeClusterAPI(t.Context(), c))
	return world{c, t, r, nodesim.Publish(r.EC2, c.Region, "good", r.Clock.Now()), nodesim.Publish(r.EC2, c.Region, "next", r.Clock.Now())}
}

// run fails the test on any of the errors, lets the controllers act, and reads the result.
func (w world) run(errs ...error) capisim.Objects {
	w.t.Helper()
	for _, err := range append(errs, w.rig.Launch(w.t.Context(), w.Cluster)) {
		rigtest.Must(w.t, err)
	}
	objects, err := w.CAPI.Objects(w.t.Context())
	rigtest.Must(w.t, err)
	return objects
}

func (w world) twin() okdsim.MachineSet {
	set, err := w.Set(w.t.Context(), "a")
	rigtest.Must(w.t, err)
	return set
}

func (w world) denied(what string, err error) {
	w.t.Helper()
	if !apierrors.IsInvalid(err) {
		w.t.Errorf("%s: got %v, want a denial", what, err)
	}
}

func names[T any](objects map[string]T) []string { return slices.Sorted(maps.Keys(objects)) }

func TestLaunches(t *testing.T) {
	for name, c := range map[string]struct {
		set                           capisim.Set
		fate                          okdsim.Fate
		phase, reason, words, failure string
	}{
		"an empty id":     {phase: "Pending", reason: "InstanceProvisionFailed", words: "MissingParameter"},
		"no id":           {set: capisim.Set{NoID: true}, phase: "Pending", reason: "InstanceProvisionFailed", words: "must be defined", failure: "CreateError"},
		"a missing image": {set: capisim.Set{AMI: missing}, phase: "Pending", reason: "InstanceProvisionFailed", words: "InvalidAMIID.NotFound"},
		"over quota":      {set: capisim.Set{AMI: "good"}, fate: okdsim.OverQuota, phase: "Pending", reason: "InstanceProvisionFailed", words: "VcpuLimitExceeded"},
		"it dies":         {set: capisim.Set{AMI: "good"}, fate: okdsim.KeyUnusable, phase: "Provisioned", reason: "InstanceTerminated", failure: "UpdateError"},
		"it never joins":  {set: capisim.Set{AMI: "good"}, fate: okdsim.NeverJoins, phase: "Provisioned", reason: "Ready"},
		"it joins":        {set: capisim.Set{AMI: "good"}, phase: "Running", reason: "Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Fate = func(image.Image) okdsim.Fate { return c.fate }
			c.set.Name, c.set.Replicas, c.set.AMI = "a", 1, strings.Replace(c.set.AMI, "good", w.good, 1)
			o := w.run(w.CAPI.AddSet(t.Context(), c.set))
			aws := o.AWSMachines["a-c0001"]
			instance := meta.FindStatusCondition(aws.Status.Conditions, "InstanceReady")
			rigtest.Equal(t, "the evidence", []string{o.Machines["a-c0001"].Status.Phase, instance.Reason, aws.Status.FailureReason}, []string{c.phase, c.reason, c.failure})
			rigtest.Equal(t, "EC2's words are in "+instance.Message, strings.Contains(instance.Message, c.words), true)

			w.Fate, w.HealthCheck = nil, true
			w.run()
			rigtest.Equal(t, "ready once nothing stands in the way", w.CAPI.Ready("a-c0001"), c.fate == okdsim.OverQuota || c.phase == "Running")
			works := w.CAPI.Ready("a-c0001")
			w.rig.Clock.Advance(10 * time.Minute)
			rigtest.Equal(t, "kept by the health check", slices.Equal(names(w.run().AWSMachines), []string{"a-c0001"}), works)
		})
	}
}

func TestOnlyLaterMachinesFollowANewTemplate(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	w.run(w.CAPI.AddSet(ctx, capisim.Set{Name: "a", Replicas: 1}))
	w.denied("a template's image", w.Client.Patch(ctx, capisim.Templates, "a", okdsim.Object(`spec: {template: {spec: {ami: {id: %s}}}}`, w.good)))
	w.denied("an AWSMachine's image", w.Client.Patch(ctx, capisim.AWSMachines, "a-c0001", okdsim.Object(`spec: {ami: {id: %s}}`, w.good)))
	w.denied("a template with no ami", w.Client.Create(ctx, capisim.Templates, okdsim.Object(
		`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, metadata: {name: b}, spec: {template: {spec: {instanceType: m6i.large}}}}`), nil))

	w.run(w.CAPI.AddTemplate(ctx, metav1.ObjectMeta{Name: "b"}, w.good), w.CAPI.Repoint(ctx, "a", "b"))
	rigtest.Equal(t, "nodes after the repoint", w.Nodes[w.good], 0)
	o := w.run(w.CAPI.Pause(ctx, "a", true), w.Client.Delete(ctx, capisim.Machines, "a-c0001", nil))
	rigtest.Equal(t, "Machines of the paused set", len(o.Machines)+len(o.AWSMachines), 0)
	w.run(w.CAPI.Pause(ctx, "a", false), w.CAPI.PauseCluster(ctx, true))
	rigtest.Equal(t, "nodes in the paused cluster", w.Nodes[w.good], 0)
	w.run(w.CAPI.PauseCluster(ctx, false))
	rigtest.Equal(t, "nodes", w.Nodes[w.good], 1)
}

func TestTheOperatorFollowsTheAuthority(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	o := w.run(w.AddSet(ctx, okdsim.Set{Name: "a", AMI: okd.AMI{ID: missing}, Replicas: 1, Annotations: map[string]string{"note": "1"}}))
	first := o.Sets["a"].TemplateName()
	rigtest.Equal(t, "the mirror's annotations", o.Sets["a"].Annotations, map[string]string{"note": "1", capisim.AnnotationPaused: ""})
	rigtest.Equal(t, "the Machine's mirror", o.Machines["a-00001"].Status.Phase, "Failed")
	w.denied("the mirror's spec", w.CAPI.Scale(ctx, "a", 2))

	labelled := metav1.ObjectMeta{Name: "labelled", Labels: o.Templates[first].Labels}
	o = w.run(w.CAPI.AddTemplate(ctx, labelled, w.next), w.CAPI.AddTemplate(ctx, metav1.ObjectMeta{Name: "own"}, w.next), w.SetAMI(ctx, "a", okd.AMI{ID: w.good}))
	rigtest.Equal(t, "templates", names(o.Templates), []string{o.Sets["a"].TemplateName(), "own"})
	rigtest.Equal(t, "the mirror's image", o.Image("a"), w.good)

	w.CAPI.Operator.Stalled = true
	w.run(w.CAPI.SetAuthority(ctx, "a", okdsim.ClusterAPI))
	rigtest.Equal(t, "authority", w.twin().Status.Authority, okdsim.Migrating)
	w.CAPI.Operator.Stalled = false
	o = w.run(w.SetAMI(ctx, "a", okd.AMI{ID: w.next}))
	rigtest.Equal(t, "the image after a write in mid-migration", w.twin().AMI().ID, w.good)
	rigtest.Equal(t, "Machines, which keep their authority", names(o.Machines), []string{"a-00001"})
	w.denied("the twin's spec", w.Scale(ctx, "a", 2))

	w.run(w.CAPI.Repoint(ctx, "a", "own"), w.Client.Patch(ctx, okd.MachineSets, "a", okdsim.Object(`metadata: {annotations: {note: "2"}}`)),
		w.Client.Delete(ctx, okd.Machines, "a-00001", nil))
	rigtest.Equal(t, "the twin", []string{w.twin().AMI().ID, w.twin().Annotations["note"]}, []string{w.next, "1"})
	twins, err := w.Machines(ctx)
	rigtest.Must(t, err)
	rigtest.Equal(t, "the Machine's twin", []string{twins[0].Name, string(twins[0].Status.Authority), twins[0].Status.Phase}, []string{"a-c0001", "ClusterAPI", "Running"})

	o = w.run(w.CAPI.SetAuthority(ctx, "a", okdsim.MachineAPI))
	rigtest.Equal(t, "back under the Machine API, the operator's own template", o.Templates[o.Sets["a"].TemplateName()].Labels, labelled.Labels)
	o = w.run(w.CAPI.SetMachineAuthority(ctx, "a", okdsim.ClusterAPI), w.Scale(ctx, "a", 2))
	rigtest.Equal(t, "CAPA launches for a Machine API set", w.CAPI.Ready("a-00002") && len(o.Machines) == 2, true)

	o = w.run(w.Client.Delete(ctx, okd.MachineSets, "a", nil))
	rigtest.Equal(t, "what the set leaves", slices.Concat(names(o.Sets), names(o.Templates), names(o.Machines)), []string{"own"})
}
