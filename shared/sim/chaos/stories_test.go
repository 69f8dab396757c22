package chaos

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/programs"
)

// patience is how many seeds are searched for one thing.
const patience = 400

// runSeeds plays a story for each seed, by default for the usual number. So that they do not pass
// only because one of the things in reach never happens, it goes on until each has.
func runSeeds(t *testing.T, usual uint64, story func(*world), reach []string) {
	var mu sync.Mutex
	counts, name := map[string]int{}, t.Name()
	play := func(t *testing.T, seed uint64) {
		w := simulate(t, seed, story)
		if *keep != "" {
			programs.Must(t, os.WriteFile(filepath.Join(*keep, fmt.Sprint(name, "-", seed)), []byte(w.told()), 0o600))
		}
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
		for kind, n := range w.count {
			counts[kind] += n
		}
	}
	if *only != 0 {
		play(t, *only)
		return
	}

	end := *from + cmp.Or(*seeds, usual)
	t.Run("seed", func(t *testing.T) {
		for seed := *from; seed < end; seed++ {
			t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
				t.Parallel()
				play(t, seed)
			})
		}
	})
	if *seeds != 0 && *seeds < patience { // whoever asks for a few seeds wants no more
		reach = slices.DeleteFunc(reach, func(kind string) bool { return counts[kind] == 0 })
	}
	for seed := end; seed < end+patience && slices.ContainsFunc(reach, func(kind string) bool { return counts[kind] == 0 }); seed++ {
		play(t, seed)
	}
	for _, kind := range reach {
		t.Logf("%-35s %d", kind, counts[kind])
		if counts[kind] == 0 {
			t.Errorf("no seed got as far as %q", kind)
		}
	}
}

// plot is a sabotage, and the invariant that must catch it.
type plot struct {
	sabotage
	want invariant
	// from is the first seed to try. Any will do, and one that is known to catch it saves time.
	from uint64
}

func catchSabotage(t *testing.T, story func(*world), plots map[string]plot) {
	for name, tc := range plots {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := tc.from; seed < tc.from+patience; seed++ {
				w := simulate(t, seed, func(w *world) {
					w.sabotage, w.sought = tc.sabotage, tc.want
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

// rarity is something that few seeds draw, and that a sabotage needs.
type rarity int

const (
	unseenCopies rarity = iota + 1
	// closedKey is for a release that goes on trial with no canary.
	closedKey
	deniedCopy
	dud
	// controlsDown fails every read of the controls. One failed read is not enough, as a run looks again before it advances.
	controlsDown
)

// having is a story in which every seed has a rarity. The search for a seed then stays short when the product changes.
func having(r rarity, story func(*world)) func(*world) {
	return func(w *world) {
		w.rarity = r
		story(w)
	}
}
