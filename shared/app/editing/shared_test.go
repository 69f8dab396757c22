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

func TestABaseThatOthersInTheRepositoryUseIsNotEdited(t *testing.T) {
	const object, from, to = "machineset/a", "ami-0aaaaaaaaaaaaaaaa", "ami-0bbbbbbbbbbbbbbbb"
	const set = "apiVersion: machine.openshift.io/v1beta1\nkind: MachineSet\nmetadata: {name: a}\nspec: {template: {spec: {providerSpec: {value: {ami: {id: " + from + "}}}}}}\n"
	for name, tc := range map[string]struct {
		// resources is by the folder of a kustomization.
		resources map[string]string
		want      finding.Reason
	}{
		"nobody else":            {nil, finding.ManifestEdited},
		"one overlay":            {map[string]string{"prod": "../base", "lab": "../elsewhere"}, finding.ManifestEdited},
		"two overlays":           {map[string]string{"prod": "../base", "lab": "../base/"}, finding.ManifestAmbiguous},
		"two, through a third":   {map[string]string{"eu": "../base", "prod": "../eu", "lab": "../eu"}, finding.ManifestAmbiguous},
		"one that lists a file":  {map[string]string{"lab": "../base/a.yaml"}, finding.ManifestAmbiguous},
		"overlays in a circle":   {map[string]string{"prod": "../base, ../lab", "lab": "../prod"}, finding.ManifestEdited},
		"one that is not parsed": {map[string]string{"prod": "../base", "lab": "{"}, finding.ManifestEdited},
	} {
		files := fstest.MapFS{".git/HEAD": {}, "base/a.yaml": {Data: []byte(set)}, "base/kustomization.yaml": {Data: []byte("resources: [a.yaml]")}}
		for folder, resources := range tc.resources {
			files[folder+"/kustomization.yaml"] = &fstest.MapFile{Data: []byte("resources: [" + resources + "]")}
		}
		repository := t.TempDir()
		programs.Must(t, os.CopyFS(repository, files))
		dir, err := os.OpenRoot(filepath.Join(repository, "base"))
		programs.Must(t, err)
		defer dir.Close()
		r, err := editing.Editor{Cluster: config.Cluster{Name: "prod"}, Dir: dir}.Edit(t.Context(), cluster.Outcome{
			Images: []cluster.Image{{Object: object, Image: from}}, Proposals: []cluster.Proposal{{Object: object, From: from, To: to}},
			Findings: []finding.Finding{{Object: object, State: finding.Warning, Reason: finding.EditProposed, From: from, To: to}},
		})
		programs.Must(t, err)
		if got, _ := dir.ReadFile("a.yaml"); r.Findings[0].Reason != tc.want || strings.Contains(string(got), to) != (tc.want == finding.ManifestEdited) {
			t.Errorf("%s: got %+v and\n%s", name, r.Findings, got)
		}
	}
}
