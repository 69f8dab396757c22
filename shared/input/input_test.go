package input

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReadStopsAtTheLimit(t *testing.T) {
	if _, err := Read("endless", rand.Reader, MiB); err == nil || !strings.Contains(err.Error(), "endless is larger than the limit of 1 MiB") {
		t.Errorf("got %v, want the limit", err)
	}
	if data, err := Read("full", strings.NewReader(strings.Repeat("a", MiB)), MiB); err != nil || len(data) != MiB {
		t.Errorf("got %d bytes and %v, want all of them", len(data), err)
	}
}

func TestAliasBombsAreRefused(t *testing.T) {
	lists, merges := "a0: &a0 [x]\n", "a0: &a0 {k: v}\n"
	for i := 1; i < 80; i++ {
		lists += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i, i-1)
	}
	for name, text := range map[string]string{"lists": lists, "merges": merges, "cycle": "a: &a [*a]", "merge cycle": "&a {<<: *a}"} {
		if _, err := Documents("f", []byte(text)); err == nil || !strings.Contains(err.Error(), "aliases") {
			t.Errorf("%s: got %v, want a word on aliases", name, err)
		}
	}
}

func TestJSONEscapes(t *testing.T) {
	var got map[string]string
	doc, err := Single("f", []byte("\t"+`{"pair": "\ud83d\ude80", "literal": "\\ud83d\\ude80", "joined": "a\u200db", "slash": "a\/\u00e9"}`))
	if err == nil {
		err = doc.Decode(&got)
	}
	if diff := cmp.Diff(map[string]string{"pair": "🚀", "literal": `\ud83d\ude80`, "joined": "a\u200db", "slash": "a/é"}, got); err != nil || diff != "" {
		t.Errorf("error %v\n%s", err, diff)
	}
}

func TestManifests(t *testing.T) {
	const a, b = `{"apiVersion": "x.io/v1", "kind": "A", "metadata": {"name": "a"}}`, `{"apiVersion": "v1", "kind": "B", "metadata": {"name": 007}}`
	for name, text := range map[string]string{
		"documents":  a + "\n---\n--- " + b,
		"list":       "{kind: List, items: [" + a + ",\n\n" + b + "]}",
		"array":      "[" + a + ",\n\n" + b + "]",
		"empty list": a + "\n--- {kind: List, items: null}\n--- " + b,
	} {
		manifests, err := Manifests("f", []byte(text))
		var got []string
		for _, m := range manifests {
			got = append(got, fmt.Sprintf("%s/%s %s at %s", m.Group, m.Kind, m.Name, m.Place("metadata.absent")))
		}
		if diff := cmp.Diff([]string{"x.io/A a at f:1", "/B 007 at f:3"}, got); err != nil || diff != "" {
			t.Errorf("%s: error %v\n%s", name, err, diff)
		}
	}
}

func TestText(t *testing.T) {
	for data, want := range map[string]string{
		"":                         "",
		"a":                        "a",
		"Zürich\r\nb\rc":           "Zürich\nb\nc",
		"\ufeffZürich":             "Zürich",
		"\ufeff\ufeffZürich":       "Zürich",
		"Zürich # caf\xe9":         "Zürich # caf\ufffd",
		"\ufeffZürich # caf\xe9":   "Zürich # caf\ufffd",
		"\xff\xfeZ\x00\xfc\x00":    "Zü",
		"\xfe\xff\x00Z\x00\xfc":    "Zü",
		"\xff\xfeZ\x00\xfc":        "Z\ufffd",
		"Z\x00u\x00":               "Z\x00u\x00",
		strings.Repeat("ü€", 9000): strings.Repeat("ü€", 9000),
	} {
		if got := string(Text([]byte(data))); got != want {
			t.Errorf("Text(%.40q) = %.40q, want %.40q", data, got, want)
		}
	}
}

func TestOnlyValuesInUseMustBeUTF8(t *testing.T) {
	for text, want := range map[string]string{
		"city: Zürich # caf\xe9":                              "Zürich",
		"city: Zürich\nunused: caf\xe9":                       "Zürich",
		"city: Zürich\nmetadata: {annotations: {a: caf\xe9}}": "Zürich",
		"\ncity: Z\xfcrich":                                   "f:2: city: " + ErrNotUTF8.Error(),
		`{"city": "Z` + "\xfc" + `rich"}`:                     "f:1: city: " + ErrNotUTF8.Error(),
		"city\xa0: Zürich":                                    "f:1: city\ufffd: " + ErrNotUTF8.Error(),
		"a\x00:\x00 \x00b\x00":                                "f:1: " + ErrZeroBytes.Error(),
		"\x00a\x00:\x00 \x00b":                                "f:1: " + ErrZeroBytes.Error(),
	} {
		var object struct {
			City string `json:"city"`
			Meta struct {
				Annotations map[string]string `json:"annotations"`
			} `json:"metadata"`
		}
		doc, err := Single("f", []byte(text))
		if err == nil {
			err = doc.DecodeKnown(&object)
		}
		got := object.City
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
