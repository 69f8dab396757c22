package chaos

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

var (
	seeds = flag.Uint64("seeds", 0, "how many seeds to run of each story, if not its usual few")
	from  = flag.Uint64("from", 1, "the first seed")
	keep  = flag.String("stories", "", "a folder for each seed's story, with every finding and each write to a cluster")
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
	troubledFaults(w)
	if !w.caught {
		w.settle()
	}
}

// troubledFaults is the story without the settling, which is most of its cost.
func troubledFaults(w *world) {
	w.weather = w.drawWeather()
	w.draw()
	for _, c := range w.clusters {
		w.drawClusterAPI(c)
	}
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
	w.drawControls(length)
	w.upsetClusterAPI(length)
	w.runFor(length)
}

func TestSeeds(t *testing.T) {
	runSeeds(t, 90, troubledDay, []string{
		string(refused), string(conflicted), string(lost), string(hung), string(garbled), string(killedBefore), string(killedAfter),
		"dropped", "repeated", "delayed", "overlap", "wiped", "failed late", "edited", "reverted", "upgraded", "forged", "late instance",
		"copied", "token reused", "duplicated", "copied by hand", "patched", "opted out", "machine deleted", "published", "pruned", "notified",
		"redeployed", "soaked", "stayed off a denied release", "shared", "unshared", "shared by hand", "staged", "broken group", "broken rack",
		"all nodes failed", "rolled back",
	})
}

func TestReplayIsExact(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= max(3, *seeds/100); seed++ {
		for _, story := range []func(*world){troubledDay, twoStacksDay, fleetDay, withClusterAPI(troubledFaults)} {
			if diff := cmp.Diff(simulate(t, seed, story).told(), simulate(t, seed, story).told()); diff != "" {
				t.Fatalf("seed %d told two stories:\n%s", seed, diff)
			}
		}
	}
}
