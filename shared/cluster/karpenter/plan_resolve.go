package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// resolution says, from AWS alone, whether a class's terms give its pools and nodes an image.
func (p *planner) resolution(c Class) finding.Finding {
	alias := c.Alias()
	f := finding.Finding{Object: c.Object(), State: finding.Attention, Reason: finding.PinUnresolved, From: string(alias)}
	names := fmt.Sprintf("%s names %s, which ", c.Meta.Name, alias)
	switch {
	case alias == "":
		return p.withMirror(c, p.selection(c))
	case strings.Contains(alias.Version(), "@"):
		f.Message = names + "has a second @. That makes Karpenter's controller exit."
	case !alias.Family().Known():
		f.State, f.Reason, f.Message = finding.OK, finding.ImageUnchecked, names+"amiferry does not look up."
		return f
	case refusedOn(alias.Family(), p.Kubernetes):
		f.Message, f.Next = names+"Karpenter refuses from Kubernetes 1.33.", "Move the class to al2023 or Bottlerocket. Their user data differs."
		return f
	case len(p.Images[alias]) == 0:
		f.Message = names + fmt.Sprintf("has no image for Kubernetes %s in %s.", p.Kubernetes, p.Region)
	default:
		lacks := c.shortfall(p.Images[alias])
		if lacks == "" {
			f.State, f.Reason, f.Message = finding.OK, finding.ImageInOrder, names+p.resolves(alias)
			return p.withFit(c, c.servedBy(p.Images[alias]), f)
		}
		f.Reason, f.Message = finding.VariantMissing, names+fmt.Sprintf("on Kubernetes %s has %s.", p.Kubernetes, lacks)
	}
	return p.withWayOut(c, f)
}

func (p *planner) resolves(alias eksami.Alias) string {
	images := p.Images[alias]
	text := fmt.Sprintf("has %s for Kubernetes %s.", finding.Count(len(images), "image"), p.Kubernetes)
	if lacking := images.Lacking(p.Recommended[alias.Family()].Variants()); len(lacking) > 0 {
		text += fmt.Sprintf(" There is none for %s, which no pool is known to need.", eksami.Join(lacking, " or "))
	}
	return text
}

// needs says, for each variant that a class cannot do without, which pools those are.
// A pool that may launch either architecture can do with one.
func (c Class) needs(images eksami.Images) map[eksami.Variant][]string {
	family, pools := c.Alias().Family(), map[eksami.Variant][]string{}
	need := func(v eksami.Variant, pool string) { pools[v] = appendNew(pools[v], pool) }
	for _, nodeClaim := range c.NodeClaims {
		if nodeClaim.arch() != "" {
			need(family.Serving(nodeClaim.arch(), nodeClaim.flavor()), nodeClaim.pool())
		}
	}
	for _, pool := range c.Pools {
		archs, _ := pool.archs()
		served := slices.IndexFunc(archs, func(arch image.Arch) bool { return images[family.Serving(arch, pool.flavor())].ID != "" })
		if len(archs) > 0 {
			need(family.Serving(archs[max(0, served)], pool.flavor()), pool.Meta.Name)
		}
	}
	return pools
}

// shortfall words the variants that a class needs and an alias lacks, or is "".
func (c Class) shortfall(images eksami.Images) string {
	var parts []string
	for v, pools := range c.needs(images) {
		if images[v].ID == "" {
			parts = append(parts, fmt.Sprintf("no %s image for pool %s", v, eksami.Join(slices.Sorted(slices.Values(pools)), ", ")))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ", and ")
}

// withWayOut adds the releases that would work. The nearest may have been recalled
// before amiferry looked, so the edit that it offers is to one that it saw recommended.
func (p *planner) withWayOut(c Class, f finding.Finding) finding.Finding {
	alias := c.Alias()
	if c.resolved() && f.Reason == finding.PinUnresolved {
		f.Message += " The class still says Ready, and launches the images that it had before."
		if c.numbered() {
			f.Message += " After any other edit of its spec, no node launches."
		}
	}
	if alias.IsLatest() {
		f.Next = "Check the version of Kubernetes and the region, and that Allowed AMIs does not hide Amazon's images."
		return f
	}
	published, known := p.Published[alias.Family()]
	if !known {
		p.Searches = append(p.Searches, alias.Family())
		return f
	}
	recommended := p.Recommended[alias.Family()].Releases()
	nearest, offer := p.nearest(c, slices.Concat(published, recommended)), p.nearest(c, recommended)
	switch {
	case nearest == "":
		f.Message += " amiferry found no release that would do."
		f.Next = "Check the version of Kubernetes, the region and deny, and that Allowed AMIs does not hide Amazon's images."
		return f
	case nearest.Same(alias) && !p.denies(c, nearest): // only its spelling was wrong
		offer = nearest
	}
	f.Message += fmt.Sprintf(" The nearest release that resolves is %s.", nearest.Version())
	if offer != "" && offer != nearest {
		f.Message += fmt.Sprintf(" The nearest that AWS was seen to recommend is %s.", offer.Version())
	}
	to := cmp.Or(offer, nearest).SpelledLike(alias)
	if drift := p.driftTo(c, cmp.Or(offer, nearest)); len(c.NodeClaims) > 0 {
		f.Message += fmt.Sprintf(" With %s, %s", to.Version(), drift)
	}
	f.Next = editFor(c.Meta.Name, string(to))
	// With To, amiferry edit makes the change. It never goes backwards, or past a rollback.
	if offer != "" && alias.Family().Movable() && !alias.Newer(offer) && !p.in.GivenUp(c.Marks, rollout.Advance, string(offer.Release())) {
		f.To = string(to)
	}
	return f
}

// nearest is the first release after the pin that would do for a class, or else the last before it.
func (p *planner) nearest(c Class, releases []eksami.Alias) eksami.Alias {
	// Each try is a look-up, and a variant that no release has would otherwise cost hundreds.
	const tries = 4
	alias, recommended := c.Alias(), p.Recommended[c.Alias().Family()]
	releases = slices.DeleteFunc(slices.Clone(releases), func(r eksami.Alias) bool { return r == alias || !recommended.Allows(r) || p.denies(c, r) })
	slices.SortFunc(releases, eksami.Compare)
	releases = slices.Compact(releases)
	at, _ := slices.BinarySearchFunc(releases, alias, eksami.Compare)
	if !alias.IsPin() {
		at = len(releases)
	}
	slices.Reverse(releases[:at])
	releases = slices.Concat(releases[at:], releases[:at])
	for i, release := range releases {
		if i >= tries && release != recommended.Current() {
			continue
		}
		if images, known := p.images(c, release); !known {
			return ""
		} else if len(images) > 0 && c.shortfall(images) == "" && !p.fit(c, c.servedBy(images)).Fails() {
			return release
		}
	}
	return ""
}

// refusedOn reports whether Karpenter refuses the family on a version of Kubernetes.
func refusedOn(f eksami.Family, kubernetes string) bool {
	const firstWithoutAL2 = 33
	minor, _ := strconv.Atoi(strings.TrimPrefix(kubernetes, "1."))
	return f == eksami.AL2 && minor >= firstWithoutAL2
}
