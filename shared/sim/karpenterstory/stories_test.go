package karpenterstory

import (
	"testing"

	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestStoriesOnTheSimulator(t *testing.T) {
	for _, story := range Stories() {
		t.Run(story.Name, func(t *testing.T) {
			t.Parallel()
			rigtest.Equal(t, "the ending", story.Play(t, Simulated), story.Want)
		})
	}
}
