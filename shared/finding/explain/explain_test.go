package explain

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestEveryReasonHasACategoryACauseAndACure(t *testing.T) {
	all, err := All()
	if err != nil {
		t.Fatal(err)
	}
	// amiferry explain takes either kind of name, in any letter case.
	taken := map[string]bool{}
	for _, c := range categories {
		taken[c.Name] = true
	}
	for _, c := range all {
		for _, e := range c.Reasons {
			name := strings.ToLower(string(e.Reason))
			if taken[name] {
				t.Errorf("%s is also the name of a category or of another reason", e.Reason)
			}
			taken[name] = true
			if text := e.Cause + e.Cure; strings.Contains(text, "](") || strings.Contains(text, "|") {
				t.Errorf("%s has a link, which a terminal cannot follow, or a bar, which ends a table's cell", e.Reason)
			}
		}
	}
}

func TestReadsDeclarations(t *testing.T) {
	const good = "package finding\n// Category: kops\nconst (\n// It broke\n// in two.\n// Cure: Mend it.\nBroken Reason = \"Broken\"\n)\n"
	from := func(text string) ([]Category, error) { return read(fstest.MapFS{"reasons_x.go": {Data: []byte(text)}}) }
	got, err := from(good)
	want := []Category{{Name: "kops", Title: "kops", Reasons: []Entry{{Reason: "Broken", Category: "kops", Cause: "It broke in two.", Cure: "Mend it."}}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("error %v\n%s", err, diff)
	}
	for name, slip := range map[string][2]string{
		"no category":      {"// Category: kops\n", ""},
		"unknown category": {"kops", "cops"},
		"no cure":          {"// Cure: Mend it.\n", ""},
		"no cause":         {"// It broke\n// in two.\n", ""},
		"another value":    {`"Broken"`, `"Broke"`},
		"a variable":       {"const", "var"},
	} {
		if _, err := from(strings.Replace(good, slip[0], slip[1], 1)); err == nil || !strings.HasPrefix(err.Error(), "reasons_x.go:") {
			t.Errorf("%s: got %v, want an error that names the place", name, err)
		}
	}
}
