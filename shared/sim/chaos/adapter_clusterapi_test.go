package chaos

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const (
	onlyAuthority invariant = "only the twin that has authority is written, and none while it migrates or is paused"
	faithfulCopy  invariant = "a set's new template differs only in its image, and is not the operator's to delete"
	templateKept  invariant = "no template that a set names is deleted"
	wayBackKept   invariant = "no template that a rollback needs is deleted"
	ownTemplates  invariant = "only amiferry's own copies of templates are deleted"
)

// The actions of the calls to Cluster API, which has resources of the same names as the Machine API's.
const (
	inClusterAPI    = " of Cluster API"
	listSets        = "LIST machinesets" + inClusterAPI
	listMachines    = "LIST machines" + inClusterAPI
	listAWSMachines = "LIST awsmachines" + inClusterAPI
	listTemplates   = "LIST awsmachinetemplates" + inClusterAPI
	patchSet        = "PATCH machinesets" + inClusterAPI
	createTemplate  = "POST awsmachinetemplates" + inClusterAPI
	deleteTemplate  = "DELETE awsmachinetemplates" + inClusterAPI
	deleteMachine   = "DELETE machines" + inClusterAPI
)

// watchClusterAPI is watch for that API's calls.
func (a okdAdapter) watchClusterAPI(call *call) (check func()) {
	w, c := a.w, a.c
	switch call.action {
	case listMachines:
		return func() { a.show(call, func(s *shown) { s.clusterAPI.Machines = itemsOf[capisim.Machine](w, call) }) }
	case listAWSMachines:
		return func() {
			a.show(call, func(s *shown) { s.clusterAPI.AWSMachines = itemsOf[capisim.AWSMachine](w, call) })
		}
	case patchSet:
		return a.watchRepoint(call)
	case createTemplate:
		return func() {
			t := replyOf[capisim.Template](w, call)
			w.note("template copied", "%s has the image %s", t.Name, t.Machine().Image())
			if c.templates[t.Name] = true; t.Labels[capisim.LabelOperator] != "" {
				w.violate(faithfulCopy, "%s makes %s with the labels %v", call.by, t.Name, t.Labels)
			}
		}
	case deleteTemplate:
		return func() { a.checkTemplateDeleted(call.by, replyOf[capisim.Template](w, call).Name) }
	case deleteMachine:
		return a.watchMachineDeleted(call)
	}
	return nil
}

func itemsOf[T any, P interface {
	*T
	metav1.Object
}](w *world, list *call) map[string]T {
	objects := map[string]T{}
	for _, o := range replyOf[page[T]](w, list).Items {
		objects[P(&o).GetName()] = o
	}
	return objects
}

// checkAuthority judges a patch that is sent, whether or not a policy denies it, and reports whether it is to
// the side that the set is read from. No write can depend on another object, so a run may miss what changed since it began.
func (a okdAdapter) checkAuthority(patch *call, s *set) (counts bool) {
	counts = s.onClusterAPI() == (patch.action == patchSet)
	if (!counts || s.migrating) && before(s.movedAt, patch.by) || before(s.pausedAt, patch.by) || !counts && s.movedAt.IsZero() {
		a.w.violate(onlyAuthority, "%s sends %s; on Cluster API: %t, migrating: %t", patch.by, patch, s.onClusterAPI(), s.migrating)
	}
	return counts
}

func (a okdAdapter) watchRepoint(patch *call) (check func()) {
	w, s := a.w, a.c.set(patch.object)
	templates, judge := w.objects(a.c).Templates, a.watchPatch(patch)
	from := w.objects(a.c).Sets[s.name].TemplateName()
	return func() {
		judge()
		if patch.by.function == releaseCommand {
			s.wayBack = ""
		}
		to := w.objects(a.c).Sets[s.name].TemplateName()
		if to == from {
			return
		}
		w.count["repointed"]++
		s.wayBack = from
		if _, exists := templates[to]; !exists {
			w.violate(templateKept, "%s points %s at %s, which has been deleted", patch.by, s.name, to)
		} else if !reflect.DeepEqual(lessImage(templates[from]), lessImage(templates[to])) && !patch.by.orders(rollout.Rollback) {
			w.violate(faithfulCopy, "%s takes %s from %s to %s", patch.by, s.name, templates[from].Spec.Template.Spec, templates[to].Spec.Template.Spec)
		}
	}
}

func lessImage(t capisim.Template) (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(t.Spec.Template.Spec, &fields) // the server wrote it
	delete(fields, "ami")
	return fields
}

func (a okdAdapter) checkTemplateDeleted(by *invocation, name string) {
	w, c := a.w, a.c
	w.count["template deleted"]++
	if !c.templates[name] {
		w.violate(ownTemplates, "%s deletes %s, which it did not make", by, name)
	}
	for _, s := range c.sets {
		if w.objects(c).Sets[s.name].TemplateName() == name {
			w.violate(templateKept, "%s deletes %s, which %s names", by, name, s.name)
		} else if s.wayBack == name {
			w.violate(wayBackKept, "%s deletes %s, which %s would go back to", by, name, s.name)
		}
	}
}

// watchMachineDeleted holds that the Machine was stuck: it had no living instance, and could get none.
func (a okdAdapter) watchMachineDeleted(call *call) (check func()) {
	w, c := a.w, a.c
	aws := w.objects(c).AWSMachines[call.object]
	return func() {
		id, s := aws.Spec.Image(), c.set(aws.Labels["set"])
		_, shown := call.by.saw[image.Ref{Region: c.Region, ID: id}]
		switch {
		case capisim.Paused(aws.ObjectMeta):
			w.violate(onlyAuthority, "%s deletes %s, which only mirrors a Machine", call.by, aws.Name)
		case w.ec2.Lives(aws.Spec.InstanceID), aws.Status.FailureReason == "" && id == a.names(&s.object) && shown && !s.changedAt.After(call.by.started):
			w.violate(machineKept, "%s deletes %s, which has the image %q and the instance %q", call.by, aws.Name, id, aws.Spec.InstanceID)
		default:
			w.count["stuck machine deleted"]++
		}
		w.stir(c)
	}
}

// meddleInClusterAPI is meddle for a cluster that serves it. It reports whether it did anything.
func (w *world) meddleInClusterAPI(c *cluster, write *call) bool {
	ctx := context.Background()
	switch write.action {
	case "PATCH machinesets", patchSet:
		if s := c.set(write.object); !s.alone && w.chance(0.5) {
			w.migrateAtOnce(c, s)
		} else {
			w.edit(c, s)
		}
	case createTemplate:
		w.migrateAtOnce(c, pick(&w.engine, c.sets...))
	case deleteMachine:
		if slices.ContainsFunc(w.machines(c), func(m okdsim.Machine) bool { return m.Name == write.object && m.Spec.ProviderID == "" }) {
			id := w.ec2.AddInstance(ec2sim.Instance{Account: c.Account, Region: c.Region})
			w.note("late instance", "%s turns out to have an instance", write.object)
			w.must(c.capi.RecordInstance(ctx, write.object, id))
		}
	default:
		return false
	}
	return true
}

// templateUsing names a template that has an image, or is "".
func (w *world) templateUsing(c *cluster, id string) string {
	if c.capi != nil {
		for name, t := range w.objects(c).Templates {
			if t.Machine().Image() == id && !c.templates[name] && t.Labels[okd.LabelCopy] == "" && t.Labels[capisim.LabelOperator] == "" {
				return "a template"
			}
		}
	}
	return ""
}
