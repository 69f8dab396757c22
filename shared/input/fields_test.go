package input_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/input"
)

func TestFieldsOfAFileAndOfAServerAgree(t *testing.T) {
	want := input.Fields{"a.size": "1000000", "b[0].size": "1000000", "b[0].boot": "true", "b[1]": "yes", "version": "1.30", "text": "x\ny", "blank": ""}
	doc, err := input.Single("f", []byte("a: &a {size: 1000000}\nb: [{<<: *a, boot: Yes}, 'yes']\nversion: 1.30\ntext: |\n  x\n  y\nblank: ''\nnone:\nempty: {}\n"))
	if err != nil {
		t.Fatal(err)
	}
	served, err := input.JSONFields([]byte(`{"a":{"size":1000000},"b":[{"boot":true,"size":1000000},"yes"],"version":"1.30","text":"x\ny\n","blank":"","empty":[]}`))
	if err != nil {
		t.Fatal(err)
	}
	for origin, got := range map[string]input.Fields{"file": doc.Fields(), "server": served} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", origin, diff)
		}
	}
}
