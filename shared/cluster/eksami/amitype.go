package eksami

import (
	"path"
	"regexp"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

// AMIType is what a managed node group's amiType stands for. It has no Family if amiferry does not follow it.
type AMIType struct {
	Family  Family
	Variant Variant
	FIPS    bool
}

var amiType = regexp.MustCompile(`^(AL2023|BOTTLEROCKET)_(x86_64|ARM_64)(?:_(STANDARD|NVIDIA|NEURON))?(_FIPS)?$`)

// ParseAMIType reads one such as AL2023_ARM_64_NVIDIA.
func ParseAMIType(s string) AMIType {
	m := amiType.FindStringSubmatch(s)
	if m == nil {
		return AMIType{}
	}
	arch, flavor := image.X86, Standard
	if m[2] == "ARM_64" {
		arch = image.Arm
	}
	if m[3] != "" {
		flavor = Flavor(strings.ToLower(m[3]))
	}
	return AMIType{Family: Family(strings.ToLower(m[1])), Variant: variant(arch, flavor), FIPS: m[4] != ""}
}

// Alias is the release of a releaseVersion, such as 1.34.4-20260403 or 1.47.0-6154605b, or of a version. It is "" for anything else.
func (t AMIType) Alias(version string) Alias {
	if t.Family == "" {
		return ""
	}
	if t.Family == AL2023 {
		version = version[strings.LastIndex(version, "-")+1:] // the rest is the kubelet's
	}
	return t.Family.At(version).Release()
}

// Release is a release as clusters compare it. FIPS images have another kernel, so they vouch only for each other.
func (t AMIType) Release(a Alias) rollout.Release {
	r := a.On(t.Variant)
	if t.FIPS {
		r.Variant = strings.TrimPrefix(r.Variant+"-fips", "-")
	}
	return r
}

// VersionParameter holds a release's releaseVersion, which cannot be derived from its alias.
func (c Catalog) VersionParameter(a Alias, v Variant) string {
	name := "release_version"
	if a.Family() == Bottlerocket {
		name = "image_version"
	}
	return path.Join(path.Dir(c.parameter(a, v)), name)
}

func (c Catalog) parameter(a Alias, v Variant) string {
	name := a.parameter(c.Kubernetes, v)
	if arch, _ := v.parts(); c.FIPS {
		return strings.Replace(name, "/"+string(arch)+"/", "-fips/"+string(arch)+"/", 1)
	}
	return name
}
