package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/finding/explain"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func TestExplainSaysWhatTheReferenceSays(t *testing.T) {
	reference, err := os.ReadFile(filepath.Join(programs.Root(t), "docs/reference/reasons.md"))
	programs.Must(t, err)
	l := newLaptop(t)
	l.write("amiferry.yaml", "not: [a config")
	explained := func(topic string) []explain.Entry {
		var out struct{ Reasons []explain.Entry }
		programs.Must(t, json.Unmarshal([]byte(l.run(0, "explain -o json "+topic)), &out))
		return out.Reasons
	}
	all := explained("")
	if rows := strings.Count(string(reference), "\n| `"); len(all) != rows {
		t.Errorf("explain has %d reasons, and the reference %d", len(all), rows)
	}
	one := explained("soaking")
	if len(one) != 1 || one[0].Reason != finding.Soaking || one[0].Category != "rollout" {
		t.Fatalf("got %+v", one)
	}
	if !strings.Contains(string(reference), one[0].Cause+" | "+one[0].Cure) {
		t.Errorf("the reference lacks %+v", one[0])
	}
	l.run(0, "explain Soaking", one[0].Cause, one[0].Cure)
	l.run(0, "explain", "rollout: Rollouts", "Soaking")
	if want := slices.DeleteFunc(all, func(e explain.Entry) bool { return e.Category != "kops" }); !slices.Equal(explained("kops"), want) {
		t.Errorf("got %+v, want %+v", explained("kops"), want)
	}
	l.run(1, "explain ImageMising", `did you mean "ImageMissing"?`)
	l.run(1, "explain zzzzzzzz", "list them with amiferry explain")
}

func TestASilencedFindingSaysSo(t *testing.T) {
	for output, want := range map[format]string{formatText: "ImageMissing (silenced)", formatJSON: `"silenced": true`} {
		for _, silenced := range []bool{true, false} {
			var out strings.Builder
			f := finding.Finding{Object: "machineset/a", Reason: finding.ImageMissing, State: finding.Attention, Silenced: silenced}
			programs.Must(t, (&app{stdout: &out, output: output}).printFindings([]finding.Finding{f}))
			if strings.Contains(out.String(), want) != silenced || strings.Contains(out.String(), "silenced") != silenced {
				t.Errorf("silenced is %t, and it printed:\n%s", silenced, &out)
			}
		}
	}
}
