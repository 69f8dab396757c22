package karpenter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// selection is resolution for a class that selects by id, name, tags or parameter.
func (p *planner) selection(c Class) finding.Finding {
	f := finding.Finding{Object: c.Object(), State: finding.Attention, Next: "Correct spec.amiSelectorTerms where the class is defined."}
	selects := fmt.Sprintf("%s selects %s", c.Meta.Name, c.selector())
	chosen, err := p.chosen(c)
	var ids, deprecated []string
	for _, arch := range image.Archs() {
		if img, ok := chosen[arch]; ok {
			ids = append(ids, fmt.Sprintf("%s for %s", img.ID, arch))
			if img.Deprecated(p.Now) {
				deprecated = append(deprecated, img.ID)
			}
		}
	}
	stranded, narrowed := c.unserved(chosen)
	gives := selects + ", which gives " + strings.Join(ids, " and ") + "."
	switch {
	case err != nil:
		f.State, f.Reason, f.Message = finding.Warning, finding.ImageUnchecked, fmt.Sprintf("%s, and was not checked: %v.", selects, err)
		f.Next = "Allow ssm:GetParameter on it, or annotate the class with " + rollout.AnnotationIgnore + `: "true".`
	case len(chosen) == 0:
		f.Reason, f.Message = finding.NoImageSelected, fmt.Sprintf("%s, which gives no available image in %s.", selects, p.Region)
		if c.resolved() {
			f.Message += " Its status still lists " + strings.Join(c.launching(), ", ") + ": either that is stale, or these credentials are for another account."
		}
	case len(stranded) > 0:
		f.Reason, f.Message = finding.VariantMissing, gives+" There is "+strings.Join(stranded, ", and ")+"."
	case len(deprecated) > 0:
		f.State, f.Reason = finding.Warning, finding.ImageDeprecated
		f.Message, f.Next = gives+" The owner has deprecated "+strings.Join(deprecated, " and ")+". Such an image still launches, until it is deleted.", "Select a newer image."
	case len(narrowed) > 0:
		f.State, f.Reason, f.Message = finding.Warning, finding.VariantMissing, gives+" There is "+strings.Join(narrowed, ", and ")+", which can launch only the other."
	default:
		f.State, f.Reason, f.Message, f.Next = finding.OK, finding.ImageInOrder, gives, ""
	}
	return p.withFit(c, func(arch image.Arch, _ eksami.Flavor) image.Image { return chosen[arch] }, f)
}

// chosen picks for each architecture as Karpenter does: an image that is not deprecated, and then the newest.
func (p *planner) chosen(c Class) (map[image.Arch]image.Image, error) {
	chosen := map[image.Arch]image.Image{}
	for _, t := range c.Spec.Terms {
		match := p.Matches[t.String()]
		if match.Err != nil {
			return nil, match.Err
		}
		for _, img := range match.Images {
			rival, contested := chosen[img.Arch]
			old, rivalOld := img.Deprecated(p.Now), rival.Deprecated(p.Now)
			if !contested || rivalOld && !old || rivalOld == old && image.ByAge(img, rival) > 0 {
				chosen[img.Arch] = img
			}
		}
	}
	return chosen, nil
}

// unserved words the pools that lack an architecture: those that cannot do without it, and those that only name it.
func (c Class) unserved(chosen map[image.Arch]image.Image) (stranded, narrowed []string) {
	for _, pool := range c.Pools {
		archs, named := pool.archs()
		lacking := slices.DeleteFunc(slices.Clone(archs), func(arch image.Arch) bool { return chosen[arch].ID != "" })
		inUse := slices.ContainsFunc(c.NodeClaims, func(nodeClaim *NodeClaim) bool {
			return nodeClaim.pool() == pool.Meta.Name && slices.Contains(lacking, nodeClaim.arch())
		})
		switch words := fmt.Sprintf("no %s image for pool %s", eksami.Join(lacking, " or "), pool.Meta.Name); {
		case len(lacking) == 0:
		case len(lacking) == len(archs), inUse:
			stranded = append(stranded, words)
		case named:
			narrowed = append(narrowed, words)
		}
	}
	return stranded, narrowed
}
