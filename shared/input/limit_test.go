package input

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestTheCountIsNeverBelowTheParsers(t *testing.T) {
	for _, shape := range [][3]string{
		{"[", "a,", "]"}, {"{", "a,", "}"}, {"[", "a: b,", "]"}, {"[", `"a":b,`, "]"}, {"[", "{a},", "]"}, {"[", "[],", "]"}, {"[", "? a,", "]"},
		{"", "-\n", ""}, {"", "-\u0085", ""}, {"", "- - a\n", ""}, {"", "- a:\n", ""}, {"", "a:\n", ""}, {"", "?\n", ""}, {"[&a a,", "*a,", "]"},
	} {
		text := []byte(shape[0] + strings.Repeat(shape[1], 100) + shape[2])
		var root yaml.Node
		if err := yaml.Unmarshal(text, &root); err != nil {
			t.Fatalf("%q: %v", shape, err)
		}
		// The document and its top value need no punctuation.
		if values := newExpansion("f", MaxValues).size(&root) - 2; CheckCount("f", text, values-1) == nil {
			t.Errorf("%q: %d values passed a lower limit", shape, values)
		}
	}
}

func TestAWideFileIsRefusedBeforeItIsParsed(t *testing.T) {
	// The parser would find the missing bracket first.
	_, err := Documents("f", []byte("\n["+strings.Repeat("a,", 4*MiB)))
	if err == nil || !strings.HasPrefix(err.Error(), "f:2: passes the limit of about 600000 values") {
		t.Errorf("got %v, want the limit", err)
	}
}

func TestAliasesCannotMultiplyALongText(t *testing.T) {
	_, err := Documents("f", []byte("a: &a "+strings.Repeat("a", MiB)+"\nb: ["+strings.Repeat("*a,", 100)+"]"))
	if err == nil || !strings.Contains(err.Error(), "aliases") {
		t.Errorf("got %v, want a word on aliases", err)
	}
}

func TestTagsCannotMultiplyALongPrefix(t *testing.T) {
	tagged := func(prefix string) []byte {
		return []byte("%TAG !e! " + prefix + "\n---\n" + strings.Repeat("- !e!a b\n", 100))
	}
	if _, err := Documents("f", tagged("tag:example.com,2000:")); err != nil {
		t.Error(err)
	}
	if _, err := Documents("f", tagged(strings.Repeat("a", MiB))); err == nil || !strings.Contains(err.Error(), "passes the limit") {
		t.Errorf("got %v, want the limit", err)
	}
}

func TestAThousandLargeManifestsFit(t *testing.T) {
	one := "---\napiVersion: v1\nkind: A\nspec:\n" + strings.Repeat("- name: value\n  values: [a]\n", 35)
	if manifests, err := Manifests("f", []byte(strings.Repeat(one, 1000))); err != nil || len(manifests) != 1000 {
		t.Errorf("got %d manifests and %v", len(manifests), err)
	}
}
