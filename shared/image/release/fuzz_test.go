package release

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// A deny is stored as text, and must match the same releases from either side.
func FuzzNames(f *testing.F) {
	for _, seed := range mutate.Corpus("al2023@v20260714", "scos@9.0.20250510-0#arm64", "v1.46.0", "cis@a/b@c", "cis@v") {
		f.Add(seed, "")
		f.Add(seed, "al2023@20260714#x86_64")
	}
	f.Fuzz(func(t *testing.T, one, other string) {
		a, b := ParseName(one), ParseName(other)
		if a.Matches(b) != b.Matches(a) {
			t.Errorf("%q and %q match one way only", one, other)
		}
		if a.After(b) && b.After(a) && a.Line == b.Line {
			t.Errorf("%q and %q each come after the other", one, other)
		}
		if back := ParseName(a.String()); back != a && a.Line != "" {
			t.Errorf("%#v reads back as %#v", a, back)
		}
	})
}

func FuzzMirrored(f *testing.F) {
	for _, seed := range mutate.Corpus("cis-eks-1.34-x86_64-20260714", "CIS Linux arm64 v03", "team/base@2 (x86_64)", "cis-") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, imageName string) {
		if strings.Contains(imageName, archMark) {
			return // EC2 refuses such a name
		}
		name := Mirrored("cis", image.Image{Name: imageName, Boot: image.Boot{Arch: image.Arm}})
		if stored := name.String(); ParseName(stored) != name || strings.Contains(stored, " ") {
			t.Errorf("%q is stored as %q, which reads back as %#v", imageName, stored, ParseName(stored))
		}
	})
}
