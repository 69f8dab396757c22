package karpentersim

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// Variant is one of a release's images.
type Variant struct {
	Arch image.Arch
	// Flavor is standard, nvidia or neuron.
	Flavor string
}

// The variants. Bottlerocket has no Neuron image.
var (
	X86       = Variant{image.X86, "standard"}
	X86Nvidia = Variant{image.X86, "nvidia"}
	X86Neuron = Variant{image.X86, "neuron"}
	Arm       = Variant{image.Arm, "standard"}
	ArmNvidia = Variant{image.Arm, "nvidia"}
)

func variantsOf(family string) []Variant {
	switch family {
	case "al2023":
		return []Variant{X86, X86Nvidia, X86Neuron, Arm, ArmNvidia}
	case "bottlerocket":
		return []Variant{X86, X86Nvidia, Arm, ArmNvidia}
	case "al2":
		return []Variant{X86, X86Nvidia, Arm}
	}
	return nil
}

// locate gives the parameter and the image name of an alias. It is written apart
// from the product's, so that a slip in either shows.
func locate(alias, kubernetes string, v Variant) (parameter, name string) {
	family, version, _ := strings.Cut(alias, "@")
	var folder string
	switch family {
	case "bottlerocket":
		flavor, version := "aws-k8s-"+kubernetes, strings.TrimPrefix(version, "v")
		if v.Flavor == "nvidia" {
			flavor += "-nvidia"
		}
		return fmt.Sprintf("/aws/service/bottlerocket/%s/%s/%s/image_id", flavor, v.Arch, version),
			fmt.Sprintf("bottlerocket-%s-%s-v%s-431fe75a", flavor, strings.Replace(string(v.Arch), "arm64", "aarch64", 1), version)
	case "al2":
		suffix := map[Variant]string{X86Nvidia: "-gpu", Arm: "-arm64"}[v]
		folder, name = "amazon-linux-2"+suffix, fmt.Sprintf("amazon-eks%s-node-%s-%s", suffix, kubernetes, version)
	default:
		folder = fmt.Sprintf("amazon-linux-2023/%s/%s", v.Arch, v.Flavor)
		name = fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-%s", v.Arch, v.Flavor, kubernetes, version)
	}
	release := name
	if version == "latest" {
		release = "recommended"
	}
	return fmt.Sprintf("/aws/service/eks/optimized-ami/%s/%s/%s/image_id", kubernetes, folder, release), name
}

// rootGiB is the size of an image's root snapshot.
func rootGiB(family string, v Variant) int {
	switch {
	case family != "bottlerocket":
		return 20
	case v.Flavor == "nvidia":
		return 4
	}
	return 2
}

// AWS publishes the images for EKS in one region.
type AWS struct {
	EC2    *ec2sim.Sim
	Region string

	mu        sync.Mutex
	published []published
}

type published struct {
	alias, kubernetes, id string
	variant               Variant
}

// Publish makes a release's images and its own parameters for a version of
// Kubernetes, and does not recommend it. The alias is one such as al2023@v20260714
// or bottlerocket@v1.46.0. Publishing again adds the variants that were left out.
func (a *AWS) Publish(alias, kubernetes string, without ...Variant) {
	family, _, _ := strings.Cut(alias, "@")
	for _, v := range variantsOf(family) {
		if slices.Contains(without, v) || a.Image(alias, kubernetes, v).ID != "" {
			continue
		}
		parameter, name := locate(alias, kubernetes, v)
		img := a.EC2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
			Ref: image.Ref{Region: a.Region}, Name: name, Owner: "amazon", Boot: image.Boot{Arch: v.Arch, ENA: true, RootGiB: rootGiB(family, v)},
		}})
		a.EC2.SetParameter(a.Region, parameter, img.ID)
		a.mu.Lock()
		a.published = append(a.published, published{alias, kubernetes, img.ID, v})
		a.mu.Unlock()
	}
}

// Recommend points @latest at a published release, for the given variants or all
// that it has. Naming an earlier release is a recall: the later one's images and parameters stay.
func (a *AWS) Recommend(alias string, only ...Variant) {
	family, _, _ := strings.Cut(alias, "@")
	for _, p := range a.all() {
		parameter, _ := locate(family+"@latest", p.kubernetes, p.variant)
		if p.alias == alias && (len(only) == 0 || slices.Contains(only, p.variant)) && a.EC2.Parameter(a.Region, parameter) != p.id {
			a.EC2.SetParameter(a.Region, parameter, p.id)
		}
	}
}

// Release publishes a whole release for each version of Kubernetes, and recommends it.
func (a *AWS) Release(alias string, kubernetes ...string) {
	for _, version := range kubernetes {
		a.Publish(alias, version)
	}
	a.Recommend(alias)
}

// Image finds a published image. Its ID is "" if there is none.
func (a *AWS) Image(alias, kubernetes string, v Variant) image.Ref {
	for _, p := range a.all() {
		if p.alias == alias && p.kubernetes == kubernetes && p.variant == v {
			return image.Ref{Region: a.Region, ID: p.id}
		}
	}
	return image.Ref{}
}

// AliasOf names the release that an image is of, or is "".
func (a *AWS) AliasOf(id string) string {
	for _, p := range a.all() {
		if p.id == id {
			return p.alias
		}
	}
	return ""
}

func (a *AWS) all() []published {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clip(a.published)
}
