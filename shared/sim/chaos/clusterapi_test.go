package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// authority is the test's own account of which API acts on a set. The zero value is the Machine API's.
type authority struct {
	// alone is set if it has no Machine API twin.
	alone bool
	// migrating is set while neither API does. The set's proposedOnly then still tells the one that it is leaving.
	migrating bool
	// asked is set from a person's request for a migration until its end, and movedAt is when that last took a step.
	asked   bool
	movedAt time.Time
	// wayBack is the template that it named before amiferry last repointed it.
	wayBack string
}

func (s *set) onClusterAPI() bool { return s.proposedOnly }

// withClusterAPI is a story in which every OKD cluster serves that API.
func withClusterAPI(story func(*world)) func(*world) {
	return func(w *world) {
		w.clusterAPI = 1
		story(w)
	}
}

// drawClusterAPI gives a cluster's sets twins, hands some over to them, and adds sets that have none.
func (w *world) drawClusterAPI(c *cluster) {
	if w.clusterAPI == 0 || !w.chance(w.clusterAPI) {
		return
	}
	ctx := context.Background()
	var err error
	c.capi, err = capisim.Install(ctx, c.Cluster, c.api, w.ec2)
	w.must(err)
	c.templates = map[string]bool{}
	for _, s := range c.sets {
		if w.chance(0.15) && s.names(&s.object) != "" {
			w.tell("Cluster API launches the Machines of %s", s.name)
			w.must(c.capi.SetMachineAuthority(ctx, s.name, okdsim.ClusterAPI))
		}
		if w.chance(0.4) {
			w.migrate(c, s)
		}
	}
	w.must(c.capi.Sync(ctx))
	w.noteAuthorities(c)
	var shared string
	for range 1 + w.rng.IntN(2) {
		s := &set{arch: image.X86, authority: authority{alone: true}, object: object{name: fmt.Sprintf("%s-%d", c.name, len(c.sets)), proposedOnly: true}}
		spec := capisim.Set{Name: s.name, Replicas: pick(&w.engine, 0, 1, 1)}
		switch kind, old := w.rng.IntN(8), w.old[c.place()]; {
		case kind <= 2 && shared != "":
			spec.Template = shared
			w.count["shared template"]++
		case kind == 3:
			spec.NoID = true
		case kind == 4:
			spec.AMI = w.source(c.release, s.arch).ID
		case kind > 4 && len(old) > 0:
			spec.AMI = pick(&w.engine, old...)
		}
		w.tell("%s has no twin: %+v", s.name, spec)
		w.must(c.capi.AddSet(ctx, spec))
		c.sets, shared = append(c.sets, s), s.name
		c.add(&s.object, "machineset")
	}
	w.stir(c)
}

// upsetClusterAPI has people do what only that API allows, at times within a story.
func (w *world) upsetClusterAPI(length time.Duration) {
	for _, c := range w.clusters {
		for i := 0; c.capi != nil && i < 4; i++ {
			w.inThisEra(w.between(0, length), func() {
				switch s := pick(&w.engine, c.sets...); w.rng.IntN(8) {
				case 0, 1, 2:
					w.migrate(c, s)
				case 3:
					w.pauseSet(c, s)
				case 4:
					w.upgrade(c)
				case 5:
					w.breakImage(c, s)
				}
			})
		}
	}
}

// migrate asks for the other authority. The operator may take its time.
func (w *world) migrate(c *cluster, s *set) {
	// The webhook refuses any edit of a set that has no id.
	if s.alone || s.asked || !s.pausedAt.IsZero() || s.names(&s.object) == "" {
		return
	}
	to := map[bool]okdsim.Authority{true: okdsim.MachineAPI, false: okdsim.ClusterAPI}[s.onClusterAPI()]
	w.note("migrated to "+string(to), "a person hands %s to %s", s.name, to)
	w.must(c.capi.SetAuthority(context.Background(), s.name, to))
	s.asked, s.movedAt = true, time.Now()
	if w.chance(0.4) {
		c.capi.Operator.Stalled = true
		w.after(w.between(time.Second, 2*sweepInterval), func() {
			c.capi.Operator.Stalled = false
			w.stir(c)
		})
	}
	w.stir(c)
}

// migrateAtOnce aims at the gap between a run's read and its write.
func (w *world) migrateAtOnce(c *cluster, s *set) {
	w.count["migrated in mid-run"]++
	w.migrate(c, s)
	w.runControllers(c)
}

func (w *world) pauseSet(c *cluster, s *set) {
	pause := func(at time.Time) {
		w.note("set paused", "%s is paused: %t", s.name, !at.IsZero())
		w.must(c.capi.Pause(context.Background(), s.name, !at.IsZero()))
		s.pausedAt = at
		w.stir(c)
	}
	if s.onClusterAPI() && !s.asked && s.pausedAt.IsZero() {
		pause(time.Now())
		w.after(w.between(time.Second, 2*sweepInterval), func() { pause(time.Time{}) })
	}
}

// breakImage puts a set back on its source, which does not launch in its region, so that it needs a second repair.
func (w *world) breakImage(c *cluster, s *set) {
	w.giveImage(c, s, w.source(c.release, s.arch).ID, "")
	w.stir(c)
}

// repoint is a person's way to give a Cluster API set an image. They copy its template, labels and all.
func (w *world) repoint(c *cluster, s *set, id string) {
	o := w.objects(c)
	copied := metav1.ObjectMeta{Name: fmt.Sprint(s.name, "-by-hand-", c.api.Version()), Labels: maps.Clone(o.Templates[o.Sets[s.name].TemplateName()].Labels)}
	delete(copied.Labels, capisim.LabelOperator)
	w.must(c.capi.CopyTemplate(context.Background(), o.Templates[o.Sets[s.name].TemplateName()], copied, id))
	w.must(c.capi.Repoint(context.Background(), s.name, copied.Name))
}

func (w *world) objects(c *cluster) capisim.Objects {
	o, err := c.capi.Objects(context.Background())
	w.must(err)
	return o
}

// noteAuthorities follows the operator. A write that came too late for a migration is lost at its end.
func (w *world) noteAuthorities(c *cluster) {
	for _, s := range c.sets {
		if !s.asked {
			continue
		}
		before := w.stored(c, s.name).AMI().ID
		twin, err := c.Set(context.Background(), s.name)
		w.must(err)
		if s.asked = twin.Status.Authority != twin.Spec.Authority; !s.asked {
			w.tell("%s has authority over %s", twin.Status.Authority, s.name)
			s.proposedOnly, s.movedAt, s.wayBack = twin.Status.Authority == okdsim.ClusterAPI, time.Now(), ""
			if lost := s.undoneFrom; lost != "" && s.patchedBy != nil && s.previous == lost && s.names(&s.object) == lost {
				s.advanced = true // the migration has lost the undo, so the advance stands
			}
		}
		if migrating := twin.Status.Authority == okdsim.Migrating; migrating != s.migrating {
			s.migrating, s.movedAt = migrating, time.Now()
		}
		if w.stored(c, s.name).AMI().ID != before {
			w.note("lost to a migration", "the operator overwrites %s", s.name)
			s.edited(s.chosen)
		}
	}
}

// asMachineSet reads a Cluster API set in the terms of the shared rules.
func asMachineSet(o capisim.Objects, name string) (s okdsim.MachineSet) {
	s.ObjectMeta, s.Spec.Replicas = o.Sets[name].ObjectMeta, o.Sets[name].Spec.Replicas
	s.Spec.Template.Spec.ProviderSpec.Value.AMI = okd.AMI{ID: o.Image(name)}
	return s
}

// joinMachines reads the Machines that CAPA launches in those terms, in place of their twins. One that
// has ended, or is refused for its image, counts as Failed.
func (w *world) joinMachines(c *cluster, machines []okdsim.Machine, o capisim.Objects) []okdsim.Machine {
	machines = slices.Clone(machines)
	for _, name := range slices.Sorted(maps.Keys(o.AWSMachines)) {
		aws := o.AWSMachines[name]
		machine, exists := o.Machines[name]
		if !exists || capisim.Paused(aws.ObjectMeta) {
			continue
		}
		m := okdsim.Machine{ObjectMeta: machine.ObjectMeta}
		m.Spec.ProviderID, m.Spec.ProviderSpec.Value.AMI.ID, m.Status.Phase = machine.Spec.ProviderID, aws.Spec.Image(), machine.Status.Phase
		if aws.Status.FailureReason != "" || aws.Spec.InstanceID == "" && meta.IsStatusConditionFalse(aws.Status.Conditions, "InstanceReady") && !w.launches(c.place(), aws.Spec.Image()) {
			m.Status.Phase = "Failed"
		}
		machines = append(slices.DeleteFunc(machines, func(twin okdsim.Machine) bool { return twin.Name == name }), m)
	}
	return machines
}

func TestSeedsOfClusterAPI(t *testing.T) {
	runSeeds(t, 20, withClusterAPI(troubledDay), []string{
		"migrated to ClusterAPI", "migrated to MachineAPI", "migrated in mid-run", "set paused", "shared template",
		"template copied", "repointed", "template deleted", "stuck machine deleted", "proposed", "all nodes failed",
	})
}

func TestSabotageOfClusterAPIIsCaught(t *testing.T) {
	t.Parallel()
	anyTemplate := rewriteRequest(deleteTemplate, `"preconditions":\{.*\}\}`, `"preconditions":{}}`)
	anyTemplate.aimsAt = func(c *call) string { return map[bool]string{true: "red-1"}[c.action == deleteTemplate] }
	catchSabotage(t, withClusterAPI(troubledFaults), map[string]plot{
		"authority goes unseen":               {rewriteReplies(`"authoritativeAPI":"\w+"`, `"authoritativeAPI":"MachineAPI"`), onlyAuthority, 2},
		"a pause goes unseen":                 {rewriteReplies(capisim.AnnotationPaused, `other`), onlyAuthority, 25},
		"a working template passes for empty": {inReplies(listTemplates, rewriteReplies(`"id":"ami-\w+"`, `"id":""`)), onlyProposed, 2},
		"a copy loses a field":                {rewriteRequest(createTemplate, `"encrypted":true`, `"encrypted":false`), faithfulCopy, 2},
		"a copy has the operator's label":     {rewriteRequest(createTemplate, okd.LabelCopy, capisim.LabelOperator), faithfulCopy, 2},
		"no resourceVersion in a delete":      {stripRequest(deleteMachine, `,"resourceVersion":"\d+"`), machineKept, 7},
		"a dead instance goes unseen":         {inReplies(listAWSMachines, rewriteReplies(`InstanceTerminated|failureReason`, `other`)), okMeansOK, 36},
	})
	catchSabotage(t, withClusterAPI(troubledDay), map[string]plot{
		"a set's template goes unseen": {inReplies(listSets, rewriteReplies(`"name":"amiferry-`, `"name":"other-`)), templateKept, 1},
		"a way back goes unseen":       {inReplies(listSets, rewriteReplies(`amiferry/previous`, `other`)), wayBackKept, 26},
		"another template is deleted":  {anyTemplate, ownTemplates, 24},
		"the sets go unseen":           {inReplies(listSets, rewriteReplies(`"items":`, `"other":`)), converges, 1},
		"stuck Machines go unseen":     {inReplies(listMachines, rewriteReplies(`"items":`, `"other":`)), converges, 3},
	})
}
