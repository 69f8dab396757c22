package eksami

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Family is the part of an alias before the @.
type Family string

// The families whose parameters amiferry knows. It moves the first two.
const (
	AL2023       Family = release.AL2023
	Bottlerocket Family = release.Bottlerocket
	AL2          Family = release.AL2
)

// Flavor is the kind of accelerator that an image has drivers for.
type Flavor string

// The flavors.
const (
	Standard Flavor = "standard"
	Nvidia   Flavor = "nvidia"
	Neuron   Flavor = "neuron"
)

// Variant is one of a release's images, spelled like "x86_64 nvidia".
type Variant string

func variant(arch image.Arch, flavor Flavor) Variant {
	return Variant(string(arch) + " " + string(flavor))
}

func (v Variant) parts() (image.Arch, Flavor) {
	arch, flavor, _ := strings.Cut(string(v), " ")
	return image.Arch(arch), Flavor(flavor)
}

var variants = map[Family][]Variant{
	AL2023:       {"x86_64 standard", "x86_64 nvidia", "x86_64 neuron", "arm64 standard", "arm64 nvidia"},
	Bottlerocket: {"x86_64 standard", "x86_64 nvidia", "arm64 standard", "arm64 nvidia"},
	AL2:          {"x86_64 standard", "x86_64 nvidia", "arm64 standard"},
}

// Serving is the variant that launches instances of a kind. Only al2023 has an image of its own for Neuron.
func (f Family) Serving(arch image.Arch, flavor Flavor) Variant {
	switch {
	case flavor == Neuron && f == Bottlerocket:
		flavor = Standard
	case flavor == Neuron && f == AL2:
		flavor = Nvidia
	}
	return variant(arch, flavor)
}

// At is the alias of a version.
func (f Family) At(version string) Alias { return Alias(string(f) + "@" + version) }

// Latest is the alias of whatever AWS recommends.
func (f Family) Latest() Alias { return f.At("latest") }

var versionInName = regexp.MustCompile(`-(v\d{8}|v\d+\.\d+\.\d+)(?:-[0-9a-f]+)?$`)

// ReleaseNamed reads the release from the name of one of AWS's images, or is "".
func (f Family) ReleaseNamed(name string) Alias {
	if m := versionInName.FindStringSubmatch(name); m != nil {
		return f.At(m[1])
	}
	return ""
}

// Alias is family@version, as a class spells it.
type Alias string

// Family is "" for the zero Alias.
func (a Alias) Family() Family {
	family, _, _ := strings.Cut(string(a), "@")
	return Family(family)
}

// Version is as written.
func (a Alias) Version() string {
	_, version, _ := strings.Cut(string(a), "@")
	return version
}

// IsLatest reports whether it stands for whatever AWS recommends.
func (a Alias) IsLatest() bool { return a.Version() == "latest" }

// Bottlerocket also takes a version with its commit.
var pinnedVersion = regexp.MustCompile(`^v?(\d{8}|\d{1,4}\.\d{1,4}\.\d{1,4})(?:-[0-9a-f]+)?$`)

// Release is the one spelling of a pin, with its v. It is "" for any other alias.
func (a Alias) Release() Alias {
	if m := pinnedVersion.FindStringSubmatch(a.Version()); m != nil {
		return a.Family().At("v" + m[1])
	}
	return ""
}

// IsPin reports whether it names a version.
func (a Alias) IsPin() bool { return a.Release() != "" }

// Known reports whether amiferry can look its images up.
func (f Family) Known() bool { return variants[f] != nil }

// Movable reports whether amiferry follows its releases.
func (f Family) Movable() bool { return f == AL2023 || f == Bottlerocket }

// Movable reports whether it is a pin that amiferry can move.
func (a Alias) Movable() bool { return a.Family().Movable() && a.IsPin() }

// Same reports whether two pins name one release.
func (a Alias) Same(b Alias) bool { return a.IsPin() && a.Release() == b.Release() }

// Newer is false unless both are pins of one family.
func (a Alias) Newer(than Alias) bool {
	return a.Family() == than.Family() && a.IsPin() && than.IsPin() && Compare(a, than) > 0
}

// Compare orders versions as numbers: v1.10.0 follows v1.9.0.
func Compare(a, b Alias) int {
	return release.CompareNumbers(a.Release().Version(), b.Release().Version())
}

// SpelledLike keeps a class's habit of writing Bottlerocket's version with no v.
func (a Alias) SpelledLike(old Alias) Alias {
	if a.Family() == Bottlerocket && old.IsPin() && !strings.HasPrefix(old.Version(), "v") {
		return Bottlerocket.At(strings.TrimPrefix(a.Version(), "v"))
	}
	return a
}

// imageName is what AWS calls a variant's image. Bottlerocket's go on with a commit.
func (a Alias) imageName(kubernetes string, v Variant) string {
	arch, flavor := v.parts()
	switch a.Family() {
	case Bottlerocket:
		return fmt.Sprintf("bottlerocket-%s-%s-%s", bottlerocketVariant(kubernetes, flavor), strings.Replace(string(arch), "arm64", "aarch64", 1), a.Version())
	case AL2:
		return fmt.Sprintf("amazon-eks%s-node-%s-%s", al2Suffix(v), kubernetes, a.Version())
	}
	return fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-%s", arch, flavor, kubernetes, a.Version())
}

// parameter is the one that Karpenter reads for a variant.
func (a Alias) parameter(kubernetes string, v Variant) string {
	arch, flavor := v.parts()
	if a.Family() == Bottlerocket {
		return fmt.Sprintf("/aws/service/bottlerocket/%s/%s/%s/image_id", bottlerocketVariant(kubernetes, flavor), arch, strings.TrimPrefix(a.Version(), "v"))
	}
	folder, leaf := fmt.Sprintf("amazon-linux-2023/%s/%s", arch, flavor), a.imageName(kubernetes, v)
	if a.Family() == AL2 {
		folder = "amazon-linux-2" + al2Suffix(v)
	}
	if a.IsLatest() {
		leaf = "recommended"
	}
	return fmt.Sprintf("/aws/service/eks/optimized-ami/%s/%s/%s/image_id", kubernetes, folder, leaf)
}

func bottlerocketVariant(kubernetes string, flavor Flavor) string {
	if flavor == Nvidia {
		return "aws-k8s-" + kubernetes + "-nvidia"
	}
	return "aws-k8s-" + kubernetes
}

func al2Suffix(v Variant) string {
	return map[Variant]string{"x86_64 nvidia": "-gpu", "arm64 standard": "-arm64"}[v]
}

// Images holds the variants of an alias that resolve: both the parameter and an available image exist.
type Images map[Variant]image.Image

// IDs lists them in order, each once.
func (m Images) IDs() (ids []string) {
	for img := range maps.Values(m) {
		ids = append(ids, img.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Lacking lists those of the variants that it has no image for.
func (m Images) Lacking(wanted []Variant) []Variant {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(wanted))), func(v Variant) bool { return m[v].ID != "" })
}

// Created is when the last of them was made.
func (m Images) Created() (last time.Time) {
	for img := range maps.Values(m) {
		last = clock.Later(last, img.Created)
	}
	return last
}
