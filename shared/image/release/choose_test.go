package release_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

var now = time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC)

// copyOf is release n's copy "cN" of the source "sN", made some hours ago.
func copyOf(n, hours int) release.Candidate {
	return release.Candidate{Release: numbered(n), ID: fmt.Sprint("c", n), Created: now.Add(-time.Duration(hours) * time.Hour)}
}

func numbered(n int) release.Release {
	return release.Versioned(fmt.Sprint("s", n), fmt.Sprintf("9.0.2025010%d-0", n), image.X86)
}

// identify knows a release by its source, its copy, or its image "rN" in another region.
func identify(id string) release.Release {
	r := numbered(int(id[1] - '0'))
	if id[0] == 'r' {
		r.Source = id
	}
	return r
}

func TestChoose(t *testing.T) {
	all := []release.Candidate{copyOf(1, 90), copyOf(2, 50), copyOf(3, 5), copyOf(4, 1), copyOf(5, 99)}
	stream := release.Options{Wanted: numbered(4), Target: all[3], Candidates: all}
	uncopied := release.Options{Wanted: numbered(4), Candidates: all[:3]}
	newest := release.Options{Candidates: all[:4]}
	preferred := copyOf(2, 30)
	preferred.ID, preferred.Preferred = "p2", true
	failed := slices.Clone(all)
	failed[2].Failed, failed[3].Failed = true, true
	type outcome struct {
		Use     string
		Hold    release.Hold
		Soaking string
	}
	for name, tc := range map[string]struct {
		options release.Options
		deny    []string
		soak    time.Duration
		current release.Candidate
		urgent  bool
		want    outcome
	}{
		"the target":                            {options: stream, current: all[0], want: outcome{Use: "c4"}},
		"a stream that went back":               {options: stream, current: all[4], want: outcome{Use: "c4"}},
		"the newest that has soaked, meanwhile": {options: stream, soak: 24, current: all[0], want: outcome{"c2", release.Soaking, "c4"}},
		"never backwards for a soak":            {options: stream, soak: 24, current: all[2], want: outcome{"", release.Soaking, "c4"}},
		"soak delays no repair":                 {options: stream, soak: 24, urgent: true, want: outcome{Use: "c4"}},
		"a copy is worth waiting for":           {options: uncopied, current: all[0], want: outcome{Hold: release.Missing}},
		"but not by a broken set":               {options: uncopied, soak: 24, urgent: true, want: outcome{Use: "c3", Hold: release.Missing}},
		"denied by its source":                  {options: stream, deny: []string{"s4"}, current: all[0], want: outcome{Use: "c3", Hold: release.Denied}},
		"denied by a copy":                      {options: stream, deny: []string{"c4", "c3"}, current: all[3], want: outcome{Use: "c2", Hold: release.Denied}},
		"denied by another region's image":      {options: stream, deny: []string{"r4"}, urgent: true, want: outcome{Use: "c3", Hold: release.Denied}},
		"past the images that failed":           {options: release.Options{Wanted: numbered(4), Target: failed[3], Candidates: failed}, urgent: true, want: outcome{Use: "c2", Hold: release.Failed}},
		"nothing earlier":                       {options: stream, deny: []string{"s1", "s2", "s3", "s4"}, urgent: true, want: outcome{Hold: release.Denied}},
		"with no wanted release, the newest":    {options: newest, want: outcome{Use: "c4"}},
		"or the newest that has soaked":         {options: newest, soak: 24, current: all[0], want: outcome{Use: "c2", Soaking: "c4"}},
		"a longer soak takes nothing back":      {options: newest, soak: 999, current: all[3]},
		"the same release, preferred":           {options: release.Options{Candidates: []release.Candidate{all[1], preferred}}, current: all[1], want: outcome{Use: "p2"}},
	} {
		got := release.Policy{Deny: tc.deny, Soak: tc.soak * time.Hour, Now: now}.Resolved(identify).Choose(tc.options, tc.current, tc.urgent)
		if diff := cmp.Diff(tc.want, outcome{got.Use.ID, got.Hold, got.Soaking.ID}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
