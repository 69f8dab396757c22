package config_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// Whatever deny accepts has one spelling, and is read as an id or as a release. Anything else would deny nothing.
func FuzzParseRelease(f *testing.F) {
	for _, seed := range mutate.Corpus("AL2023@20260714", "1.34.4-20260403", "bottlerocket@1.46.0-431fe75a", "scos@9.0.20250510-0", "cis@CIS Linux v03", "7.1", "AMI-0123456789ABCDEF0") {
		f.Add(seed)
	}
	cfg := config.Config{Mirrors: []config.Mirror{{Name: "cis"}}}
	f.Fuzz(func(t *testing.T, typed string) {
		stored, err := cfg.ParseRelease(typed)
		if err != nil {
			return
		}
		if again, err := cfg.ParseRelease(stored); err != nil || again != stored {
			t.Errorf("%q is stored as %q, which reads as %q, %v", typed, stored, again, err)
		}
		list := release.List{stored}
		if names := list.Names(); image.IsID(stored) == (len(names) == 1 && list.Has(names...)) {
			t.Errorf("%q is stored as %q, which has the names %v", typed, stored, names)
		}
	})
}
