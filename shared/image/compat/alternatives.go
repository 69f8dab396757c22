package compat

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/amiferry/amiferry/shared/image"
)

// NearestTypes names up to limit other types that img can boot in this way, the
// most like the launch's own first. If that one is not offered, its size is
// unknown and the name is all there is to go by.
func NearestTypes(img image.Image, launch Launch, types Types, limit int) []string {
	wanted, offered := types[launch.InstanceType]
	distances := map[string]float64{}
	for name, t := range types {
		issues := Check(img, Launch{InstanceType: name, Zones: launch.Zones, RootGiB: launch.RootGiB, VolumeGiB: launch.VolumeGiB}, types)
		if name == launch.InstanceType || issues.Fails() {
			continue
		}
		d := float64(levenshtein.ComputeDistance(launch.InstanceType, name))
		if offered {
			d = distance(wanted, t)
		}
		distances[name] = d + float64(len(issues)) // a doubt counts as much as twice the memory
	}
	names := slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b)) })
	return names[:min(limit, len(names))]
}

// distance is in doublings of size. The weights make c4.large, not the burstable
// t2.medium of the very same size, the nearest to c5.large.
func distance(from, to InstanceType) float64 {
	d := doublings(from.VCPUs, to.VCPUs) + doublings(from.MemoryMiB, to.MemoryMiB)
	if from.Accelerated != to.Accelerated {
		d += 8
	}
	if class(from.Name) != class(to.Name) {
		d += 0.5
	}
	if !to.Current {
		d += 0.1
	}
	return d
}

// doublings counts a step down twice: the workload may not fit.
func doublings(from, to int) float64 {
	d := math.Log2(float64(max(to, 1)) / float64(max(from, 1)))
	return max(d, -2*d)
}

// class is the letters before the generation: "c" for c5.large.
func class(name string) string {
	if at := strings.IndexFunc(name, unicode.IsDigit); at >= 0 {
		return name[:at]
	}
	return name
}

// NewestImage picks, among candidates, the newest other image of img's owner
// and family that can be launched in all of these ways.
func NewestImage(img image.Image, candidates []image.Image, launches []Launch, types Types) (image.Image, bool) {
	fitting := slices.DeleteFunc(slices.Clone(candidates), func(c image.Image) bool {
		return c.ID == img.ID || c.Owner != img.Owner || c.Family() != img.Family() ||
			slices.ContainsFunc(launches, func(l Launch) bool { return Check(c, l, types).Fails() })
	})
	if len(fitting) == 0 {
		return image.Image{}, false
	}
	return slices.MaxFunc(fitting, func(a, b image.Image) int { return cmp.Or(built(a).Compare(built(b)), image.ByAge(a, b)) }), true
}
