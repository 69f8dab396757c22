package finding

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

func TestVersion1JSON(t *testing.T) {
	want, err := os.ReadFile("testdata/v1.json")
	got, marshalErr := json.MarshalIndent(NewDocument([]Finding{
		{Cluster: "prod", Object: "machineset/worker-a", Reason: WriteRefused, State: Attention, Message: "A webhook refused the change.", Next: "Allow the change.", From: "ami-0000000a", To: "ami-0000000b"},
		{Mirror: "scos", Object: "eu-west-1", Reason: AWSUnavailable, State: Waiting, Message: "EC2 is throttling."},
	}), "", "  ")
	if diff := cmp.Diff(string(want), string(got)+"\n"); diff != "" {
		t.Errorf("error %v\n%s", errors.Join(err, marshalErr), diff)
	}
	if empty, _ := json.Marshal(NewDocument(nil)); string(empty) != `{"schema":1,"findings":[]}` {
		t.Errorf("no findings print as %s", empty)
	}
}

func TestPlainKeepsOnlyTheLinesOfNext(t *testing.T) {
	const raw, plain = "é\x1b[2J\n\u202ex", "é [2J  x"
	got := Finding{Cluster: raw, Mirror: raw, Object: raw, Message: raw, From: raw, To: raw, Next: raw, Related: Related{raw, raw, raw}}.Plain()
	if diff := cmp.Diff(Finding{Cluster: plain, Mirror: plain, Object: plain, Message: plain, From: plain, To: plain, Next: "é [2J\n x", Related: Related{plain, plain, plain}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMergeDropsOnlyARedundantOK(t *testing.T) {
	warned, fine, elsewhere := Finding{Object: "a", State: Warning}, Finding{Object: "a", State: OK}, Finding{Cluster: "c", Object: "a", State: OK}
	if diff := cmp.Diff([]Finding{warned, elsewhere, warned}, Merge([]Finding{warned}, []Finding{fine, elsewhere, warned})); diff != "" {
		t.Error(diff)
	}
}

func TestFromErrorSeesThroughWrapping(t *testing.T) {
	for err, want := range map[error]Finding{
		errors.New("b"):                     {Reason: UnexpectedError, State: Attention},
		Problemf(WriteRefused, "Ask.", "b"): {Reason: WriteRefused, State: Attention, Next: "Ask."},
		Transientf(WriteConflict, "b"):      {Reason: WriteConflict, State: Waiting, Next: "Nothing yet: the next run tries again."},
	} {
		want.Object, want.Message = "o", "a: b"
		if diff := cmp.Diff(want, FromError("o", fmt.Errorf("a: %w", err))); diff != "" {
			t.Error(diff)
		}
	}
}

var hostile = []string{"", "worker-a", "a b", "it's", `"$(id)"`, "`id`;*", "~", "a\nb\x00", "\x1b]0;x\a", "\x9b\u009b\u2028\u2066", `\'`}

func FuzzPlain(f *testing.F) {
	for _, seed := range mutate.Corpus(hostile...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got := Plain(s)
		obeyed := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, obeyed) || utf8.RuneCountInString(got) != utf8.RuneCountInString(s) {
			t.Errorf("Plain(%q) = %q", s, got)
		}
	})
}

// shellWords splits a line as sh does, and fails on anything that sh would interpret.
func shellWords(t *testing.T, line string) []string {
	words, quote := []string{""}, rune(0)
	for _, r := range line {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case quote == 0 && r == ' ':
			words = append(words, "")
		case quote != '\'' && strings.ContainsRune("$`\\!;&|<>(){}[]*?~#\n", r):
			t.Fatalf("%q is not quoted in %s", r, line)
		default:
			words[len(words)-1] += string(r)
		}
	}
	if quote != 0 {
		t.Fatalf("a quote is left open in %s", line)
	}
	return words
}

func FuzzCommand(f *testing.F) {
	for _, seed := range mutate.Corpus(hostile...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if diff := cmp.Diff([]string{"oc", Plain(word), "--all"}, shellWords(t, Command("oc", word, "--all"))); diff != "" {
			t.Error(diff)
		}
	})
}
