package chaos

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

const defaultSeeds = 200

var (
	seeds = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	from  = flag.Uint64("from", 1, "the first seed")
	only  = flag.Uint64("seed", 0, "run this seed alone, and print its story under -v")

	// attemptTimeout is the product's own limit on one try of an AWS call.
	attemptTimeout time.Duration
)

func TestMain(m *testing.M) {
	// A world is small and short-lived, so collecting it often is most of the cost.
	debug.SetGCPercent(800)
	if err := loadTimeout(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func loadTimeout() error {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	cfg, err := awsconfig.Load(context.Background())
	if err != nil {
		return err
	}
	client, ok := cfg.HTTPClient.(interface{ GetTimeout() time.Duration })
	if !ok || client.GetTimeout() == 0 {
		return fmt.Errorf("the product's AWS client, a %T, has no timeout", cfg.HTTPClient)
	}
	attemptTimeout = client.GetTimeout()
	return nil
}

// troubledDay is the story of every seed: some sweeps under faults, then calm.
func troubledDay(w *world) {
	w.weather = w.drawWeather()
	w.draw()
	length := w.between(sweepInterval, 4*sweepInterval)
	start := w.between(0, time.Minute)
	if w.chance(0.3) {
		w.after(start, w.pruneDue) // while the first repairs are made
	}
	for at := start; at < length; at += sweepInterval {
		w.after(at, w.sweep)
	}
	for range 1 + w.rng.IntN(9) {
		w.after(w.between(0, length), w.happen)
	}
	w.runFor(length)
	w.settle()
}

func TestSeeds(t *testing.T) {
	first, last := *from, *from+*seeds-1
	if *only != 0 {
		first, last = *only, *only
	}
	var mu sync.Mutex
	counts, ran := map[string]int{}, 0
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			w := simulate(t, seed, troubledDay)
			if len(w.violations) > 0 {
				v := w.violations[0]
				// Printed at once: the testing package holds the story back until the last seed has run.
				fmt.Printf("seed %d breaks %q: %s\n", seed, v.invariant, v.detail)
				t.Errorf("\n%s\nReplay it with: go test ./shared/sim/chaos -run Seeds -seed %d -v", w.told(), seed)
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
		if ran >= defaultSeeds {
			checkReach(t, counts)
		}
	})
}

// checkReach fails if the seeds pass only because something never happens in them.
func checkReach(t *testing.T, counts map[string]int) {
	for _, kind := range []string{
		string(refused), string(conflicted), string(lost), string(hung), string(garbled), string(killedBefore), string(killedAfter),
		"dropped", "repeated", "delayed", "overlap", "wiped", "failed late", "edited", "reverted", "upgraded", "forged", "late instance",
		"copied", "token reused", "duplicated", "copied by hand", "patched", "opted out", "machine deleted", "published", "pruned", "notified",
		"redeployed", "soaked", "stayed off a denied release", "shared", "unshared", "shared by hand", "staged", "broken group", "broken rack",
		"all Machines failed", "rolled back",
	} {
		if t.Logf("%-26s %d", kind, counts[kind]); counts[kind] == 0 {
			t.Errorf("no seed got as far as %q", kind)
		}
	}
}

func TestReplayIsExact(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= max(10, *seeds/50); seed++ {
		if diff := cmp.Diff(simulate(t, seed, troubledDay).told(), simulate(t, seed, troubledDay).told()); diff != "" {
			t.Fatalf("seed %d told two stories:\n%s", seed, diff)
		}
	}
}
