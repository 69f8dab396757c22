package starter

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

var added = config.Cluster{Name: "b", Kind: "kops", Region: "us-east-2"}

// In a case, each «text» is what Add must insert.
var layouts = map[string]string{
	"last in the file": "clusters:\n  - {A}  # mine\n«  - name: \"b\"\n    kind: kops\n    region: us-east-2\n»",
	"comments on both sides": `# Our fleet
x-kops: &kops {kind: kops,   region: eu-west-1}

clusters: &all   # in order
# first
-
  <<: *kops

  name: a
  # account: "444455556666"
«- name: "b"
  kind: kops
  region: us-east-2
»
# Who is told
notify: {emails: [ops@example.com]}
`,
	"no last line end":       "clusters:\n- {A}«\n- name: \"b\"\n  kind: kops\n  region: us-east-2\n»",
	"Windows":                "\ufeffclusters:\r\n- {A}\r\n«- name: \"b\"\r\n  kind: kops\r\n  region: us-east-2\r\n»version: 1 # caf\xe9\r\n",
	"indented, with markers": "---\n  clusters:\n  - {A}\n«  - name: \"b\"\n    kind: kops\n    region: us-east-2\n»...\n",
	"no list":                "---\nversion: 1\n# the end\n«clusters:\n  - name: \"b\"\n    kind: kops\n    region: us-east-2\n»---\n",
	"empty":                  "«clusters:\n  - name: \"b\"\n    kind: kops\n    region: us-east-2\n»",
	"a key alone":            "clusters:  # none\n«  - name: \"b\"\n    kind: kops\n    region: us-east-2\n»version: 1\n",
	"empty brackets":         "clusters: [«{B}»]  # [none]\n",
	"one line":               "clusters: [{A}«, {B}»]\n",
	"a line each":            "clusters: [\n  {A}«,»  # it's ]\n«  {B}\n»]\n",
	"a last comma":           "clusters: [\n  {A},\n«  {B}\n»]\n",
	"JSON":                   `{"copies":{"tags":{"a":"é]\""}},"clusters":[{"name":"a","kind":"kops","region":"eu-west-1"}«, {"name": "b", "kind": "kops", "region": "us-east-2"}»],"version":1}`,
	"JSON with no list":      "{\n  \"version\": 1«,»\n«  \"clusters\": [{\"name\": \"b\", \"kind\": \"kops\", \"region\": \"us-east-2\"}]\n»}\n",
}

var entries = strings.NewReplacer("{A}", "{name: a, kind: kops, region: eu-west-1}", "{B}", `{name: "b", kind: kops, region: us-east-2}`)

func beforeAndAfter(layout string) (before, after string) {
	for part := range strings.SplitSeq(entries.Replace(layout), "»") {
		kept, inserted, _ := strings.Cut(part, "«")
		before, after = before+kept, after+kept+inserted
	}
	return before, after
}

func TestAddOnlyInserts(t *testing.T) {
	for name, layout := range layouts {
		before, want := beforeAndAfter(layout)
		got, err := Add("a.yaml", []byte(before), added)
		if diff := cmp.Diff(want, string(got)); diff != "" {
			t.Errorf("%s: error %v\n%s", name, err, diff)
		}
	}
}

func TestAddRefuses(t *testing.T) {
	const byHand = "add this to it yourself: {B}"
	for text, want := range map[string]string{
		"clusters: [{B}]":                              "already has a cluster named b",
		"clusters: [{A}]\nregoin: eu-west-1":           "a.yaml:2: regoin",
		"region: cn-north-1":                           "with b added",
		"clusters: {A}":                                byHand,
		"x-all: &all [{A}]\nclusters: *all":            byHand,
		"x-base: &base {clusters: [{A}]}\n<<: *base\n": byHand,
		"\xff\xfe#\x00\n\x00":                          byHand,
	} {
		if _, err := Add("a.yaml", []byte(entries.Replace(text)), added); err == nil || !strings.Contains(err.Error(), entries.Replace(want)) {
			t.Errorf("for %q got %v, want %q", text, err, want)
		}
	}
}

func FuzzAdd(f *testing.F) {
	for _, layout := range layouts {
		before, _ := beforeAndAfter(layout)
		for _, seed := range mutate.Corpus(before) {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Add("a.yaml", []byte(text), added)
		if err != nil {
			return
		}
		rest := text
		for _, b := range got {
			if rest != "" && rest[0] == b {
				rest = rest[1:]
			}
		}
		if cfg, err := config.Parse("a.yaml", got); rest != "" || err != nil || cfg.Clusters[len(cfg.Clusters)-1].Name != added.Name {
			t.Errorf("%q became %q (error %v)", text, got, err)
		}
	})
}
