//go:build e2e && upgrade

package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// pastRelease is an earlier commit, built from the repository's history.
type pastRelease struct{ commit, dir string }

func output(t *testing.T, dir string, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

func buildRelease(t *testing.T, commit string) pastRelease {
	root := programs.Root(t)
	cache, err := os.UserCacheDir()
	programs.Must(t, err)
	// A fixed place lets go build use its cache.
	r := pastRelease{commit, filepath.Join(cache, "amiferry-releases", commit)}
	if exec.Command("git", "-C", root, "cat-file", "-e", commit).Run() != nil {
		t.Fatalf("this checkout lacks the commit %s; run git fetch --unshallow", commit)
	}
	programs.Must(t, os.MkdirAll(r.dir, 0o755))
	unpack := exec.Command("tar", "-x")
	unpack.Stdin = bytes.NewReader(output(t, root, exec.Command("git", "archive", commit)))
	output(t, r.dir, unpack)
	output(t, r.dir, exec.Command("go", "build", "-buildvcs=false", "-tags", "lambda.norpc", "-ldflags", "-s -w", "-o", "bin/", "./functions/...", "./scripts/amiferry", "./infra/app"))
	return r
}

var upgradedPrograms = []string{"functions/copy", "functions/discover", "functions/triage", "functions/reconcile", "scripts/amiferry"}

// use makes the release's programs the ones that the rig starts, until the returned function is called.
func (r pastRelease) use(t *testing.T) (stop func()) {
	today := binaries
	binaries = maps.Clone(today) // a later use must not change what this one restores
	for _, pkg := range upgradedPrograms {
		binaries[pkg] = filepath.Join(r.dir, "bin", filepath.Base(pkg))
	}
	stop = func() { binaries = today }
	t.Cleanup(stop)
	return stop
}

// synth runs the release's own CDK app, as the cdk command would. The first template is amiferry's own.
func (r pastRelease) synth(t *testing.T, config string) []cfn.Template {
	out, path := t.TempDir(), filepath.Join(t.TempDir(), "amiferry.yaml")
	programs.Must(t, os.WriteFile(path, []byte(config), 0o600))
	var settings struct{ Context map[string]any }
	readJSON(t, filepath.Join(r.dir, "cdk.json"), &settings)
	settings.Context["config"], settings.Context["binaries"] = path, cfn.Placeholders(t)
	context, err := json.Marshal(settings.Context)
	programs.Must(t, err)
	app := exec.Command(filepath.Join(r.dir, "bin", "app"))
	app.Env = programs.Env(t, "CDK_OUTDIR="+out, "CDK_CONTEXT_JSON="+string(context), "CDK_DEFAULT_REGION="+home, "CDK_DEFAULT_ACCOUNT="+ec2sim.Account,
		"JSII_RUNTIME_PACKAGE_CACHE_ROOT="+filepath.Join(r.dir, ".jsii"))
	output(t, r.dir, app)

	var manifest struct {
		Artifacts map[string]struct {
			Environment string
			Properties  struct{ TemplateFile string }
		}
	}
	readJSON(t, filepath.Join(out, "manifest.json"), &manifest)
	var templates []cfn.Template
	for _, id := range slices.Sorted(maps.Keys(manifest.Artifacts)) {
		if a := manifest.Artifacts[id]; a.Properties.TemplateFile != "" {
			templates = append(templates, cfn.Read(t, filepath.Join(out, a.Properties.TemplateFile), filepath.Base(a.Environment)))
		}
	}
	return templates
}

func readJSON(t *testing.T, path string, into any) {
	data, err := os.ReadFile(path)
	programs.Must(t, err)
	programs.Must(t, json.Unmarshal(data, into))
}

func changelog(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(programs.Root(t), "docs", "changelog.md"))
	programs.Must(t, err)
	return string(text)
}

// actionsOf lists those that a role's own policies allow.
func actionsOf(t *testing.T, role cfn.Role) (actions []string) {
	for _, policy := range slices.Concat(role.Inline, role.Managed) {
		for _, s := range policy.Statements(t) {
			if s.Effect == "Allow" {
				actions = append(actions, s.Action...)
			}
		}
	}
	return actions
}

func wantNewRightsListed(t *testing.T, who string, before, today []string) {
	for _, action := range today {
		if !slices.Contains(before, action) && !strings.Contains(changelog(t), "`"+action+"`") {
			t.Errorf("docs/changelog.md does not say that %s gains %s", who, action)
		}
	}
}

// wantFunctionsRightsListed compares the main templates of a release and of today.
func wantFunctionsRightsListed(t *testing.T, commit string, before, today cfn.Template) {
	for name, f := range today.Functions(t) {
		var had []string
		if earlier, existed := before.Functions(t)[name]; existed {
			had = actionsOf(t, before.Role(t, earlier.Role))
		}
		wantNewRightsListed(t, commit+"'s "+name, had, actionsOf(t, today.Role(t, f.Role)))
	}
}

// The template tests deploy over these fixtures, which must be what the releases
// really make. The manual names each right that the roles have gained since.
func TestUpgradeOfTheStack(t *testing.T) {
	dir := filepath.Join(programs.Root(t), "infra", "testdata", "v1")
	config, err := os.ReadFile(filepath.Join(dir, "amiferry.yaml"))
	programs.Must(t, err)
	today := synth(t, string(config))[0]
	for _, commit := range upgrade.Releases {
		templates := buildRelease(t, commit).synth(t, string(config))
		wantFunctionsRightsListed(t, commit, templates[0], today)

		made := cfn.Identify(t, templates)
		path := filepath.Join(dir, upgrade.FixtureOf(commit))
		upgrade.Record(t, path, made)
		var recorded cfn.Identities
		readJSON(t, path, &recorded)
		if diff := slices.Concat(made.Lost(recorded), recorded.Lost(made)); len(diff) > 0 {
			t.Errorf("%s is not what %s makes:\n%s", path, commit, strings.Join(diff, "\n"))
		}
	}
}

func TestUpgradeKnowsWhatReplacesAResource(t *testing.T) {
	const script = `
import json, sys
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER as schemas
def create_only(schema):
    paths = schema.get("createOnlyProperties", []) + schema.get("conditionalCreateOnlyProperties", [])
    return sorted(path.removeprefix("/properties/") for path in paths)
print(json.dumps({t: create_only(schemas.get_resource_schema("eu-west-1", t).schema) for t in sys.argv[1:]}))`
	python := exec.Command(programs.Path(t, "python"), slices.AppendSeq([]string{"-c", script}, maps.Keys(cfn.CreateOnly))...)
	var published map[string][]string
	programs.Must(t, json.Unmarshal(output(t, "", python), &published))
	if diff := cmp.Diff(published, cfn.CreateOnly); diff != "" {
		t.Errorf("cfn.CreateOnly (-AWS +ours):\n%s", diff)
	}
}
