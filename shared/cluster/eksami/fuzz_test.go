package eksami

import (
	"fmt"
	"testing"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

func FuzzNodeGroupVersion(f *testing.F) {
	for _, seed := range mutate.Corpus("1.34.4-20260403", "1.47.0-6154605b", "v20260403", "ami-0123456789abcdef0") {
		f.Add("AL2023_x86_64_STANDARD", seed)
		f.Add("BOTTLEROCKET_ARM_64_NVIDIA_FIPS", seed)
	}
	f.Fuzz(func(t *testing.T, amiType, version string) {
		kind := ParseAMIType(amiType)
		alias := kind.Alias(version)
		if alias != "" && (!alias.Movable() || alias.Family() != kind.Family || kind.Alias(alias.Version()) != alias) {
			t.Errorf("%q of %q is %q, which does not read back", version, amiType, alias)
		}
	})
}

// A node group, an image's name and a person each spell a release in their own way. A deny of one spelling must cover the others.
func FuzzSpellingsAgree(f *testing.F) {
	f.Add(uint8(47), uint8(0), uint16(0x605b), uint8(0))
	f.Add(uint8(9), uint8(12), uint16(0x1234), uint8(3))
	f.Fuzz(func(t *testing.T, minor, patch uint8, n uint16, variant uint8) {
		for family, version := range map[Family]string{
			AL2023:       fmt.Sprintf("1.%d.%d-2026%02d%02d", minor, patch, 1+n%12, 1+n%28),
			Bottlerocket: fmt.Sprintf("1.%d.%d-6154%04x", minor, patch, n),
		} {
			v := variants[family][int(variant)%len(variants[family])]
			alias := AMIType{Family: family, Variant: v}.Alias(version)
			name := alias.imageName("1.34", v)
			if family.ReleaseNamed(name) != alias {
				t.Errorf("%s is %q, and its image %s is %q", version, alias, name, family.ReleaseNamed(name))
			}
			for _, typed := range []string{version, string(alias), release.Published(image.Image{Name: name}).String()} {
				stored, err := config.Config{}.ParseRelease(typed)
				if policy := (Policy{Lifecycle: config.Lifecycle{Deny: []string{stored}}}); err != nil || !policy.Denies(alias) {
					t.Errorf("a deny of %q does not cover %s: %v", typed, alias, err)
				}
			}
		}
	})
}
