package karpenter

import (
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

// AnnotationReverted holds Marks.Reverted. Karpenter drifts no node for it, or for any other annotation of amiferry's.
const AnnotationReverted = "amiferry/undone"

// AnnotationTakenBack holds the last release that amiferry took the class off unasked, and AnnotationPinned the same while that keeps it off.
const (
	AnnotationTakenBack = "amiferry/taken-back"
	AnnotationPinned    = "amiferry/pinned"
)

var codec = rollout.Codec{Keep: eksami.MaxListed, Own: func(m *rollout.Marks) map[string]*string {
	return map[string]*string{AnnotationReverted: &m.Reverted, AnnotationTakenBack: &m.RolledBack, AnnotationPinned: &m.Pinned}
}}

// readMarks takes the UID off an adoption, which is stored with it so that a copy of the manifest adopts no other class.
func readMarks(meta metadata) rollout.Marks {
	m := codec.Decode(meta.UID, meta.Annotations)
	when, own := strings.CutPrefix(m.Adopted, meta.UID+" ")
	if m.Adopted != "" && !own {
		return m.Inherited()
	}
	m.Adopted = when
	return m
}

func storedAdoption(uid string, m rollout.Marks) string {
	if m.Adopted == "" {
		return ""
	}
	return uid + " " + m.Adopted
}

func encodeMarks(uid string, m rollout.Marks) rollout.Patch {
	m.Adopted = storedAdoption(uid, m)
	return codec.Encode(uid, m)
}

// verdictKey spells a release as "al2023@v20260714/x86_64", with "/nvidia" or the like after it for a variant.
func verdictKey(r rollout.Release) string {
	return strings.TrimSuffix(r.Version+"/"+string(r.Arch)+"/"+r.Variant, "/")
}

func parseKey(key string) rollout.Release {
	// From the end, since a mirror's version may have slashes.
	last := func(s string) (rest, part string) {
		if at := strings.LastIndexByte(s, '/'); at >= 0 {
			return s[:at], s[at+1:]
		}
		return s, ""
	}
	version, arch := last(key)
	var variant string
	if flavor := eksami.Flavor(arch); flavor == eksami.Nvidia || flavor == eksami.Neuron {
		variant = arch
		version, arch = last(version)
	}
	return rollout.Release{Line: string(eksami.Alias(version).Family()), Version: version, Arch: image.Arch(arch), Variant: variant}
}

func releaseIn(key string) eksami.Alias { return eksami.Alias(parseKey(key).Version) }

// applied is the release that amiferry wrote, and previous the one that it replaced.
func (c Class) applied() eksami.Alias  { return c.releaseFor(c.Marks.Applied) }
func (c Class) previous() eksami.Alias { return c.releaseFor(c.Marks.Previous) }

// advanced reports whether a class is where amiferry moved it forward to.
func (c Class) advanced() bool { return c.isOn(c.applied()) && c.newer(c.applied(), c.previous()) }

// takenBack reports whether a class is where amiferry's own rollback put it.
func (c Class) takenBack() bool { return c.Marks.Pinned != "" && c.isOn(c.applied()) }

func (c Class) ignored() bool { return rollout.Ignored(c.Meta.Annotations) }

// Named implements rollout.Named.
func (c Class) Named() (name, skip string) {
	if c.ignored() {
		skip = c.Meta.Name + " has the annotation " + rollout.AnnotationIgnore + ", so it is neither checked nor changed."
	}
	return c.Meta.Name, skip
}

// appendNew adds what a list lacks.
func appendNew[T comparable](list []T, items ...T) []T {
	list = slices.Clip(list)
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
