// Package eksami is the source of AWS's own images for EKS nodes: which releases
// exist, which AWS recommends or has recalled, and which are fit to follow. It
// knows nothing of the objects that name them.
package eksami

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Catalog is what has been read of one region and one version of Kubernetes.
type Catalog struct {
	Region string
	// Kubernetes is a minor version, such as 1.34.
	Kubernetes string
	// FIPS is for Bottlerocket's FIPS images, which only node groups name.
	FIPS bool
	// Images has an entry, perhaps an empty one, for each alias that was looked up.
	Images      map[Alias]Images
	Recommended map[Family]Recommendations
	// Published lists all of a family's releases that EC2 shows, once it has been searched.
	Published map[Family][]Alias
	// LedgerErr says that a record could not be read, so that a recall may be unknown.
	LedgerErr error
}

// NewCatalog is an empty one.
func NewCatalog(region string) Catalog {
	return Catalog{Region: region, Images: map[Alias]Images{}, Recommended: map[Family]Recommendations{}, Published: map[Family][]Alias{}}
}

// Policy is a cluster's deny and soak, at one moment.
type Policy struct {
	config.Lifecycle
	Now time.Time
	// Expedited need no soak.
	Expedited release.List
	// Variants are those that the object runs, since an id denies only its own architecture. With none, any counts.
	Variants []Variant
}

// Denies reports whether a release is in deny.
func (p Policy) Denies(a Alias) bool { return p.lists(p.Deny, a) }

func (p Policy) lists(list release.List, a Alias) bool {
	name := release.ParseName(string(a.Release()))
	return len(p.Variants) == 0 && list.Has(name) || slices.ContainsFunc(p.Variants, func(v Variant) bool {
		name.Arch, _ = v.parts()
		return list.Has(name)
	})
}

// Hold says why nothing should move from one release to another yet. shortfall words the variants that the mover needs and it lacks.
func (c Catalog) Hold(p Policy, from, to Alias, shortfall string) rollout.Hold {
	incomplete := func(format string, args ...any) rollout.Hold {
		return rollout.NewHold(rollout.Incomplete, finding.Waiting, finding.ReleaseIncomplete, string(to)+" is held: "+fmt.Sprintf(format, args...))
	}
	recommended, images := c.Recommended[to.Family()], c.Images[to]
	since, unrecommended := recommended.since(to)
	lacking := images.Lacking(slices.AppendSeq(recommended.Variants(), maps.Keys(c.Images[from])))
	soakEnds := clock.Later(since, images.Created()).Add(time.Duration(p.Soak)).UTC()
	switch {
	case p.Denies(to):
		return rollout.NewHold(rollout.Denied, finding.OK, finding.ImageDenied, string(to)+" is in deny, so it is passed over.")
	case len(lacking) > 0:
		return incomplete("it has no available image for %s.", Join(lacking, " or "))
	case shortfall != "":
		return incomplete("it has %s.", shortfall)
	case len(recommended.unclear()) > 0:
		return incomplete("the image that AWS recommends for %s cannot be seen, which may hide a recall.", Join(recommended.unclear(), " and "))
	case len(unrecommended) > 0:
		return incomplete("AWS has not been seen to recommend it for %s.", Join(unrecommended, " or "))
	case p.Soak > 0 && p.Now.Before(soakEnds) && !p.lists(p.Expedited, to):
		return rollout.SoakHold(string(to), soakEnds)
	}
	return rollout.Hold{}
}

// Rejected lists a family's releases that are in deny, or that AWS has recalled.
func (c Catalog) Rejected(p Policy, family Family) (releases []Alias) {
	for _, name := range release.List(p.Deny).Names() {
		// Bottlerocket numbers its releases, and AL2023 dates them.
		if a := family.At(name.Version).Release(); strings.Contains(name.Version, ".") == (family == Bottlerocket) && p.Denies(a) {
			releases = append(releases, a)
		}
	}
	for _, h := range c.Recommended[family].Histories {
		releases = append(releases, h.Recalled...)
	}
	return releases
}

// WhyNoReturn says why nothing may go back to a release whose images exist, or is "".
func (c Catalog) WhyNoReturn(p Policy, to Alias) string {
	switch {
	case p.Denies(to):
		return string(to) + " is in deny"
	case !c.Recommended[to.Family()].Allows(to):
		return string(to) + " was recalled, or is ahead of what AWS recommends"
	}
	return ""
}

// Report notes which of a family's releases a cluster wants, and which it rejects. on gives each for one kind of machine.
func (c Catalog) Report(stages rollout.Stages, p Policy, family Family, followed bool, on func(Alias) rollout.Release) {
	if recommended := c.Recommended[family].Releases(); len(recommended) > 0 {
		stages.Want(on(recommended[0]))
	}
	for _, a := range c.Rejected(p, family) {
		stages.Deny(on(a), followed)
	}
}

// On is a release as clusters compare it.
func (a Alias) On(v Variant) rollout.Release {
	arch, flavor := v.parts()
	if flavor == Standard {
		flavor = ""
	}
	return rollout.Release{Line: string(a.Family()), Version: string(a), Arch: arch, Variant: string(flavor)}
}

// Newer is Alias.Newer for rollout.Input.
func Newer(a, than string) bool { return Alias(a).Newer(Alias(than)) }

// Join puts variants or architectures in a sentence.
func Join[T ~string](list []T, separator string) string {
	words := make([]string, len(list))
	for i, item := range list {
		words[i] = string(item)
	}
	return strings.Join(words, separator)
}
