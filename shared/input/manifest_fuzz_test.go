package input_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// A file of manifests is refused at one of its own lines, and reads the same however its lines end.
func FuzzManifests(f *testing.F) {
	const head = "apiVersion: a/v1\nkind: A\nmetadata: {name: a}\n"
	for _, seed := range mutate.Corpus(
		head+"---\n"+head,
		"{{- if .Values.on }}\n"+head+"spec:\n  - alias: {{ .Values.image }}\n{{- end }}",
		head+"a: '{{ text }}'\nb: |\n  {{ text }}\nc: &c {d: 1}\ne: {<<: *c}",
		"apiVersion: hive.openshift.io/v1\nkind: SyncSet\nspec: {resources: [{kind: List, items: [{kind: A}]}]}",
	) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		text := string(input.Text([]byte(data)))
		manifests, err := input.Manifests("a.yaml", []byte(data))
		if err != nil {
			// The parser puts the end of a file on the line after its last, and also breaks lines at these three.
			last := 2 + strings.Count(text, "\n") + strings.Count(text, "\u0085") + strings.Count(text, "\u2028") + strings.Count(text, "\u2029")
			if fault, ok := errors.AsType[*input.Error](err); !ok || fault.Line < 1 || fault.Line > last || strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Fatalf("%q is refused with %q", data, err)
			}
		}
		if strings.HasPrefix(text, "\ufeff") {
			return // it had more marks than Text takes off
		}
		again, againErr := input.Manifests("a.yaml", []byte(strings.ReplaceAll(text, "\n", "\r\n")))
		if len(again) != len(manifests) || (err == nil) != (againErr == nil) {
			t.Fatalf("%q has %d objects (%v), and with CRLF %d (%v)", data, len(manifests), err, len(again), againErr)
		}
	})
}
