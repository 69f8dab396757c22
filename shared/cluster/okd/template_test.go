package okd_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

var proposed = []string{"warning EditProposed a >copy-now"}

func TestACopyKeepsEveryOtherField(t *testing.T) {
	w := newCAPIWorld(t)
	const spec = `{later: true, template: {metadata: {labels: {a: b}}, spec: {ami: {id: %q}, instanceType: m6i.xlarge, unknown: {big: 9007199254740993, list: [1, ""]}}}}`
	w.must(w.cluster.Client.Create(t.Context(), okd.AWSMachineTemplates, okdsim.Object(`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, extra: 1,
  metadata: {name: shared, finalizers: [example.com/stay], ownerReferences: [{kind: Cluster, name: c}],
    labels: {team: a, machine.openshift.io/cluster-api-machineset: a, app.kubernetes.io/instance: x, kustomize.toolkit.fluxcd.io/name: x},
    annotations: {note: a, argocd.argoproj.io/tracking-id: x, cluster.x-k8s.io/paused: "", kubectl.kubernetes.io/last-applied-configuration: x}},
  spec: `+spec+`}`, ""), nil))
	w.addLone(capisim.Set{Name: "a", Template: "shared"})
	w.addLone(capisim.Set{Name: "b", Template: "shared", Annotations: map[string]string{rollout.AnnotationIgnore: "true"}})
	w.wantRun("changed ImageIDRequired a >copy-now", "ok Ignored b")

	type object struct {
		Metadata metav1.ObjectMeta
		Extra    int
		Spec     json.RawMessage
	}
	got, err := kube.Get[object](t.Context(), w.cluster.Client, okd.AWSMachineTemplates, w.template("a"))
	w.must(err)
	meta := got.Metadata
	if want := okdsim.Object(spec, w.ids["copy-now"]); string(got.Spec) != string(want) || got.Extra != 1 || len(meta.Finalizers)+len(meta.OwnerReferences) > 0 {
		t.Errorf("the copy is %+v with the spec %s, want %s", got, got.Spec, want)
	}
	if diff := cmp.Diff(
		[]map[string]string{{"team": "a", okd.LabelCopy: meta.Name[len("amiferry-a-"):]}, {"note": "a", okd.AnnotationCopiedFrom: "shared"}},
		[]map[string]string{meta.Labels, meta.Annotations},
	); diff != "" {
		t.Error(diff)
	}
	if w.template("b") != "shared" || w.objects().Image("b") != "" {
		t.Error("the other set has changed")
	}
}

func TestARunThatDiedAfterTheCopyIsTakenUp(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a"})
	w.fail(http.MethodPatch, okd.ClusterAPISets, errDown)
	w.visit(fleet.Visit{})
	w.wantClusterWrites(copyTemplate)
	w.cluster.API.Before = nil
	w.pass(15 * time.Minute) // old enough to be cleared, were it not wanted
	w.wantRun("changed ImageIDRequired a >copy-now")
	w.wantClusterWrites(patchCAPISet)
}

func TestATakenNameIsNotUsed(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a"})
	w.fail(http.MethodPatch, okd.ClusterAPISets, errDown)
	w.visit(fleet.Visit{})
	name := w.copies()[0]
	w.must(w.cluster.Client.Delete(t.Context(), okd.AWSMachineTemplates, name, nil))
	w.before(http.MethodPost, okd.AWSMachineTemplates, func() { w.must(w.api.AddTemplate(t.Context(), metav1.ObjectMeta{Name: name}, w.ids["copy-old"])) })
	w.wantRun("changed ImageIDRequired a >copy-now")
	w.wantTemplateImage("copy-now")
}

// follow does what the commands of the first finding would.
func (w capiWorld) follow() {
	w.t.Helper()
	var file json.RawMessage
	for _, line := range strings.Split(w.last[0].Next, "\n")[1:] {
		words := strings.Fields(line)
		kind, name, _ := strings.Cut(words[2], "/")
		_, patch, _ := strings.Cut(line, " -p '")
		patch, _, _ = strings.Cut(patch, "'")
		switch {
		case kind == "awsmachinetemplate."+okd.AWSMachineTemplates.Group && slices.Contains(words, "--dry-run=client"):
			original, err := kube.Get[json.RawMessage](w.t.Context(), w.cluster.Client, okd.AWSMachineTemplates, name)
			w.must(err)
			file, err = jsonpatch.MergePatch(original, []byte(patch))
			w.must(err)
		case words[1] == "create":
			w.must(w.cluster.Client.Create(w.t.Context(), okd.AWSMachineTemplates, file, nil))
		case kind == "machineset."+okd.ClusterAPISets.Group:
			w.must(w.cluster.Client.Patch(w.t.Context(), okd.ClusterAPISets, name, json.RawMessage(patch)))
		default:
			w.t.Fatalf("unknown command: %s", line)
		}
	}
}

func TestAnAdvanceIsOnlyProposed(t *testing.T) {
	w := newCAPIWorld(t)
	w.moveStream("old")
	w.addLone(capisim.Set{Name: "a"})
	w.wantRun("changed ImageIDRequired a >copy-old")
	w.wantVisit(w.rollback(""), "attention RollbackRefused a") // the earlier template cannot launch
	first := w.template("a")
	w.takeWrites()

	w.moveStream("now")
	w.settings.Canary = nil
	w.wantRun(proposed...)
	w.wantText("untried")
	w.wantClusterWrites()
	w.follow()
	w.wantTemplateImage("copy-now")
	w.wantRun(inOrder...)

	w.wantVisit(w.rollback(""), "changed RolledBack a >copy-old")
	if w.wantClusterWrites(patchCAPISet); w.template("a") != first {
		t.Errorf("the set names %s, want %s", w.template("a"), first)
	}
	w.wantRun("ok RolledBack a")
}

func TestAProposalWaitsForTheGates(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a", AMI: "copy-old"})
	w.settings.Soak = config.Duration(24 * time.Hour)
	w.wantRun("waiting Soaking a")
	w.Clock.Advance(24 * time.Hour)
	w.wantRun(proposed...)
}

func TestTheMCOMovesNoClusterAPISet(t *testing.T) {
	w := newCAPIWorld(t, "eu-west-1")
	w.addLone(capisim.Set{Name: "a", AMI: "old-regional"})
	w.wantRun("warning EditProposed a >now-regional")
}

func TestAMachineAPISetMakesTheCanary(t *testing.T) {
	for name, c := range map[string]struct {
		instanceType, image string
		canaries            int
	}{"that fits": {"m6i.xlarge", "mine", 1}, "of another architecture": {"m6g.xlarge", "copy-now-arm", 0}} {
		t.Run(name, func(t *testing.T) {
			w := newCAPIWorld(t)
			w.image("mine", nil)
			w.copied("now-arm")
			w.settings.Canary = nil
			w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "m", AMI: okd.AMI{ID: w.ids[c.image]}, InstanceType: c.instanceType}))
			w.addLone(capisim.Set{Name: "a", AMI: "copy-old"})
			if got := w.visit(fleet.Visit{}); slices.Contains(got, proposed[0]) != (c.canaries == 0) {
				t.Errorf("at first: %q", got)
			}
			w.pass(10 * time.Minute)
			got := w.visit(fleet.Visit{})
			if untried := strings.Contains(fmt.Sprint(w.last), "untried"); !slices.Contains(got, proposed[0]) || untried != (c.canaries == 0) {
				t.Errorf("later: %+v", w.last)
			}
			w.wantCanaries(0, c.canaries)
		})
	}
}

func TestLeavingADeniedReleaseIsWritten(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a", AMI: "copy-now"})
	w.settings.Deny = []string{"10.0.20260301-0"}
	w.wantRun("changed ImageDenied a >copy-old")
	w.wantTemplateImage("copy-old")
}

func TestARollbackKeepsAPersonsOtherChanges(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a", AMI: "copy-old"})
	w.wantRun(proposed...)
	w.follow()
	w.addLone(capisim.Set{Name: "larger", AMI: "copy-now", InstanceType: "m5.large"})
	w.must(w.api.Repoint(t.Context(), "a", "larger"))
	w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: rollout.Rollback, Names: []string{"a"}}}, "changed RolledBack a >copy-old")
	if spec := w.objects().Templates[w.template("a")].Spec.Template.Spec; !strings.Contains(string(spec), "m5.large") {
		t.Errorf("the set is back on %s", spec)
	}
}

func TestOnlySpentCopiesAreDeleted(t *testing.T) {
	w := newCAPIWorld(t)
	w.copied("ancient")
	w.addLone(capisim.Set{Name: "a"})
	w.wantRun("changed ImageIDRequired a >copy-now")
	spent := w.objects().Templates[w.template("a")]
	w.wantVisit(w.rollback("copy-old"), "changed RolledBack a >copy-old")
	w.must(w.api.AddTemplate(t.Context(), metav1.ObjectMeta{Name: spent.Name + "-mine", Labels: spent.Labels, Annotations: spent.Annotations}, w.ids["copy-now"]))
	w.pass(15 * time.Minute)
	w.wantSettled() // a rollback would need the first copy

	w.wantVisit(w.adopt(), "changed Adopted a", proposed[0])
	w.wantVisit(w.rollback("copy-ancient"), "changed RolledBack a >copy-ancient")
	w.takeWrites()
	w.settings.Mode = config.Propose
	w.visit(fleet.Visit{})
	w.wantClusterWrites()
	w.settings.Mode = config.Follow
	for _, state := range []finding.State{finding.Planned, finding.Changed} {
		found := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings, DryRun: state == finding.Planned}).Findings
		if !slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Object == "awsmachinetemplate/"+spent.Name && f.State == state }) {
			t.Errorf("the deletion is not %s in %+v", state, found)
		}
	}
	w.wantClusterWrites(deleteTemplate)
	if _, stays := w.objects().Templates[spent.Name]; stays {
		t.Errorf("the copies are %q", w.copies())
	}
}

func TestACopyThatIsDeletedInUseIsMadeAgain(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a"})
	w.before(http.MethodPatch, okd.ClusterAPISets, func() { w.must(w.cluster.Client.Delete(t.Context(), okd.AWSMachineTemplates, w.copies()[0], nil)) })
	w.visit(fleet.Visit{})
	w.wantTemplateImage("copy-now")
	w.wantRun(inOrder...)

	w.must(w.api.Repoint(t.Context(), "a", "amiferry-a-mistyped"))
	w.wantRun("attention MachineSetInvalid a")
}
