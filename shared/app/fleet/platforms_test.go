package fleet

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/amiferry/amiferry/shared/config/kind"
)

// A kind that one list lacked would be served, in silence, as that list's first.
func TestEachKindHasAPlatformAndTraits(t *testing.T) {
	var served, described []string
	for _, p := range unwired {
		served = append(served, string(p.Kind()))
	}
	for _, traits := range kind.All {
		described = append(described, traits.Name)
	}
	if diff := cmp.Diff(described, served, cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
		t.Errorf("kind.All and platforms differ: %s", diff)
	}
	if served[0] != described[0] {
		t.Errorf("the default is %s in one list, and %s in the other", served[0], described[0])
	}
}
