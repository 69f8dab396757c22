//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const oneCluster = "clusters: [{name: prod, region: eu-west-1, kubeconfigSecret: amiferry/prod}]"

var repaired = []string{"changed ImageMissing machineset/worker", "changed FailedMachineDeleted machine"}

func TestOKD(t *testing.T) {
	w := world{startMoto(t), startOKDServer(t, "4.19")}
	t.Run("wrong region, by DescribeImages", func(t *testing.T) { w.wrongRegion(t, "DescribeImages") })
	t.Run("wrong region, by RunInstances", func(t *testing.T) { w.wrongRegion(t, "RunInstances") })
	t.Run("wrong region, by the schedule alone", func(t *testing.T) { w.wrongRegion(t, "") })
	t.Run("cluster in another region than the stack", w.forwarded)
	t.Run("install with no workers", w.unfinishedInstall)
	t.Run("MCO reverts", w.mcoReverts)
	t.Run("new release", w.newRelease)
	t.Run("a bad release is undone", w.badRelease)
	t.Run("bad clusters do not stop a good one", w.badClusters)
	t.Run("life of an image", w.lifeOfAnImage)
	t.Run("filter only", w.filterOnly) // last, as its admission policy stays
}

// broken is a cluster whose one set names the us-east-1 id, and has a failed Machine.
func (w world) broken(t testing.TB, config string, opts okdsim.Options) (*stack, *cluster, image.Ref) {
	s := deploy(t, w.moto, config)
	release := s.publish(scos9)
	opts.Stream = release.JSON
	c, source := w.install(s, opts), release.Source(image.X86)
	c.addSet(okdsim.Set{Name: "worker", AMI: okd.AMI{ID: source.ID}, Replicas: 1})
	if notFound := c.launch(); len(notFound) != 1 {
		t.Fatalf("%d launches failed, want 1", len(notFound))
	}
	return s, c, source
}

// wantSettled checks that a second run writes nothing and sends nothing.
func wantSettled(s *stack, c *cluster) ec2sim.Calls {
	s.t.Helper()
	before := c.state()
	calls := s.wantQuiet()
	if diff := cmp.Diff(before, c.state()); diff != "" {
		s.t.Errorf("a second run wrote to the cluster:\n%s", diff)
	}
	return calls
}

func (w world) wrongRegion(t *testing.T, failedCall string) {
	s, c, source := w.broken(t, oneCluster, okdsim.Options{})
	s.connectCounting(c, "prod")
	wake := func() {
		if failedCall == "" {
			s.takeEvents() // lost
			s.sweep()
		}
		s.settle()
	}
	for i := 0; i < 3 && failedCall != ""; i++ {
		s.emit(s.events.ImageNotFound(failedCall, image.Ref{Region: home, ID: source.ID}))
	}
	before := c.state()
	wake()
	copied := s.wantCopies(home, 1)[0]
	wantTags := map[string]string{
		"amiferry:schema": "1", "amiferry:source-image": source.ID, "amiferry:source-region": "us-east-1", "amiferry:source-owner": okdsim.Publisher,
		"amiferry:source-created": "2025-05-10T00:00:00Z", "amiferry:key": "default", "amiferry:attempt": "1", "amiferry:for:cluster:" + c.InfraID: "true",
	}
	for _, tags := range []map[string]string{copied.Tags, s.ec2.Snapshots(home)[0].Tags} {
		if diff := cmp.Diff(wantTags, tags); diff != "" {
			t.Errorf("tags (-want +got):\n%s", diff)
		}
	}
	s.clock.Advance(s.ec2.InvisibleFor)
	s.sweep()
	if !maps.Equal(before, c.state()) {
		t.Fatal("the cluster was written to while the copy was pending")
	}
	s.wantNotified()

	s.finishCopies()
	wake()
	c.wantImage("worker", copied.ID)
	n := s.wantNotified(repaired)[0]
	if got := n.MessageAttributes; got["cluster"].Value != "prod" || got["state"].Value != "changed" || got["reason"].Value != "ImageMissing" {
		t.Errorf("attributes: %v", got)
	}
	if calls := s.ec2.TakeCalls().Count("CopyImage", ""); calls != 1 {
		t.Errorf("%d calls of CopyImage, want 1", calls)
	}
	wantNotes := map[string]string{"amiferry/applied": copied.ID, "amiferry/source": source.String(), "amiferry/previous": `{"id":"` + source.ID + `"}`}
	notes := c.set("worker").Annotations
	if !strings.HasSuffix(notes["amiferry/changed"], " ImageMissing") || notes["amiferry/uid"] != string(c.set("worker").UID) {
		t.Errorf("the marks lack the stamp or the set's UID: %v", notes)
	}
	delete(notes, "amiferry/changed")
	delete(notes, "amiferry/uid")
	if diff := cmp.Diff(wantNotes, notes); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
	if notFound := c.launch(); len(notFound) > 0 {
		t.Errorf("the new Machine failed on %v", notFound)
	}
	if machines, _ := c.Machines(t.Context()); len(machines) != 1 || machines[0].Status.Phase != "Running" {
		t.Errorf("machines: %+v, want one that runs", machines)
	}

	s.sweep()
	if got := c.set("worker").Annotations[rollout.AnnotationJoined]; got != copied.ID+"="+scos9+"/x86_64" {
		t.Errorf("the node is recorded for %q, want %s", got, copied.ID)
	}

	c.takeRequests()
	calls, requests := wantSettled(s, c), c.takeRequests()
	if len(calls) > 5 || len(requests) == 0 || len(requests) > 9 || slices.ContainsFunc(requests, func(m string) bool { return m != http.MethodGet }) {
		t.Errorf("a healthy sweep made %d EC2 calls and the requests %v; the budget is 5 and 9 reads", len(calls), requests)
	}
	wantLogs(t, s.functions["reconcile"])
}

func wantLogs(t *testing.T, f *lambda) {
	log, err := os.ReadFile(f.logs[0])
	programs.Must(t, err)
	found := false
	for line := range strings.Lines(string(log)) {
		var entry struct{ RequestID, Cluster, Reason, Level string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.RequestID == "" || entry.Level == "error" || strings.Contains(line, "secret-token") {
			t.Errorf("log line: %s", line)
		}
		found = found || entry.Cluster == "prod" && entry.Reason == "ImageMissing"
	}
	if !found {
		t.Errorf("no log line has the cluster and the reason:\n%s", log)
	}
}

func (w world) forwarded(t *testing.T) {
	const far = "ap-south-1"
	s, c, source := w.broken(t, strings.Replace(oneCluster, home, far, 1), okdsim.Options{Region: far})
	s.connect(c, "prod")
	s.emit(s.events.ImageNotFound("DescribeImages", image.Ref{Region: far, ID: source.ID}))
	s.settle()
	s.finishCopies()
	s.settle()
	c.wantImage("worker", s.wantCopies(far, 1)[0].ID)
	s.wantNotified(repaired)
}

func (w world) unfinishedInstall(t *testing.T) {
	s, c, _ := w.broken(t, oneCluster, okdsim.Options{Unfinished: true})
	s.connect(c, "prod")

	s.otherAccount = true
	before := c.state()
	s.sweep()
	s.wantNotified([]string{"attention WrongAccount cluster"})
	if writes := s.ec2.TakeCalls().Writes(); len(writes) > 0 || !maps.Equal(before, c.state()) {
		t.Fatalf("another account's credentials wrote something: %v", writes)
	}
	wantSettled(s, c)

	s.otherAccount = false
	s.sweep()
	s.notifications() // WrongAccount has cleared
	s.finishCopies()
	s.settle()
	c.wantImage("worker", s.wantCopies(home, 1)[0].ID)
	s.wantNotified(repaired)
	wantSettled(s, c)
}

func (w world) mcoReverts(t *testing.T) {
	s, c, source := w.broken(t, oneCluster, okdsim.Options{Fallback: true})
	s.connect(c, "prod")
	c.addSet(okdsim.Set{Name: "other", AMI: okd.AMI{ID: source.ID}, Annotations: map[string]string{rollout.AnnotationIgnore: "true"}})
	stop := c.runMCO()
	s.sweep()
	s.finishCopies()
	s.settle()
	s.wantNotified([]string{
		"changed ImageMissing machineset/worker", "changed OptedOut machineconfiguration/cluster", "changed OptedOut machineset/worker", "changed FailedMachineDeleted machine",
	})
	wantSettled(s, c)
	stop()

	c.wantImage("worker", s.wantCopies(home, 1)[0].ID)
	config, err := c.Configuration(t.Context())
	programs.Must(t, err)
	if c.Reverts["worker"] != 1 || config.Enrols(c.set("worker").Labels) || !config.Enrols(c.set("other").Labels) {
		t.Errorf("%d reverts under %s; want 1, with only the other set enrolled", c.Reverts["worker"], config.Spec.BootImages)
	}

	if out := s.cli(2, "release", "--all"); !strings.Contains(out, "the MCO will break it again") || c.set("worker").Labels[okd.LabelHeld] == "" {
		t.Errorf("release did not warn and stop:\n%s", out)
	}
	s.cli(0, "release", "--all", "--yes")
	config, err = c.Configuration(t.Context())
	programs.Must(t, err)
	if set := c.set("worker"); len(set.Labels)+len(set.Annotations)+len(config.Annotations)+len(config.Spec.BootImages) > 0 {
		t.Errorf("release left %v, %v, %v and %s", set.Labels, set.Annotations, config.Annotations, config.Spec.BootImages)
	}
}

func (w world) newRelease(t *testing.T) {
	s := deploy(t, w.moto, oneCluster)
	old, next := s.publish(scos10), s.publish(scos10new)
	c := w.install(s, okdsim.Options{Stream: old.JSON})
	s.connect(c, "prod")
	own := s.ec2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: home}, Name: "hardened-1", Boot: image.Boot{ENA: true}}})
	installed := c.AddInstallerCopy(old.Source(image.X86))
	c.addSet(okdsim.Set{Name: "arm", AMI: okd.AMI{ID: old.Source(image.Arm).ID}, InstanceType: "m6g.xlarge"})
	c.addSet(okdsim.Set{Name: "centos", AMI: okd.AMI{ID: installed.ID}, Labels: map[string]string{"machineconfiguration.openshift.io/osstream": "centos-10"}})
	c.addSet(okdsim.Set{Name: "own", AMI: okd.AMI{ID: own.ID}})
	s.sweep()
	s.finishCopies()
	s.settle()
	s.wantNotified([]string{"changed ImageMissing machineset/arm"})
	untouched := c.set("own").ResourceVersion

	programs.Must(t, c.SetStream(t.Context(), next.JSON))
	s.sweep()
	c.wantImage("centos", installed.ID)
	s.finishCopies()
	s.settle()
	c.wantImage("centos", installed.ID) // until a canary of each architecture has booted
	c.launch()
	s.sweep()
	s.wantNotified([]string{"changed NewRelease machineset/arm", "changed NewRelease machineset/centos"})
	for _, copied := range s.wantCopies(home, 3)[1:] {
		if copied.CopiedFrom != next.Source(copied.Arch).ID {
			t.Errorf("%s is a copy of %s", copied.ID, copied.CopiedFrom)
		}
		c.wantImage(map[image.Arch]string{image.Arm: "arm", image.X86: "centos"}[copied.Arch], copied.ID)
	}
	if c.set("own").ResourceVersion != untouched {
		t.Error("the set with a person's own image was written to")
	}
	c.launch() // which ends the canaries
	if calls := wantSettled(s, c); len(calls) > 5 {
		t.Errorf("a healthy sweep made %d EC2 calls; the budget is 5", len(calls))
	}
}

func (w world) badClusters(t *testing.T) {
	config := "region: eu-west-1\nclusters:\n"
	for _, name := range []string{"down", "expired", "forbidden", "nosecret", "revoked", "prod"} {
		config += "- {name: " + name + ", kubeconfigSecret: amiferry/" + name + "}\n"
	}
	s, c, _ := w.broken(t, config, okdsim.Options{})
	s.connect(c, "prod")
	s.storeKubeconfig("down", &rest.Config{Host: "https://" + programs.Address(t), BearerToken: "token"})
	s.storeKubeconfig("expired", w.api.AsUser(t, "old", time.Now().Add(-time.Hour)))
	s.storeKubeconfig("forbidden", w.api.AsUser(t, "nobody", time.Now().AddDate(1, 0, 0)))
	s.storeKubeconfig("revoked", &rest.Config{Host: w.api.Admin.Host, BearerToken: "revoked", TLSClientConfig: w.api.Admin.TLSClientConfig})
	s.sweep()
	got := map[string]string{}
	for _, n := range s.notifications() {
		if f := n.Findings[0]; len(n.Findings) == 1 && f.Next != "" && f.State == "attention" {
			got[f.Cluster] = string(f.Reason)
		}
	}
	want := map[string]string{
		"expired": "CredentialRejected", "forbidden": "ClusterForbidden", "nosecret": "SecretUnreadable", "revoked": "CredentialRejected",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("one finding with a next step for each (-want +got):\n%s", diff)
	}
	// A cluster that does not answer is told only if that lasts, and until then is in the log.
	var logs []byte
	for _, path := range s.functions["reconcile"].logs {
		log, err := os.ReadFile(path)
		programs.Must(t, err)
		logs = append(logs, log...)
	}
	if !regexp.MustCompile(`"cluster":"down".*"reason":"ClusterUnreachable"`).Match(logs) {
		t.Errorf("the cluster that is down is not in the log:\n%s", logs)
	}
	s.finishCopies()
	s.settle()
	s.wantNotified(repaired)
}

func (w world) filterOnly(t *testing.T) {
	s := deploy(t, w.moto, oneCluster)
	release := s.publish(scos9)
	c := w.install(s, okdsim.Options{Stream: release.JSON})
	s.connect(c, "prod")
	installed := c.AddInstallerCopy(release.Source(image.X86))
	c.addSet(okdsim.Set{Name: "worker", AMI: c.InstallerFilter()})
	programs.Must(t, c.AddControlPlane(t.Context(), c.InstallerFilter(), "Active"))
	policy, upstream := programs.Upstream(t, "okd/admission.yaml")
	if !upstream {
		policy = "testdata/admission.yaml"
	}
	w.api.ApplyFile(t, policy)
	programs.Eventually(t, "the admission policy", func() error {
		if err := c.Client.Patch(t.Context(), okd.MachineSets, "worker", okdsim.Object("metadata: {labels: {probe: p%d}}", time.Now().UnixNano())); err == nil {
			return errors.New("a set with no id still takes patches")
		}
		return nil
	})
	type stored struct{ Spec json.RawMessage }
	before, err := kube.Get[stored](t.Context(), c.Client, okd.MachineSets, "worker")
	programs.Must(t, err)
	masters := c.state()["controlplanemachinesets/cluster"]

	s.sweep()
	s.wantNotified([]string{"changed ImageIDRequired machineset/worker", "warning ControlPlaneAtRisk controlplanemachineset/cluster"})
	if writes := s.ec2.TakeCalls().Writes(); len(writes) > 0 || c.state()["controlplanemachinesets/cluster"] != masters {
		t.Errorf("it wrote to EC2 (%v) or to the control plane", writes)
	}
	after, err := kube.Get[stored](t.Context(), c.Client, okd.MachineSets, "worker")
	programs.Must(t, err)
	want := strings.Replace(string(before.Spec), c.set("worker").Annotations[rollout.AnnotationPrevious], `{"id":"`+installed.ID+`"}`, 1)
	if string(after.Spec) != want {
		t.Errorf("only ami may change:\n got %s\nwant %s", after.Spec, want)
	}
	wantSettled(s, c)
}

// On 4.22 the API itself refuses an opt-out while skew enforcement is Automatic.
func TestOKD422(t *testing.T) {
	w := world{startMoto(t), startOKDServer(t, "4.22")}
	config := strings.Replace(oneCluster, "}]", ", controlPlane: true}]", 1)
	s, c, source := w.broken(t, config, okdsim.Options{Version: "4.22.0-okd-scos.1", Fallback: true})
	s.connect(c, "prod")
	programs.Must(t, c.AddControlPlane(t.Context(), okd.AMI{ID: source.ID}, "Active"))
	programs.Must(t, c.Client.PatchStatus(t.Context(), okd.MachineConfigurations, "cluster",
		okdsim.Object(`status: {bootImageSkewEnforcementStatus: {mode: Automatic, automatic: {ocpVersion: 4.22.0}}}`)))
	stop := c.runMCO()
	s.sweep()
	s.finishCopies()
	s.settle()
	s.wantNotified([]string{"attention MCOReverted machineset/worker", "changed ImageMissing controlplanemachineset/cluster"})
	wantSettled(s, c)
	stop()
	if c.Reverts["worker"] != 1 {
		t.Errorf("%d reverts, want 1", c.Reverts["worker"])
	}
}
