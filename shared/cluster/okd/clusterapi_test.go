package okd_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const deletedMachine = "changed FailedMachineDeleted machine"

func TestAClusterAPISetGetsNodes(t *testing.T) {
	for name, c := range map[string]struct {
		set    capisim.Set
		reason string
	}{
		"an empty id":         {capisim.Set{}, "ImageIDRequired"},
		"no id":               {capisim.Set{NoID: true}, "ImageIDRequired"},
		"another region's id": {capisim.Set{AMI: "now"}, "ImageMissing"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newCAPIWorld(t)
			c.set.Name, c.set.Replicas = "a", 2
			w.addLone(c.set)
			w.visit(fleet.Visit{DryRun: true})
			w.wantClusterWrites()
			w.wantRun("changed "+c.reason+" a >copy-now", deletedMachine, deletedMachine)
			w.wantClusterWrites(copyTemplate, patchCAPISet, deleteCAPI, deleteCAPI)
			w.pass(10 * time.Minute)
			w.wantRun("ok NodeJoined a")
			out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings})
			if !slices.ContainsFunc(out.Workers, func(n cluster.Workers) bool { return n.Image.ID == w.ids["copy-now"] && n.Ready && n.Count == 2 }) ||
				out.Named()["machineset/a"] != w.ids["copy-now"] {
				t.Errorf("the workers are %+v, and the images %+v", out.Workers, out.Images)
			}
			w.takeWrites()
			w.visit(fleet.Visit{})
			if requests := w.cluster.API.TakeRequests(); len(requests) > 15 || slices.ContainsFunc(requests, kubesim.Request.Writes) {
				t.Errorf("a settled sweep may make 15 reads, and made %+v", requests)
			}
		})
	}
}

func TestClusterAPISetsAreJudgedAsAny(t *testing.T) {
	for name, c := range map[string]struct {
		set   capisim.Set
		setup func(capiWorld)
		want  []string
	}{
		"in order":          {set: capisim.Set{AMI: "copy-now"}, want: inOrder},
		"an override":       {set: capisim.Set{AMI: "mine"}, want: override},
		"a broken override": {set: capisim.Set{AMI: "gone"}, want: []string{"attention OverrideBroken a"}},
		"ignored":           {set: capisim.Set{Annotations: map[string]string{rollout.AnnotationIgnore: "true"}}, want: ignored},
		"in Git":            {set: capisim.Set{Labels: map[string]string{"kustomize.toolkit.fluxcd.io/name": "x"}}, want: []string{"attention EditProposed a >copy-now"}},
		"propose mode":      {setup: func(w capiWorld) { w.settings.Mode = config.Propose }, want: []string{"attention EditProposed a >copy-now"}},
		"report mode":       {setup: func(w capiWorld) { w.settings.Mode = config.Report }, want: []string{"attention ImageIDRequired a >copy-now"}},
		"repair mode":       {set: capisim.Set{AMI: "copy-old"}, setup: func(w capiWorld) { w.settings.Mode = config.Repair }, want: inOrder},
		"a misfit":          {set: capisim.Set{AMI: "copy-now", InstanceType: "x9.none"}, want: []string{"attention InstanceTypeNotOffered a"}},
		"no template":       {set: capisim.Set{Template: "none"}, want: []string{"attention MachineSetInvalid a"}},
		"a deployment's": {setup: func(w capiWorld) {
			w.patch(okd.ClusterAPISets, "a", "metadata: {ownerReferences: [{kind: MachineDeployment, name: d}]}")
		}, want: ignored},
		"paused":                {setup: func(w capiWorld) { w.must(w.api.Pause(w.t.Context(), "a", true)) }, want: []string{"attention ImageIDRequired a"}},
		"paused, and in order":  {set: capisim.Set{AMI: "copy-now"}, setup: func(w capiWorld) { w.must(w.api.Pause(w.t.Context(), "a", true)) }, want: ignored},
		"its Cluster is paused": {setup: func(w capiWorld) { w.must(w.api.PauseCluster(w.t.Context(), true)) }, want: []string{"attention ImageIDRequired a"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newCAPIWorld(t)
			w.image("mine", nil)
			w.ids["gone"], c.set.Name = "ami-0123456789abcdef0", "a"
			if w.addLone(c.set); c.setup != nil {
				c.setup(w)
			}
			w.wantRun(c.want...)
			w.wantClusterWrites()
		})
	}
}

func TestOnlyTheAuthorityIsWritten(t *testing.T) {
	for name, c := range map[string]struct {
		set, machines okdsim.Authority
		writes        []string
	}{
		"Machine API":                           {okdsim.MachineAPI, okdsim.MachineAPI, []string{patchMAPISet, deleteMAPI}},
		"Machine API, with the other's Machine": {okdsim.MachineAPI, okdsim.ClusterAPI, []string{patchMAPISet, deleteCAPI}},
		"Cluster API, with the other's Machine": {okdsim.ClusterAPI, okdsim.MachineAPI, []string{copyTemplate, patchCAPISet, deleteMAPI}},
		"Cluster API":                           {okdsim.ClusterAPI, okdsim.ClusterAPI, []string{copyTemplate, patchCAPISet, deleteCAPI}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newCAPIWorld(t)
			w.addTwins("a", "now", okdsim.MachineAPI)
			w.must(w.api.SetMachineAuthority(t.Context(), "a", c.machines))
			w.must(w.cluster.Scale(t.Context(), "a", 1))
			w.pass(2 * time.Minute)
			w.migrate("a", c.set)
			w.wantRun("changed ImageMissing a >copy-now", deletedMachine)
			w.wantClusterWrites(c.writes...)
			w.pass(10 * time.Minute)
			w.wantRun("ok NodeJoined a")
			w.wantImage("copy-now")
			w.wantTemplateImage("copy-now")
		})
	}
}

func TestAMigratingSetIsNotWritten(t *testing.T) {
	w := newCAPIWorld(t)
	w.api.Operator.Stalled = true
	w.addTwins("a", "now", okdsim.ClusterAPI)
	w.wantRun("attention ImageMissing a")
	w.patch(okd.MachineSets, "a", annotated("amiferry/applied: x"))
	for verb, want := range map[rollout.Verb]string{rollout.Unmark: "attention NotDone a", rollout.Adopt: "attention Ignored a", rollout.Rollback: "attention Ignored a"} {
		w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: verb, Names: []string{"a"}}}, want)
	}
	for _, verb := range []rollout.Verb{rollout.Unmark, rollout.Adopt, rollout.Retry, rollout.Rollback} {
		w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: verb}}, "attention NotDone a")
	}
	w.wantClusterWrites()
}

func TestAPausedSetsStuckMachineIsReported(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a", Replicas: 1})
	w.fail(http.MethodDelete, okd.ClusterAPIMachines, errDown)
	w.visit(fleet.Visit{})
	w.cluster.API.Before = nil
	w.must(w.api.Pause(t.Context(), "a", true))
	w.takeWrites()
	w.wantRun("warning LaunchBlocked a")
	w.wantText("paused")
	w.wantClusterWrites()
}

// The operator cannot convert a filter, so it starts no migration.
func TestAMigrationThatWaitsForARepair(t *testing.T) {
	w := newCAPIWorld(t)
	w.installed("now")
	w.addAMI(w.cluster.InstallerFilter(), "spec: {authoritativeAPI: ClusterAPI}")
	w.must(w.cluster.Client.PatchStatus(t.Context(), okd.MachineSets, "a", okdsim.Object("status: {authoritativeAPI: MachineAPI}")))
	w.visit(fleet.Visit{})
	w.wantClusterWrites(patchMAPISet)
}

func TestAuthorityChangesBetweenReadAndWrite(t *testing.T) {
	for _, from := range []okdsim.Authority{okdsim.MachineAPI, okdsim.ClusterAPI} {
		t.Run(string(from), func(t *testing.T) {
			w, to, written := newCAPIWorld(t), okdsim.ClusterAPI, okd.MachineSets
			if from == okdsim.ClusterAPI {
				to, written = okdsim.MachineAPI, okd.ClusterAPISets
			}
			w.addTwins("a", "now", from)
			w.before(http.MethodPatch, written, func() { w.migrate("a", to) })
			w.wantRun(repaired...)
			w.pass(time.Minute)
			w.wantImage("copy-now")
			w.wantTemplateImage("copy-now")
		})
	}
}

func TestARollbackOutlastsAMigration(t *testing.T) {
	w := newCAPIWorld(t)
	w.addTwins("a", "copy-old", okdsim.MachineAPI)
	w.wantRun(followed...)
	w.pass(time.Minute)
	w.migrate("a", okdsim.ClusterAPI)
	w.wantVisit(w.rollback(""), "changed RolledBack a >copy-old")
	w.pass(time.Minute)
	w.migrate("a", okdsim.MachineAPI)
	w.wantRun("ok RolledBack a")
	w.wantImage("copy-old")
}

func TestClusterAPIMachinesThatStay(t *testing.T) {
	for name, patch := range map[string]string{
		"paused":   annotated(`cluster.x-k8s.io/paused: ""`),
		"a hook":   annotated("pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup: x"),
		"a master": labelled(`cluster.x-k8s.io/control-plane: ""`),
	} {
		t.Run(name, func(t *testing.T) {
			w := newCAPIWorld(t)
			w.addLone(capisim.Set{Name: "a", Replicas: 1})
			w.patch(okd.ClusterAPIMachines, "a-c0001", patch)
			w.wantRun("changed ImageIDRequired a >copy-now", "attention FailedMachineKept machine")
			w.wantText("oc delete machine.cluster.x-k8s.io/a-c0001 -n openshift-cluster-api")
			w.wantClusterWrites(copyTemplate, patchCAPISet)
		})
	}
}

func TestEvidenceIsOnTheAWSMachine(t *testing.T) {
	for fate, want := range map[okdsim.Fate]string{
		okdsim.OverQuota: "warning LaunchBlocked a", okdsim.KeyUnusable: "attention ImageFailed a", okdsim.NeverJoins: "attention NodeNotJoined a",
	} {
		t.Run(want, func(t *testing.T) {
			w := newCAPIWorld(t)
			w.fate(fate, "copy-now")
			w.addLone(capisim.Set{Name: "a", AMI: "copy-now", Replicas: 1})
			w.pass(25 * time.Minute)
			if w.wantRun(want); fate == okdsim.OverQuota {
				w.wantText("VcpuLimitExceeded")
			}
		})
	}
}

func TestUnreadClusterAPI(t *testing.T) {
	for want, err := range map[string]error{"attention ClusterForbidden machinesets": errForbidden, "waiting ClusterUnreachable machinesets": errDown} {
		t.Run(want, func(t *testing.T) {
			w := newCAPIWorld(t)
			w.addTwins("a", "now", okdsim.MachineAPI)
			w.addTwins("b", "now", okdsim.ClusterAPI)
			w.addTwins("c", "copy-now", okdsim.ClusterAPI)
			w.fail(http.MethodGet, okd.AWSMachineTemplates, err)
			w.wantRun("changed ImageMissing a >copy-now", want)
			w.wantClusterWrites(patchMAPISet)
			if w.wantText("unchecked"); w.last[1].Reason == finding.ClusterForbidden {
				w.wantText("amiferry connect")
			}
			if out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.settings}); !out.Partial {
				t.Error("the run passes for a look at the whole cluster")
			}
			if u := w.Fleet().Usage(t.Context(), w.settings); u.Err == nil {
				t.Error("pruning goes ahead")
			}
		})
	}
}

func TestAnOutageHidesNoRollback(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "b", AMI: "copy-now"})
	w.addLone(capisim.Set{Name: "c", AMI: "copy-now"}) // so that the ledger does not know of the rollback
	w.wantVisit(fleet.Visit{Command: rollout.Command{Verb: rollout.Rollback, Names: []string{"b"}, To: w.ids["copy-old"], From: []string{w.ids["copy-now"]}}}, "changed RolledBack b >copy-old")
	w.add("copy-old")
	w.fail(http.MethodGet, okd.ClusterAPISets, errDown)
	w.wantRun("waiting ClusterUnreachable machinesets", "waiting ClusterUnreachable a")
	w.wantImage("copy-old")
}

// A hub of other clusters serves the API for their sake.
func TestClusterAPIWithoutItsNamespace(t *testing.T) {
	w := newCAPIWorld(t)
	w.add("copy-now")
	w.must(w.cluster.Client.Delete(t.Context(), kube.Namespaces, okd.ClusterAPINamespace, nil))
	for _, err := range []error{errForbidden, errDown, errNotServed} {
		w.fail(http.MethodGet, okd.ClusterAPISets, err)
		w.wantRun(inOrder...)
	}
}

func TestAClusterWithoutClusterAPIIsAskedOnce(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.add("now")
	w.wantRun(repaired...) // which takes two rounds
	asked := slices.DeleteFunc(w.cluster.API.TakeRequests(), func(r kubesim.Request) bool {
		return !strings.HasSuffix(r.Group, okd.ClusterAPISets.Group) && r.Plural != kube.Namespaces.Plural
	})
	if len(asked) != 1 {
		t.Errorf("the requests are %+v", asked)
	}
}

func TestTemplatesCountAsUse(t *testing.T) {
	w := newCAPIWorld(t)
	w.must(w.api.AddTemplate(t.Context(), metav1.ObjectMeta{Name: "spare"}, w.ids["copy-old"]))
	w.addLone(capisim.Set{Name: "a", Template: "none"})
	if u := w.Fleet().Usage(t.Context(), w.settings); u.Err != nil || u.Named[w.ids["copy-old"]] != "awsmachinetemplate/spare" {
		t.Errorf("got %v and %v", u.Named, u.Err)
	}
}

// Before 1.11, Cluster API serves only v1beta1.
func TestAnOlderClusterAPI(t *testing.T) {
	w := newCAPIWorld(t)
	w.addLone(capisim.Set{Name: "a", Replicas: 1})
	cfg := w.cluster.API.Config()
	cfg.Transport = sim.Transport{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/apis/cluster.x-k8s.io/v1beta2") {
			http.NotFound(out, r)
		} else {
			w.cluster.API.ServeHTTP(out, r)
		}
	})}
	client, err := kube.New(cfg)
	w.must(err)
	jobs := w.Jobs()
	platform := okd.Platform{Account: jobs.Account, Copies: jobs.Copies, Ledger: jobs.Ledger, Clock: w.Clock}
	_, err = platform.Run(t.Context(), cluster.Request{Settings: w.settings, Client: client})
	w.must(err)
	w.wantClusterWrites(copyTemplate, patchCAPISet, deleteCAPI)
}
