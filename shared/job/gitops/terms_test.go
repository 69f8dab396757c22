package gitops_test

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/job/gitops"
)

// In these files, X86 and ARM stand for a class's two ids. Both must change, or with a refusal neither.
func TestTheIDsOfAClassAreEditedTogether(t *testing.T) {
	const oldArm, newArm, k, marker = "ami-0cccccccccccccccc", "ami-0dddddddddddddddd", "kustomization.yaml", " # amiferry: shop/ec2nodeclass/default\n"
	withTerms := func(terms string) string {
		return "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: default}\nspec:\n  amiSelectorTerms: " + terms + "\n"
	}
	overlay := func(operations string) files {
		return files{
			"base/" + k: "resources: [class.yaml]", "base/class.yaml": withTerms("[{id: " + oldID + "}, {id: " + oldArm + "}]"),
			"shop/" + k: "resources: [../base]\npatches:\n- target: {kind: EC2NodeClass}\n  patch: |-\n" + indent(operations, 4),
		}
	}
	for name, tc := range map[string]struct {
		files   files
		refusal string
	}{
		"a manifest":       {files: files{"a.yaml": withTerms("\n  - id: X86\n  - id: 'ARM'")}},
		"on one line":      {files: files{"a.yaml": withTerms("[{id: X86}, {id: ARM}]")}},
		"in another order": {files: files{"a.yaml": withTerms("[{id: ARM}, {id: X86}]")}, refusal: "has not been synced"},
		"with a name":      {files: files{"a.yaml": withTerms("[{id: X86}, {id: ARM}, {name: a}]")}, refusal: "no image"},
		"a patch of each":  {files: overlay("- {op: replace, path: /spec/amiSelectorTerms/0/id, value: X86}\n- {op: replace, path: /spec/amiSelectorTerms/1, value: {id: ARM}}")},
		"a patch of one":   {files: overlay("- {op: replace, path: /spec/amiSelectorTerms/1/id, value: ARM}"), refusal: "both in one file"},
		"a removed term":   {files: overlay("- {op: remove, path: /spec/amiSelectorTerms/1}"), refusal: "depends on the image"},
		"two markers":      {files: files{"a.tf": `x = "X86"` + marker + `a = "ARM"` + marker}},
		"one marker":       {files: files{"a.tf": `x = "X86"` + marker + `a = "ARM"`}, refusal: "marks only one id"},
		"one marked line":  {files: files{"a.tf": `x = ["X86", "ARM"]` + marker}, refusal: "marks only one id"},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := strings.NewReplacer("X86", oldID, "ARM", oldArm), strings.NewReplacer("X86", newID, "ARM", newArm)
			if tc.refusal != "" {
				after = before
			}
			dir := folderOf(tc.files)
			for _, f := range dir {
				f.Data = []byte(before.Replace(string(f.Data)))
			}
			c := gitops.Cluster{Name: "shop", Objects: []gitops.Object{class("default", oldID+","+oldArm, newID+","+newArm)}}
			for range 2 { // the second finds its own edit
				p, err := gitops.MakePlan(t.Context(), dir, c)
				must(t, err)
				for _, w := range p.Writes {
					dir[w.Path].Data = w.After
				}
				if err := p.Results["ec2nodeclass/default"].Err; (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
					t.Errorf("got %v, want %q", err, tc.refusal)
				}
				for path, text := range tc.files {
					if got, want := string(dir[path].Data), after.Replace(text); got != want {
						t.Errorf("%s holds %q, want %q", path, got, want)
					}
				}
			}
		})
	}
}
