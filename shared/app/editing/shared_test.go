package editing_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/amiferry/amiferry/shared/app/editing"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const (
	sharedFrom, sharedTo = "ami-0aaaaaaaaaaaaaaaa", "ami-0bbbbbbbbbbbbbbbb"
	sharedSet            = "apiVersion: machine.openshift.io/v1beta1\nkind: MachineSet\nmetadata: {name: a}\nspec: {template: {spec: {providerSpec: {value: {ami: {id: " + sharedFrom + "}}}}}}\n"
)

// editsBase runs prod's edit on a folder of a repository whose base/a.yaml has the set, and reports whether that changed.
func editsBase(t *testing.T, folder string, others map[string]string) bool {
	t.Helper()
	const object = "machineset/a"
	files := fstest.MapFS{".git/HEAD": {}, "base/a.yaml": {Data: []byte(sharedSet)}}
	for name, text := range others {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	repository := t.TempDir()
	programs.Must(t, os.CopyFS(repository, files))
	dir, err := os.OpenRoot(filepath.Join(repository, folder))
	programs.Must(t, err)
	defer dir.Close()
	r, err := editing.Editor{Cluster: config.Cluster{Name: "prod"}, Configured: []config.Cluster{{Name: "staging"}}, Dir: dir}.Edit(t.Context(), cluster.Outcome{
		Images: []cluster.Image{{Object: object, Image: sharedFrom}}, Proposals: []cluster.Proposal{{Object: object, From: sharedFrom, To: sharedTo}},
		Findings: []finding.Finding{{Object: object, State: finding.Warning, Reason: finding.EditProposed, From: sharedFrom, To: sharedTo}},
	})
	programs.Must(t, err)
	got, err := os.ReadFile(filepath.Join(repository, "base", "a.yaml"))
	programs.Must(t, err)
	edited := strings.Contains(string(got), sharedTo)
	if r.Findings[0].Reason != map[bool]finding.Reason{true: finding.ManifestEdited, false: finding.ManifestAmbiguous}[edited] {
		t.Errorf("got %+v and\n%s", r.Findings, got)
	}
	return edited
}

func TestABaseThatOthersInTheRepositoryUseIsNotEdited(t *testing.T) {
	for name, tc := range map[string]struct {
		// resources is by the folder of a kustomization.
		resources map[string]string
		edited    bool
	}{
		"nobody else":            {nil, true},
		"one overlay":            {map[string]string{"prod": "../base", "lab": "../elsewhere"}, true},
		"one of another cluster": {map[string]string{"staging": "../base"}, false},
		"two overlays":           {map[string]string{"prod": "../base", "lab": "../base/"}, false},
		"two, through a third":   {map[string]string{"eu": "../base", "prod": "../eu", "lab": "../eu"}, false},
		"one that lists a file":  {map[string]string{"lab": "../base/a.yaml"}, false},
		"overlays in a circle":   {map[string]string{"prod": "../base, ../lab", "lab": "../prod"}, true},
		"one that is not parsed": {map[string]string{"prod": "../base", "lab": "{"}, true},
	} {
		files := map[string]string{"base/kustomization.yaml": "resources: [a.yaml]"}
		for folder, resources := range tc.resources {
			files[folder+"/kustomization.yaml"] = "resources: [" + resources + "]"
		}
		if editsBase(t, "base", files) != tc.edited {
			t.Errorf("%s: want edited %t", name, tc.edited)
		}
	}
}

func TestAFolderThatIsDeployedTwiceIsNotEdited(t *testing.T) {
	const listed = "resources: [a.yaml]"
	flux := func(folder string) string {
		return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: nodes}\nspec: {path: " + folder + "}\n"
	}
	argo := func(spec string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: nodes}\nspec: " + spec + "\n"
	}
	type files = map[string]string
	for name, tc := range map[string]struct {
		files
		edited bool
	}{
		"once":                      {files{"eu/n.yaml": flux("./base"), "us/n.yaml": flux("./other")}, true},
		"by Flux":                   {files{"eu/n.yaml": flux("./base"), "us/n.yml": flux("base/")}, false},
		"as a kustomization":        {files{"base/kustomization.yaml": listed, "eu/n.yaml": flux("./base"), "us/n.yaml": flux("/base")}, false},
		"by Argo CD":                {files{"apps.yaml": argo("{source: {path: base}}") + "---\n" + argo("{sources: [{chart: a}, {path: base}]}")}, false},
		"by an ApplicationSet":      {files{"apps.yaml": strings.Replace(argo("{template: {spec: {source: {path: base}}}}"), "Application", "ApplicationSet", 1)}, false},
		"by another cluster":        {files{"staging/n.yaml": flux("./base")}, false},
		"once through an overlay":   {files{"base/kustomization.yaml": listed, "eu/kustomization.yaml": "resources: [../base]", "n.yaml": flux("./eu")}, true},
		"so, and once by itself":    {files{"base/kustomization.yaml": listed, "eu/kustomization.yaml": "resources: [../base]", "n.yaml": flux("./eu") + "---\n" + flux("./base")}, false},
		"other repositories' roots": {files{"eu/n.yaml": flux("./"), "us/n.yaml": argo("{source: {path: .}}")}, true},
	} {
		for _, folder := range []string{"base", "."} {
			if editsBase(t, folder, tc.files) != tc.edited {
				t.Errorf("%s, in %s: want edited %t", name, folder, tc.edited)
			}
		}
	}
}
