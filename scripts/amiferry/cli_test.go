package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// laptop is an empty folder, with a broken cluster as kubectl's current one.
type laptop struct {
	*rig.Rig
	t       testing.TB
	cluster *rig.Cluster
	release okdsim.Release
	source  string
	stdin   string
	account string
	// key, if set, is a temporary access key, which does not show its account.
	key string
	// printed is both streams of the last run.
	printed string
	// region is AWS_REGION, if that is not the rig's.
	region string
	// terminal says that a person is there to answer.
	terminal bool
	// services, if set, answers in place of the simulator.
	services http.Handler
}

func newLaptop(t testing.TB) *laptop {
	l := &laptop{Rig: rig.New(config.Config{}), t: t, account: ec2sim.Account}
	var err error
	l.release, err = okdsim.Publish(l.EC2, okdsim.Stream("9.0.20250510-0"))
	programs.Must(t, err)
	l.source = l.release.Source(image.X86).ID
	l.cluster, err = l.Install(t.Context(), "", okdsim.Options{Stream: l.release.JSON})
	programs.Must(t, err)
	programs.Must(t, l.cluster.AddSet(t.Context(), okdsim.Set{Name: "worker", AMI: okd.AMI{ID: l.source}, Replicas: 1}))
	programs.Must(t, l.Launch(t.Context(), l.cluster))
	l.EC2.CopyTime = 40 * time.Second

	server := httptest.NewServer(l.cluster.API)
	t.Cleanup(server.Close)
	t.Setenv("KUBECONFIG", programs.KubeconfigFile(t, &rest.Config{Host: server.URL}))
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	return l
}

// run checks the exit status, looks for phrases in both streams, and returns standard output.
func (l *laptop) run(status int, line string, phrases ...string) string {
	l.t.Helper()
	return l.runIn(l.t.Context(), status, line, phrases...)
}

// all is run, and returns both streams.
func (l *laptop) all(status int, line string) string {
	l.t.Helper()
	l.run(status, line)
	return l.printed
}

func (l *laptop) runIn(ctx context.Context, status int, line string, phrases ...string) string {
	l.t.Helper()
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(l.stdin), stdout: &stdout, stderr: &stderr, clock: l.Clock, interactive: l.terminal}
	a.loadAWS = func(context.Context) (aws.Config, error) {
		cfg := l.EC2.Config(l.account, cmp.Or(l.region, rig.Region))
		if l.key != "" {
			cfg.Credentials = credentials.NewStaticCredentialsProvider(l.key, "made-up", "")
		}
		if l.services != nil {
			cfg.HTTPClient = &http.Client{Transport: sim.Transport{Handler: l.services}}
		}
		return cfg, nil
	}
	got := a.run(ctx, strings.Fields(line))
	all := stdout.String() + stderr.String()
	l.printed = all
	for _, phrase := range phrases {
		if !strings.Contains(all, phrase) {
			l.t.Errorf("amiferry %s: %q is not in:\n%s", line, phrase, all)
		}
	}
	if got != status || strings.Contains(all, "\x1b") {
		l.t.Fatalf("amiferry %s: status %d, want %d with no escape codes in a pipe:\n%s", line, got, status, all)
	}
	return stdout.String()
}

// runMachineAPI has a cluster's controllers act whenever time passes, so that a canary boots.
func (l *laptop) runMachineAPI(c *rig.Cluster) {
	var busy sync.Mutex
	l.Clock.OnAdvance(func() {
		busy.Lock()
		defer busy.Unlock()
		programs.Must(l.t, l.Launch(l.t.Context(), c))
	})
}

func (l *laptop) write(name, text string) {
	programs.Must(l.t, os.WriteFile(name, []byte(text), 0o600))
}

func TestPlanThenApply(t *testing.T) {
	l := newLaptop(t)
	l.EC2.CopyTime = 3 * time.Minute // long enough to show its progress
	l.run(2, "plan", "cluster demo-x7k2p", "planned  machineset/worker", "Would copy")
	l.run(2, "apply --mode REPORT", "attention")
	if copies := l.EC2.Copies(rig.Region); len(copies) > 0 {
		t.Fatalf("plan or report mode made %v", copies)
	}
	l.run(2, "apply --no-wait", "waiting")
	l.run(2, "apply --timeout 10s", "Stopped waiting")
	l.run(0, "apply", "copying "+l.source+" to eu-west-1: ", l.source+" -> "+l.EC2.Copies(rig.Region)[0].ID, "FailedMachineDeleted")
	l.run(0, "plan", "ImageInOrder")
	l.run(0, "status", "machineset/worker  "+l.EC2.Copies(rig.Region)[0].ID+"  9.0.20250510-0  ok", "ImageMissing")
	l.run(2, "rollback worker", "RollbackRefused")
	l.run(0, "release machineset/worker", "The marks on worker were removed")
	l.run(0, "adopt --all", "Adopted")
}

func TestCtrlCLosesNothing(t *testing.T) {
	l := newLaptop(t)
	ctx, interrupt := context.WithCancel(t.Context())
	l.Clock.OnAdvance(interrupt)
	l.runIn(ctx, 2, "apply", "Nothing is lost", "CopyPending")
	l.run(0, "apply", "changed")
	if calls := l.EC2.TakeCalls().Count("CopyImage", ""); calls != 1 {
		t.Errorf("%d calls of CopyImage, want 1", calls)
	}
}

func TestCopy(t *testing.T) {
	l := newLaptop(t)
	line := "copy " + strings.ToUpper(l.source) + " --from US-EAST-1 --to eu-west-1,eu-central-1"
	l.run(2, line+" --dry-run", "CopyPlanned")
	l.run(0, line+" --no-wait", "CopyPending")
	var out struct {
		Schema int
		Copies []struct {
			Region, ImageID, State string
			Reused                 bool
		}
	}
	programs.Must(t, json.Unmarshal([]byte(l.run(0, line+" -o json")), &out))
	want := fmt.Sprintf("{1 [{eu-west-1 %s available true} {eu-central-1 %s available true}]}", l.EC2.Copies("eu-west-1")[0].ID, l.EC2.Copies("eu-central-1")[0].ID)
	if got := fmt.Sprint(out); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	l.run(2, "copy "+l.source+" --from us-east-1 --to us-gov-west-1 --no-wait", "OtherPartition")

	l.EC2.FailLate("one", "two", "the snapshot could not be read")
	l.run(2, "copy "+l.source+" --from us-east-1 --to sa-east-1", "3 attempts failed", "the snapshot could not be read")
	l.run(0, "copy "+l.source+" --from us-east-1 --to sa-east-1", "changed")
}

func TestOneAccountsCopyIsNotTakenForAnothers(t *testing.T) {
	l := newLaptop(t)
	for _, l.account = range []string{ec2sim.Account, "444455556666"} {
		l.run(0, "copy "+l.source+" --from us-east-1 --to eu-west-1 --no-wait")
	}
	if copies := l.EC2.Copies(rig.Region); len(copies) != 2 {
		t.Errorf("%d copies, want one in each account", len(copies))
	}
}

func TestMirrorAndPrune(t *testing.T) {
	l := newLaptop(t)
	l.write("amiferry.yaml", `mirrors:
- {name: scos, source: {owner: "531415883065", name: scos-*, region: us-east-1, architectures: amd64}, regions: eu-west-1, publish: /scos, prune: {keep: 1}}`)
	l.run(2, "mirror --dry-run", "mirror scos", "CopyPlanned")
	l.run(0, "mirror scos", "CopyReady", "Published")
	_, err := okdsim.Publish(l.EC2, okdsim.Stream("10.0.20251103-0"))
	programs.Must(t, err)
	l.run(0, "mirror")
	if got, want := l.EC2.Parameter(rig.Region, "/scos/x86_64"), l.EC2.Copies(rig.Region)[1].ID; got != want {
		t.Errorf("the parameter holds %s, want %s", got, want)
	}
	l.run(0, "status", "Mirrored", "StackMissing")
	l.EC2.AgeParameter(rig.Region, "/scos/x86_64", 8*24*time.Hour)
	l.run(2, "prune", "It will be deleted", "Add --yes")
	l.run(0, "prune --yes", "It was deleted")
	if copies := l.EC2.Copies(rig.Region); len(copies) != 1 {
		t.Errorf("%d copies are left, want 1", len(copies))
	}
}

func TestInit(t *testing.T) {
	l := newLaptop(t)
	l.run(0, "init", "okd cluster demo")
	l.run(0, "config", "kubeconfigSecret: amiferry/demo", "region: eu-west-1", "mode: follow")
	l.run(0, "connect --print", "kind: ServiceAccount", "coreos-bootimages")
	l.write("amiferry.yaml", "# mine")
	l.run(1, "init", "was left as it is")
	if text, _ := os.ReadFile("amiferry.yaml"); string(text) != "# mine" {
		t.Errorf("the file now holds %q", text)
	}

	programs.Must(t, l.cluster.Client.Delete(t.Context(), okd.Infrastructures, "cluster", nil))
	l.run(1, "init --config other.yaml", "is not a cluster of a kind that amiferry knows: okd, eks-anywhere, kops, karpenter")
	programs.Must(t, l.cluster.Client.Create(t.Context(), kube.Resource{Version: "v1", Plural: "configmaps", Namespace: "kube-system"}, okdsim.Object(
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: kops-controller}, data: {config.yaml: '{"configBase": "s3://state/a.example.com", "server": {"provider": {"aws": {"Region": "us-east-2"}}}}'}}`), nil))
	l.run(0, "init --config other.yaml", "kops cluster a.example.com")
	l.run(0, "config --config other.yaml", "kind: kops", "region: us-east-2")
	l.run(2, "plan", "cluster a.example.com")
}

func TestCheckJoinsItsForms(t *testing.T) {
	l := newLaptop(t)
	old := l.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: rig.Region}, Name: "jessie"}})
	l.run(2, "check --image "+old.ID+" --instance-type c5.large,c4.large", "ENARequired", "c4.large")
	l.run(0, "check --image jessie --instance-type c4.large")
	l.stdin = "apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: nodes}\nspec:\n  image: jessie\n  machineType: c5.large\n"
	l.run(2, "check -f - --region eu-west-1", "ENARequired", "standard input:")
	l.stdin = "apiVersion: v1\nkind: Service\n"
	l.run(1, "check -f -", "no object that amiferry can check")
}

func TestBadInputIsStatus1(t *testing.T) {
	l := newLaptop(t)
	l.write("bad.yaml", "clusters:\n- name: a\n  mod: repair\n")
	l.write("two.yaml", "region: eu-west-1\nclusters: [{name: prod, kubeconfigSecret: a}, {name: test, kubeconfigSecret: b}]")
	l.write("contexts", "contexts: [{name: one, context: {cluster: c}}, {name: two, context: {cluster: c}}]")
	for line, want := range map[string]string{
		"copy":                                   "the id of the image to copy",
		"copy ami-1 --to eu-west-1a":             "--from: missing",
		"plan --mode folow":                      `did you mean "follow"?`,
		"plan -o xml":                            "use text or json",
		"plan --config bad.yaml":                 `bad.yaml:3: clusters[0].mod: unknown key; did you mean "mode"?`,
		"plan --config none.yaml":                "none.yaml",
		"plan --config two.yaml --cluster prd":   `did you mean "prod"?`,
		"plan --kubeconfig contexts":             "one, two",
		"rollback":                               "or give --all",
		"rollback --all --to latest":             "--to:",
		"rollback --all --config two.yaml":       "choose one with --cluster",
		"connect":                                "amiferry init",
		"connect --config two.yaml":              "--cluster",
		"prune --config two.yaml --context one":  "--cluster",
		"prune --config two.yaml --cluster prod": "the whole config",
		"check -f a.yaml --image b":              "either -f or --image",
	} {
		l.run(1, line, want)
	}
	if calls := l.EC2.TakeCalls(); len(calls) > 0 {
		t.Errorf("bad input led to the calls %v", calls)
	}
	l.run(1, "mirror", "lists no mirrors") // once the ledger has shown no access to take back
}

func TestTextFromAClusterStaysText(t *testing.T) {
	l := newLaptop(t)
	programs.Must(t, l.cluster.AddSet(t.Context(), okdsim.Set{Name: "a;b", AMI: okd.AMI{Filters: []cloud.Filter{{Name: "name", Values: []string{"\x1b[2J\nok"}}}}}))
	for _, line := range []string{"plan", "status"} {
		l.run(2, line, "name= [2J ok", "amiferry adopt 'a;b'")
	}
}

func TestDemoTellsTheWholeStory(t *testing.T) {
	newLaptop(t).run(0, "demo", "Failed  InvalidAMIID.NotFound", "CopyPending", "amiferry:source-image", "| Subject: amiferry: prod:", "Running", "0 writes, 0 notifications")
}

func TestProgress(t *testing.T) {
	for terminal, want := range map[bool]string{
		false: "a\na: 0%\na: 50%\n",
		true:  "\r\x1b[Ka\r\x1b[K[------------------------]   1% a\r\x1b[K[------------------------]   2% a\r\x1b[K[############------------]  50% a\r\x1b[K",
	} {
		var out strings.Builder
		p := &progress{out: &out, terminal: terminal}
		for _, fraction := range []float64{-1, 0.01, 0.02, 0.5} {
			p.Show("a", fraction)
		}
		p.End(false)
		if out.String() != want {
			t.Errorf("terminal %t: got %q, want %q", terminal, out.String(), want)
		}
	}
}
