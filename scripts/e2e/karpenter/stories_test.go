//go:build e2e

package karpenter

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/amiferry/amiferry/shared/sim/karpenterstory"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestStoriesEndAlike(t *testing.T) {
	// A story mostly waits, so more can run than t.Parallel would allow. Each has its own servers.
	var stories errgroup.Group
	stories.SetLimit(5)
	for _, story := range karpenterstory.Stories() {
		stories.Go(func() error {
			t.Run(story.Name, func(t *testing.T) {
				ending := story.Play(t, start)
				rigtest.Equal(t, "the ending on the real controllers", ending, story.Want)
				t.Run("simulated", func(t *testing.T) {
					rigtest.Equal(t, "karpentersim's ending, against the real one", story.Play(t, karpenterstory.Simulated), ending)
				})
			})
			return nil
		})
	}
	_ = stories.Wait() // they fail through t
}
