package gitops_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/amiferry/amiferry/shared/job/gitops"
)

const oldPin, newPin = "al2023@v20260707", "al2023@v20260714"

func nodeClass(name, alias string) string {
	return "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: " + name + "}\nspec:\n  amiSelectorTerms:\n    - alias: " + alias + "  # was " + oldPin + "\n"
}

// In these files, PIN stands for an alias that must change.
func TestWhereAClassIsEdited(t *testing.T) {
	type files = map[string]string
	const k = "kustomization.yaml"
	overlay := func(patch string, more files) files {
		more["base/"+k], more["base/class.yaml"], more["prod/"+k] = "resources: [class.yaml]", nodeClass("default", oldPin), "resources: [../base]\n"+patch
		return more
	}
	chart := func(more files) files {
		more["Chart.yaml"], more["templates/class.yaml"] = "name: nodes", nodeClass("default", "{{ .Values.ami }}")
		return more
	}
	for name, tc := range map[string]struct {
		files files
		// alike is another class on the old pin, which moves too if both is set.
		alike   string
		both    bool
		refusal string
	}{
		"a manifest":                   {files: files{"a.yaml": nodeClass("default", "PIN") + "---\n" + nodeClass("gpu", oldPin)}, alike: "gpu"},
		"beside a MachineSet template": {files: files{"a.yaml": nodeClass("default", `"PIN"`), "set.tpl": "providerSpec: {{ default 1 }}"}},
		"a merge patch":                {files: overlay("patches: [{path: p.yaml}]", files{"prod/p.yaml": nodeClass("default", "PIN")})},
		"a JSON patch of the alias": {files: overlay(
			"patches:\n- target: {group: karpenter.k8s.aws, kind: EC2NodeClass}\n  patch: |-\n    - {op: replace, path: /spec/amiSelectorTerms/0/alias, value: PIN}\n", files{})},
		"a JSON patch of the list": {files: overlay(
			"patches:\n- target: {kind: EC2NodeClass}\n  patch: |-\n    - {op: replace, path: /spec/amiSelectorTerms, value: [{alias: PIN}]}\n", files{})},
		"a replacement": {refusal: "a replacement sets the image", files: overlay(
			"replacements:\n- source: {kind: ConfigMap}\n  targets: [{select: {kind: EC2NodeClass}, fieldPaths: ['spec.amiSelectorTerms.*.alias']}]\n", files{})},
		"another pin in Git":                  {files: files{"a.yaml": nodeClass("default", "al2023@latest")}, refusal: "has not been synced"},
		"a chart's values":                    {files: chart(files{"values.yaml": "ami: PIN\nother: al2023@v20250101"})},
		"a HelmRelease":                       {files: files{"a.yaml": "kind: HelmRelease\nspec: {values: {classes: [{ami: PIN}]}}"}},
		"an Application":                      {files: files{"a.yaml": "kind: Application\nspec: {source: {helm: {parameters: [{name: ami, value: PIN}]}}}"}},
		"two values, two classes":             {files: chart(files{"values.yaml": "a: PIN\nb: PIN"}), alike: "gpu", both: true},
		"one value, two classes":              {files: chart(files{"values.yaml": "a: PIN"}), alike: "gpu", both: true},
		"a value that may be another class's": {files: chart(files{"values.yaml": "a: " + oldPin}), alike: "gpu", refusal: "may also give ec2nodeclass/gpu"},
		"more values than classes":            {files: chart(files{"values.yaml": "a: " + oldPin + "\nb: " + oldPin}), refusal: "more than one place"},
		"two clusters' values":                {files: chart(files{"values-a.yaml": "a: " + oldPin, "values-b.yaml": "a: " + oldPin}), refusal: "more than one place"},
		"only a template":                     {files: chart(files{"values.yaml": "version: v20260707"}), refusal: "templates/class.yaml is a template"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fstest.MapFS{}
			for path, text := range tc.files {
				dir[path] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "PIN", oldPin))}
			}
			wants := []gitops.Want{{Object: "ec2nodeclass/default", From: oldPin, To: newPin}}
			if tc.alike != "" {
				wants[0].Alike = []string{"ec2nodeclass/" + tc.alike}
			}
			if tc.both {
				wants = append(wants, gitops.Want{Object: wants[0].Alike[0], From: oldPin, To: newPin, Alike: []string{wants[0].Object}})
			}
			p := plan(t, dir, wants...)
			for _, w := range p.Writes {
				dir[w.Path].Data = w.After
			}
			for path, text := range tc.files {
				if got, want := string(dir[path].Data), strings.ReplaceAll(text, "PIN", newPin); got != want {
					t.Errorf("%s holds %q, want %q", path, got, want)
				}
			}
			again := plan(t, dir, wants...)
			if err := again.Results[wants[0].Object].Err; len(again.Writes) > 0 || (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("the next run has %d writes and the error %v, want none and %q", len(again.Writes), err, tc.refusal)
			}
		})
	}
}
