//go:build e2e

package e2e

import (
	"debug/buildinfo"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// cdk runs the real CDK CLI in the repository, against moto.
func (s *stack) cdk(args ...string) (string, error) {
	cmd := exec.Command(programs.Path(s.t, "cdk"), append(args, "--no-notices", "--output", filepath.Join(s.dir, "cdk.out"))...)
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS").Output()
	programs.Must(s.t, err)
	values := strings.Split(string(goEnv), "\n")
	cmd.Dir, cmd.Env = programs.Root(s.t), programs.Env(s.t,
		"GOCACHE="+values[0], "GOMODCACHE="+values[1], "GOPROXY="+values[2], "GOFLAGS="+values[3],
		"AWS_REGION="+home, "AWS_ACCESS_KEY_ID=person", "AWS_SECRET_ACCESS_KEY=made-up", "CDK_DISABLE_CLI_TELEMETRY=true",
		"AWS_ENDPOINT_URL="+s.moto.url, "AWS_ENDPOINT_URL_S3="+s.moto.url, "AWS_S3_FORCE_PATH_STYLE=true", "JSII_RUNTIME_PACKAGE_CACHE_ROOT="+filepath.Join(programs.Root(s.t), ".tools", "jsii"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *stack) mustCDK(args ...string) string {
	s.t.Helper()
	out, err := s.cdk(args...)
	if err != nil {
		s.t.Fatalf("cdk %v: %v\n%s", args, err, out)
	}
	return out
}

func wantText(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

// TestNewUser goes from a broken cluster to a guarded one, and back out, by the docs.
func TestNewUser(t *testing.T) {
	s, api := newAccount(t, startMoto(t)), startOKDServer(t, "4.19")
	api.StartTokenController(t)
	release := s.publish(scos9)
	c := s.install(api, okdsim.Options{InfraID: "prod-x7k2p", Stream: release.JSON})
	c.addSet(okdsim.Set{Name: "worker", AMI: okd.AMI{ID: release.Source(image.X86).ID}, Replicas: 1})
	c.launch()
	admin, path := programs.KubeconfigFile(t, api.Admin), filepath.Join(s.dir, "amiferry.yaml")
	editConfig := func(old, replacement string) {
		text, err := os.ReadFile(path)
		programs.Must(t, err)
		programs.Must(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
	}
	stored := func() *kube.Client {
		client, _, err := kube.Open(t.Context(), secret.New(s.moto.aws, home), "amiferry/prod", time.Now())
		programs.Must(t, err)
		return client
	}

	wantText(t, s.cli(2, "plan", "--kubeconfig", admin), "machineset/worker", "CopyPlanned")
	wantText(t, s.cli(0, "init", "--kubeconfig", admin), "okd cluster prod")
	wantText(t, s.cli(1, "init", "--kubeconfig", admin), "was left as it is")
	wantText(t, s.cli(2, "doctor"), "StackMissing", "SecretUnreadable", "TrailMissing")

	editConfig("mode: follow", "mode: report")
	s.cli(0, "connect", "--kubeconfig", admin)
	for _, right := range fleet.Rights(config.Cluster{Mode: config.Follow, ControlPlane: true}) {
		right.Needs = kube.Feature{} // so that it is asked about in any cluster
		for _, right.Verbs = range [][]string{{"create"}, {"update"}, {"patch"}, {"delete"}} {
			if err := connect.Check(t.Context(), stored(), []kube.Right{right}); !finding.Is(err, finding.ClusterForbidden) {
				t.Errorf("in report mode the token may %s %s: %v", right.Verbs, right.Resource.Plural, err)
			}
		}
	}
	editConfig("mode: report", "mode: follow")
	wantText(t, s.cli(2, "doctor"), "may not patch machinesets")
	wantText(t, s.cli(0, "connect", "--kubeconfig", admin), "its rights match the config")
	earlier := stored()
	s.cli(0, "connect", "--kubeconfig", admin, "--rotate")
	wantRevoked(t, earlier)

	useConfig := "config=" + path
	s.mustCDK("bootstrap", "aws://111122223333/"+home, "-c", useConfig)
	// moto gives a stack its outputs only if no change set is used.
	wantText(t, s.mustCDK("deploy", "--all", "--method", "direct", "--require-approval", "never", "-c", useConfig), "CopyFunctionName", "TopicArn", "need a CloudTrail trail")
	template := cfn.Read(t, filepath.Join(s.dir, "cdk.out", "amiferry.template.json"), home)
	wantLambdaBinaries(t, template)
	lint(t, template.Path, "--ignore-checks", "W3005")
	s.run("amiferry", template)
	s.moto.unplugQueue(t, s.template.Functions(t)["triage"].Environment.Variables["AMIFERRY_QUEUE_URL"])
	wantText(t, s.cli(2, "doctor"), "has not swept this cluster yet")

	s.sweep()
	s.clock.Advance(s.ec2.CopyTime / 2)
	wantText(t, s.cli(2, "status"), "COPY IN FLIGHT", "50%")
	s.finishCopies()
	s.settle()
	copied := s.wantCopies(home, 1)[0]
	c.wantImage("worker", copied.ID)
	s.wantNotified(repaired)
	c.launch()
	wantText(t, s.cli(0, "doctor", "--notify"), "The function reached the cluster")
	s.wantNotified([]string{"ok TestMessage topic"})
	wantText(t, s.cli(0, "status"), copied.ID, scos9, "NodeJoined", "cluster/prod", "FailedMachineDeleted")

	token := stored()
	s.mustCDK("destroy", "--all", "--force", "-c", useConfig)
	if _, err := cloudformation.NewFromConfig(s.moto.aws).DescribeStacks(t.Context(), &cloudformation.DescribeStacksInput{StackName: new("amiferry")}); err == nil {
		t.Error("the stack is still there")
	}
	stored() // cdk destroy leaves the secret
	s.cli(0, "release", "--all", "--cluster", "prod", "--kubeconfig", admin)
	s.cli(0, "connect", "--remove", "--kubeconfig", admin)
	wantRevoked(t, token)
	c.wantImage("worker", s.wantCopies(home, 1)[0].ID)
	if notes := c.set("worker").Annotations; len(notes) > 0 {
		t.Errorf("marks are left: %v", notes)
	}
}

func wantRevoked(t *testing.T, client *kube.Client) {
	programs.Eventually(t, "the token to be revoked", func() error {
		if _, err := okd.Identify(t.Context(), client); !finding.Is(err, finding.CredentialRejected) {
			return errors.Join(errors.New("it is still accepted"), err)
		}
		return nil
	})
}

func wantLambdaBinaries(t *testing.T, template cfn.Template) {
	for name, f := range template.Functions(t) {
		path := filepath.Join(template.Asset(f), "bootstrap")
		info, err := buildinfo.ReadFile(path)
		programs.Must(t, err)
		stat, err := os.Stat(path)
		programs.Must(t, err)
		wantText(t, info.String(), "functions/"+name, "GOARCH=arm64", "GOOS=linux", "CGO_ENABLED=0")
		if stat.Mode().Perm() != 0o755 {
			t.Errorf("%s has mode %v, and Lambda's user must be able to run it", name, stat.Mode())
		}
	}
}

func TestDeployWithNoConfigOrABadOne(t *testing.T) {
	s := newAccount(t, startMoto(t))
	placeholders := "binaries=" + cfn.Placeholders(t)
	s.mustCDK("bootstrap", "-c", placeholders)
	s.mustCDK("deploy", "--require-approval", "never", "-c", placeholders)
	template := cfn.Read(t, filepath.Join(s.dir, "cdk.out", "amiferry.template.json"), home)
	if s.moto.physicalIDs(t, "amiferry")[template.Functions(t)["copy"].LogicalID] == "" {
		t.Error("the stack has no copy function")
	}

	path := filepath.Join(s.dir, "bad.yaml")
	programs.Must(t, os.WriteFile(path, []byte("version: 1\nregoin: eu-west-1\n"), 0o600))
	out, err := s.cdk("synth", "-c", placeholders, "-c", "config="+path)
	wantText(t, out, `bad.yaml:2: regoin: unknown key; did you mean "region"?`)
	if err == nil {
		t.Error("a bad config passed synth")
	}
}

// TestImport builds and runs a CDK app in another module, which uses the construct.
func TestImport(t *testing.T) {
	dir, root := t.TempDir(), programs.Root(t)
	source, err := os.ReadFile("testdata/importer/main.go")
	programs.Must(t, err)
	for name, content := range map[string]string{
		"main.go": string(source), "go.mod": "module example.com/platform\n\ngo 1.26\n", "go.work": "go 1.26.0\n\nuse .\nuse " + root + "\n",
	} {
		programs.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cmd := exec.Command("go", "run", ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CDK_OUTDIR="+dir, "PATH="+filepath.Dir(programs.Path(t, "node"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	template := cfn.Read(t, filepath.Join(dir, "platform.template.json"), home)
	wantLambdaBinaries(t, template)
	cfg, err := config.Load(filepath.Join(template.Asset(template.Functions(t)["reconcile"]), "amiferry.yaml"))
	if err != nil || len(cfg.Clusters) != 1 || cfg.Clusters[0].Mode != config.Follow {
		t.Errorf("the functions' config: %+v, %v", cfg, err)
	}
}
