package karpenter

import (
	"testing"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// A mirror's version comes from an image's name, which may have slashes.
func FuzzVerdictKey(f *testing.F) {
	for i, seed := range mutate.Corpus("v20260714", "team/base/nvidia", "base/arm64/") {
		f.Add(seed, uint8(i))
	}
	f.Fuzz(func(t *testing.T, version string, machine uint8) {
		r := rollout.Release{Line: "cis", Version: "cis@" + version, Arch: []image.Arch{image.X86, image.Arm}[machine%2], Variant: []string{"", "nvidia", "neuron"}[machine%3]}
		if back := parseKey(verdictKey(r)); back != r {
			t.Errorf("%#v reads back as %#v", r, back)
		}
	})
}
