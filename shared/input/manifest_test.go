package input_test

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/input"
)

func TestARepeatedAPIVersionMeansAMissingSeparator(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: v1\nkind: A\napiVersion: v1\nkind: B\n": "f:3: a second object starts here, inside that of line 1: a --- is missing",
		"kind: A\napiVersion: v1\nkind: B\napiVersion: v1\n": "f:3: a second object starts here, inside that of line 1: a --- is missing",
		"apiVersion: v1\nkind: A\nkind: B\n":                 `f:3: the key "kind" is already on line 2`,
	} {
		if _, err := input.Manifests("f", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
