package gitops_test

import (
	"bytes"
	"testing"
	"testing/fstest"

	"github.com/amiferry/amiferry/shared/job/gitops"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// Whether a marker, a manifest or Helm's values led to it, the edit of a pin changes only its version, and is made once.
func FuzzEditPins(f *testing.F) {
	const oldRelease, newRelease = "1.34.1-20260707", "1.34.1-20260714"
	seeds := []string{
		nodeClass("default", oldPin),
		"image:\n  alias: '" + oldPin + "'\n",
		"alias = \"${family}@v20260707\"" + mark + "\nversion: 20260707" + mark,
		"release_version = \"" + oldRelease + "\" // amiferry: shop/nodegroup/Web, shop/nodegroup/W*\n",
	}
	cluster := gitops.Cluster{Name: "shop", Objects: []gitops.Object{class("default", oldPin, newPin), {Name: "nodegroup/Web", From: oldRelease, To: newRelease}}}
	edited := func(t testing.TB, text []byte) []byte {
		p, _ := gitops.MakePlan(t.Context(), fstest.MapFS{"Chart.yaml": {Data: []byte("name: nodes")}, "values.yaml": {Data: text}}, cluster)
		if len(p.Writes) == 0 {
			return text
		}
		return p.Writes[0].After
	}
	for _, seed := range seeds {
		if string(edited(f, []byte(seed))) == seed {
			f.Errorf("%q is not edited", seed)
		}
	}
	for _, seed := range mutate.Corpus(seeds...) {
		f.Add([]byte(seed))
	}
	undated := func(text []byte) []byte {
		return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte{0}, nil), []byte("20260714"), []byte("20260707")) // UTF-16 has the zeros
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		once := edited(t, data)
		if twice := edited(t, once); !bytes.Equal(undated(data), undated(once)) || !bytes.Equal(once, twice) {
			t.Errorf("%q became %q, and then %q", data, once, twice)
		}
	})
}
