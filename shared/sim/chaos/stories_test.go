package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// runSeeds plays a story for each seed, by default for the usual number. It also fails
// if the seeds pass only because one of the things in reach never happens in them.
func runSeeds(t *testing.T, usual uint64, story func(*world), reach []string) {
	first, last, name := *from, *from+cmp.Or(*seeds, usual)-1, t.Name()
	if *only != 0 {
		first, last = *only, *only
	}
	var mu sync.Mutex
	counts, ran := map[string]int{}, 0
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			w := simulate(t, seed, story)
			if len(w.violations) > 0 {
				v := w.violations[0]
				// Printed at once: the testing package holds the story back until the last seed has run.
				fmt.Printf("seed %d breaks %q: %s\n", seed, v.invariant, v.detail)
				t.Errorf("\n%s\nReplay it with: go test ./shared/sim/chaos -run '%s$' -seed %d -v", w.told(), name, seed)
			} else if *only != 0 {
				t.Log("\n" + w.told())
			}
			mu.Lock()
			defer mu.Unlock()
			ran++
			for kind, n := range w.count {
				counts[kind] += n
			}
		})
	}
	t.Cleanup(func() {
		if ran < int(usual) {
			return
		}
		for _, kind := range reach {
			t.Logf("%-30s %d", kind, counts[kind])
			if counts[kind] == 0 {
				t.Errorf("no seed got as far as %q", kind)
			}
		}
	})
}

// plot is a sabotage, and the invariant that must catch it.
type plot struct {
	sabotage
	want invariant
	// from is the first seed to try. Any will do, and one that is known to catch it saves time.
	from uint64
}

func catchSabotage(t *testing.T, story func(*world), plots map[string]plot) {
	const patience = 400
	for name, tc := range plots {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := tc.from; seed < tc.from+patience; seed++ {
				w := simulate(t, seed, func(w *world) {
					w.sabotage = tc.sabotage
					story(w)
				})
				if i := slices.IndexFunc(w.violations, func(v violation) bool { return v.invariant == tc.want }); i >= 0 {
					t.Logf("seed %d: %s", seed, w.violations[i].detail)
					return
				}
			}
			t.Errorf("%d seeds all kept to %q", patience, tc.want)
		})
	}
}
