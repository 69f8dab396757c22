package groupsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
)

// published names an image. In Sim.latest it has no release.
type published struct{ amiType, version, release string }

// amiTypes is written apart from the product's list, so that a slip in either shows.
var amiTypes = map[string]struct {
	family  string
	variant ks.Variant
	// flavor ends the name of Bottlerocket's variant.
	flavor string
}{
	"AL2023_x86_64_STANDARD": {"al2023", ks.X86, ""}, "AL2023_ARM_64_STANDARD": {"al2023", ks.Arm, ""}, "AL2023_x86_64_NEURON": {"al2023", ks.X86Neuron, ""},
	"AL2023_x86_64_NVIDIA": {"al2023", ks.X86Nvidia, ""}, "AL2023_ARM_64_NVIDIA": {"al2023", ks.ArmNvidia, ""},
	"BOTTLEROCKET_x86_64": {"bottlerocket", ks.X86, ""}, "BOTTLEROCKET_ARM_64": {"bottlerocket", ks.Arm, ""},
	"BOTTLEROCKET_x86_64_NVIDIA": {"bottlerocket", ks.X86Nvidia, "-nvidia"}, "BOTTLEROCKET_ARM_64_NVIDIA": {"bottlerocket", ks.ArmNvidia, "-nvidia"},
	"BOTTLEROCKET_x86_64_FIPS": {"bottlerocket", ks.X86, "-fips"}, "BOTTLEROCKET_ARM_64_FIPS": {"bottlerocket", ks.Arm, "-fips"},
	"BOTTLEROCKET_x86_64_NVIDIA_FIPS": {"bottlerocket", ks.X86Nvidia, "-nvidia-fips"}, "BOTTLEROCKET_ARM_64_NVIDIA_FIPS": {"bottlerocket", ks.ArmNvidia, "-nvidia-fips"},
}

// ReleaseVersion spells an alias such as al2023@v20260403 as a group does. The kubelet's patch version is made up from the day.
func ReleaseVersion(alias, kubernetes string) string {
	family, version, _ := strings.Cut(alias, "@v")
	if family == "bottlerocket" {
		return version + "-431fe75a"
	}
	return fmt.Sprintf("%s.%s-%s", kubernetes, strings.TrimPrefix(version[6:], "0"), version)
}

// Release publishes a release for groups and classes alike, by default for Kubernetes 1.34, and recommends it.
// Naming an earlier one again is a recall.
func (s *Sim) Release(alias string, kubernetes ...string) {
	if len(kubernetes) == 0 {
		kubernetes = []string{"1.34"}
	}
	s.aws.Release(alias, kubernetes...)
	defer s.lock()()
	for _, version := range kubernetes {
		for _, amiType := range slices.Sorted(maps.Keys(amiTypes)) {
			if strings.HasPrefix(alias, amiTypes[amiType].family+"@") {
				s.publish(alias, published{amiType, version, ReleaseVersion(alias, version)})
			}
		}
	}
}

func (s *Sim) publish(alias string, p published) {
	t, set := amiTypes[p.amiType], func(name, value string) { s.aws.EC2.SetParameter(s.aws.Region, name, value) }
	_, number, _ := strings.Cut(alias, "@v")
	folder := fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s%s/%s/", p.version, t.flavor, t.variant.Arch)
	switch {
	case t.family == "al2023":
		set(fmt.Sprintf("/aws/service/eks/optimized-ami/%[1]s/amazon-linux-2023/%[2]s/%[3]s/amazon-eks-node-al2023-%[2]s-%[3]s-%[1]s-v%[4]s/release_version",
			p.version, t.variant.Arch, t.variant.Flavor, number), p.release)
	case strings.HasSuffix(t.flavor, "-fips"): // which Karpenter has no alias for
		if s.images[p] == "" {
			s.images[p] = s.aws.EC2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
				Ref: image.Ref{Region: s.aws.Region}, Owner: "amazon", Boot: image.Boot{Arch: t.variant.Arch, ENA: true},
				Name: fmt.Sprintf("bottlerocket-aws-k8s-%s%s-%s-v%s", p.version, t.flavor, t.variant.Arch, p.release),
			}}).ID
		}
		set(folder+number+"/image_id", s.images[p])
		set(folder+"latest/image_id", s.images[p])
		fallthrough
	default:
		set(folder+number+"/image_version", p.release)
	}
	s.images[p] = cmp.Or(s.images[p], s.aws.Image(alias, p.version, t.variant).ID)
	s.latest[published{amiType: p.amiType, version: p.version}] = p.release
}
