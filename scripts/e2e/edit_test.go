//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/ekssim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const oldPin, newPin = "al2023@v20260818", "al2023@v20260828"

// checkout is a folder in which the built CLI reaches simulated Karpenter clusters, whose classes Argo CD owns.
type checkout struct {
	t   testing.TB
	dir string
	env []string
	aws *karpentersim.AWS
}

// newCheckout takes each cluster's classes, all on the old pin. The first has two nodes.
func newCheckout(t testing.TB, classes map[string][]string) *checkout {
	const person = "arn:aws:iam::" + ec2sim.Account + ":role/person"
	now := sim.NewClock(time.Now())
	c := &checkout{t: t, dir: t.TempDir(), aws: &karpentersim.AWS{EC2: ec2sim.New(now), Region: home}}
	c.aws.Release(oldPin, "1.34")
	c.aws.Release(newPin, "1.34")
	eks := ekssim.New(clock.Real{})
	eks.Lookup = func(string, string) (ekssim.Identity, bool) {
		return ekssim.Identity{Principal: person, SecretKey: "made-up"}, true
	}
	eks.MakeRole(person)
	config := "region: " + home + "\nclusters:\n"
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		api := kubesim.New(now)
		api.Name = name
		cluster, err := karpentersim.Install(t.Context(), api.Config(), c.aws, name)
		programs.Must(t, err)
		for _, class := range classes[name] {
			programs.Must(t, cluster.AddClass(t.Context(), karpentersim.Class{Name: class, Alias: oldPin, Labels: map[string]string{"argocd.argoproj.io/instance": "nodes"}}))
		}
		programs.Must(t, cluster.AddPool(t.Context(), karpentersim.Pool{Name: "general", Class: classes[name][0], Nodes: 2}))
		programs.Must(t, errors.Join(cluster.Run(t.Context()), cluster.Run(t.Context())))
		endpoint := eks.Add(ekssim.Cluster{Account: ec2sim.Account, Region: home, Name: name}, api)
		t.Cleanup(endpoint.Server.Close)
		eks.Admit(endpoint, person)
		config += fmt.Sprintf("- {name: %s, kind: karpenter, eksCluster: %[1]s}\n", name)
	}
	c.write("amiferry.yaml", config)
	gateway := httptest.NewServer(eks.Before(c.aws.EC2))
	t.Cleanup(gateway.Close)
	c.env = programs.Env(t, "AWS_REGION="+home, "AWS_ENDPOINT_URL="+gateway.URL, "AWS_ACCESS_KEY_ID=person", "AWS_SECRET_ACCESS_KEY=made-up")
	return c
}

func (c *checkout) write(name, text string) {
	programs.Must(c.t, os.MkdirAll(filepath.Dir(filepath.Join(c.dir, name)), 0o700))
	programs.Must(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
}

func (c *checkout) read(name string) string {
	data, err := os.ReadFile(filepath.Join(c.dir, name))
	programs.Must(c.t, err)
	return string(data)
}

func (c *checkout) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

// run returns standard output.
func (c *checkout) run(status int, stdin, program string, args ...string) string {
	c.t.Helper()
	var stderr strings.Builder
	cmd := c.command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		c.t.Fatalf("%s %.200v: %v, want status %d\n%.3000s%s", program, args, err, status, out, &stderr)
	}
	return string(out)
}

// lines gives every line of the folder, by its place.
func (c *checkout) lines() map[string]string {
	lines := map[string]string{}
	programs.Must(c.t, fs.WalkDir(os.DirFS(c.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			for i, line := range strings.Split(c.read(name), "\n") {
				lines[fmt.Sprintf("%s:%d", name, i+1)] = line
			}
		}
		return err
	}))
	return lines
}

// rendered gives the objects that Helm and Kustomize make for each cluster. The test does Argo CD's and Terraform's part.
func (c *checkout) rendered() map[string]string {
	helm := func(values string) string {
		return c.run(0, values, programs.Path(c.t, "helm"), "template", "nodes", "chart", "--values", "-")
	}
	objects := map[string]string{
		"shop/default": helm(c.read("envs/shop.yaml")), "prod/default": helm(c.read("values/prod.yaml")), "any other/default": helm("{}"),
		"edge/default": helm("alias: " + regexp.MustCompile(`value = (".*")`).FindStringSubmatch(c.read("terraform/edge.tf"))[1]),
	}
	var set struct {
		Spec struct {
			Generators []struct {
				List struct{ Elements []map[string]string }
			}
		}
	}
	programs.Must(c.t, yaml.Unmarshal([]byte(c.read("argocd/nodes.yaml")), &set))
	for _, element := range set.Spec.Generators[0].List.Elements {
		objects[element["cluster"]+"/default"] = helm(element["helmValues"])
	}
	for _, overlay := range []string{"base", "shop", "prod"} {
		objects[overlay+"/gpu"] = c.run(0, "", programs.Path(c.t, "kustomize"), "build", "gpu/"+overlay)
	}
	return objects
}

func TestEditChangesOnlyOneClustersLinesOfASharedRepository(t *testing.T) {
	classes := map[string][]string{"shop": {"default", "gpu"}, "prod": {"default", "gpu"}, "lab": {"default"}, "edge": {"default"}, "unmarked": {"default"}}
	c, cli := newCheckout(t, classes), binary(t, "scripts/amiferry")
	programs.Must(t, os.CopyFS(c.dir, os.DirFS("testdata/gitops")))
	lines, objects := c.lines(), c.rendered()
	for _, tc := range []struct {
		cluster string
		status  int
		places  []string
	}{
		{"unmarked", 2, nil},
		{"shop", 0, []string{"envs/shop.yaml:1", "gpu/shop/kustomization.yaml:7"}},
		{"prod", 0, []string{"values/prod.yaml:1", "gpu/prod/kustomization.yaml:7"}},
		{"lab", 0, []string{"argocd/nodes.yaml:10"}},
		{"edge", 0, []string{"terraform/edge.tf:6"}},
		{"unmarked", 2, nil},
		{"shop", 0, nil},
	} {
		t.Log(c.run(tc.status, "", cli, "edit", ".", "--cluster", tc.cluster))
		for i, place := range tc.places {
			object := tc.cluster + "/" + classes[tc.cluster][i]
			if !strings.Contains(objects[object], "alias: "+oldPin) {
				t.Fatalf("%s was rendered as:\n%s", object, objects[object])
			}
			lines[place], objects[object] = strings.Replace(lines[place], "v20260818", "v20260828", 1), strings.Replace(objects[object], oldPin, newPin, 1)
		}
		if diff := cmp.Diff(lines, c.lines()) + cmp.Diff(objects, c.rendered()); diff != "" {
			t.Fatalf("after the edit for %s:\n%s", tc.cluster, diff)
		}
	}
}

// gh stands in for GitHub's CLI. The file $PULL is the body of the one open pull request.
const gh = `#!/bin/sh
set -eu
for body; do :; done
case "$*" in
"pr list --head amiferry/prod --json number --jq length") if [ -e "$PULL" ]; then echo 1; else echo 0; fi ;;
"pr create --head amiferry/prod --title "*" --body-file $body") [ ! -e "$PULL" ]; git ls-remote --exit-code origin "$4"; cp "$body" "$PULL" ;;
"pr edit amiferry/prod --body-file $body") [ -e "$PULL" ]; cp "$body" "$PULL" ;;
"pr close amiferry/prod") rm "$PULL" ;;
*) echo "gh $*: not known" >&2; exit 64 ;;
esac
`

func TestTheManualsJobKeepsAPullRequestUpToDate(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(programs.Root(t), "docs/guide/gitops.md"))
	programs.Must(t, err)
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	programs.Must(t, yaml.Unmarshal(regexp.MustCompile("(?s)```yaml\n(name: boot images.*?)```").FindSubmatch(page)[1], &workflow))
	steps := workflow.Jobs["edit"].Steps
	step := steps[len(steps)-1]

	c, outside := newCheckout(t, map[string][]string{"prod": {"default"}}), t.TempDir()
	remote, pull := filepath.Join(outside, "remote.git"), filepath.Join(outside, "pull")
	programs.Must(t, os.WriteFile(filepath.Join(outside, "gh"), []byte(gh), 0o700))
	c.env = append(c.env, "PULL="+pull, "GIT_CONFIG_NOSYSTEM=1",
		"PATH="+strings.Join([]string{outside, filepath.Dir(binary(t, "scripts/amiferry")), os.Getenv("PATH")}, string(os.PathListSeparator)))
	git := func(args ...string) string {
		t.Helper()
		return c.run(0, "", "git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
	}
	commit := func(name, text string) {
		c.write(name, text)
		git("add", ".")
		git("commit", "-m", "Change "+name)
		git("push", remote, "main")
	}
	values := func(pin string) string { return "alias: " + pin + " # amiferry: prod/ec2nodeclass/default\n" }
	// job runs on a new shallow clone, as GitHub's runner would, and gives the branch's commit and the open pull request's body.
	job := func(status int) (head, body string) {
		t.Helper()
		runner := &checkout{t: t, dir: t.TempDir(), env: append(slices.Clone(c.env), "RUNNER_TEMP="+t.TempDir())}
		for name, value := range step.Env {
			runner.env = append(runner.env, name+"="+value)
		}
		git("clone", "--depth=1", "--branch=main", "file://"+remote, runner.dir)
		runner.run(status, "", "bash", "-e", "-c", step.Run)
		text, _ := os.ReadFile(pull)
		return git("ls-remote", remote, "amiferry/prod"), string(text)
	}
	wantBranch := func(pin string) {
		t.Helper()
		if got, changed := git("-C", remote, "show", "amiferry/prod:prod.yaml"), git("-C", remote, "diff", "--name-only", "main...amiferry/prod"); got != values(pin) || changed != "prod.yaml\n" {
			t.Fatalf("the branch changes %q, and has %q", changed, got)
		}
	}
	git("init", "--bare", remote)
	git("init", "--initial-branch=main")
	commit("prod.yaml", values(oldPin))

	first, body := job(0)
	t.Log(body)
	wantBranch(newPin)
	wantText(t, body, "From `"+oldPin+"` to `"+newPin+"`")
	wantText(t, body, "Nodes that will be replaced: 2")

	commit("README.md", "Unrelated.")
	if head, _ := job(0); head != first {
		t.Error("the same change was pushed again, which dismisses its reviews")
	}

	c.aws.Release("al2023@v20260905", "1.34")
	commit("lab.yaml", "x # amiferry: prod/ec2nodeclass/gone")
	_, body = job(2)
	wantBranch("al2023@v20260905")
	wantText(t, body, "to `al2023@v20260905`")
	wantText(t, body, "MarkerMismatch")

	config := c.read("amiferry.yaml")
	commit("amiferry.yaml", config+"}")
	if _, after := job(1); after != body {
		t.Errorf("a run that failed changed the pull request to %q", after)
	}

	c.write("lab.yaml", "")
	commit("amiferry.yaml", strings.Replace(config, "}", ", deny: [v20260828, v20260905]}", 1))
	if _, body = job(0); body != "" {
		t.Errorf("a denied release is still proposed:\n%s", body)
	}
}
