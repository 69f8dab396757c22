package eksa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
)

// rules applies EKS Anywhere's rules to a cluster's proposed objects.
func (c clusterEdit) rules(live bool) []finding.Finding {
	l := c.after
	var found []finding.Finding
	for _, missing := range l.missing {
		f := attention(finding.BareMetalSpecInvalid, l.id(), "Correct the reference, or add the object to the file.", "%s refers to %s, which was not found", l.id(), missing)
		if missing.kind != kindTemplate {
			return []finding.Finding{f} // every other rule would only repeat this
		}
		if !live && slices.Contains(c.before.missing, missing) {
			f.State = finding.Warning // the cluster may well have it
		}
		found = append(found, f)
	}
	found = appendNew(found, gather(c.pairs, pair.refusals)...)
	for _, g := range c.groups {
		if _, kept := l.counterpart(g.group); !kept {
			found = append(found, warning(finding.NodeGroupRemoved, l.id(), "If that is not meant, check the group's name and indentation.",
				"%s is not in the new spec, so it would be removed, with its %s", g, finding.Count(g.from, "machine")))
			continue
		}
		found = appendNew(found, slices.Concat(urlRules(l, g), invalidSpec(l, g.group), templateRules(g), inPlaceRules(g))...)
		if fault := strategyFault(l, g); fault != "" {
			found = append(found, attention(finding.SurgeInvalid, l.id(), "Correct its upgradeRolloutStrategy.", "%s %s", g, fault))
		}
	}
	if l.Spec.Etcd != nil {
		found = append(found, attention(finding.ExternalEtcdUnsupported, l.id(), "Leave this cluster as it is, or build a new one with stacked etcd.",
			"%s has external etcd, which the bare metal provider refuses", l.id()))
	}
	return found
}

func urlRules(l layout, g groupEdit) []finding.Finding {
	const oneOrAll = "Set osImageURL on the datacenter config or on every machine config, never on both."
	holder := g.holder.id()
	var f finding.Finding
	switch {
	case l.datacenter.Spec.URL != "" && g.config.Spec.URL != "":
		f = attention(finding.ImageURLInvalid, holder, oneOrAll, "osImageURL is set both here and on %s", l.datacenter.id())
	case g.url == "" && g.bottlerocket():
		return nil
	case g.url == "":
		f = attention(finding.ImageURLInvalid, g.config.id(), oneOrAll, "osImageURL is set neither here nor on %s", l.datacenter.id())
	case !isHTTP(g.url):
		f = attention(finding.ImageURLInvalid, holder, "Write it like https://host/path/ubuntu-1-31.gz, with no spaces.", "osImageURL %q is not an HTTP URL", web.Redact(g.url))
	case !containsVersion(g.url, g.version):
		f = attention(finding.ImageURLVersionMissing, holder,
			fmt.Sprintf("Use the image built for %s, with %s in its file name.", g.version, strings.ReplaceAll(g.version, ".", "-")),
			"%s does not contain the Kubernetes version %s, so EKS Anywhere refuses it", web.Redact(g.url), g.version)
	case !namesVersion(g.url, g.version) && (g.was.url != g.url || g.was.version != g.version):
		f = warning(finding.ImageURLVersionUnclear, holder, "Make sure that the image was built for "+g.version+".",
			"%s passes EKS Anywhere's version rule, but its file name does not name %s", web.Redact(g.url), g.version)
	default:
		return nil
	}
	return []finding.Finding{f}
}

// templateRules catch a template whose IMG_URL does not follow the edit. EKS
// Anywhere never reads it, and validates osImageURL in its place.
func templateRules(g groupEdit) []finding.Finding {
	if g.imageHolder.kind != kindTemplate {
		return nil
	}
	kept, shown := g.image == g.was.image, web.Redact(g.image)
	next := fmt.Sprintf("Point IMG_URL at the image built for %s, in the same edit.", g.version)
	var f finding.Finding
	switch named := namesVersion(g.image, g.version); {
	case g.changesVersion() && !named && g.image != "" && (kept || namesVersion(g.image, g.was.version)):
		f = attention(finding.TemplateImageStale, g.imageHolder, next,
			"Kubernetes goes to %s, but IMG_URL is %s, so new machines would get the image for %s", g.version, shown, g.was.version)
		if g.changesURL() {
			f.Reason = finding.TemplateOverridesURL
		}
		if g.upgradesInPlace {
			f.State = finding.Warning // only machines that are added later get it
		}
	case g.changesURL() && g.image != g.url && g.url != "":
		f = attention(finding.TemplateOverridesURL, g.config.id(), "Change IMG_URL in the template in the same edit, or remove the templateRef.",
			"the templateRef of %s names %s, which picks the image, so the new osImageURL would not be installed", g.config.id(), g.imageHolder)
		if !kept {
			f.State = finding.Warning // the template has a new image of its own
		}
	case !named && g.template.Kind != "" && (g.changesVersion() || namesVersion(g.was.image, g.version)):
		f = warning(finding.ImageURLVersionUnclear, g.imageHolder, "Make sure that the image was built for "+g.version+".",
			"the template picks the image, and has no IMG_URL whose file name names %s", g.version)
	default:
		return nil
	}
	return []finding.Finding{f}
}

// inPlaceRules catch a new URL that would never get onto the group's disks.
func inPlaceRules(g groupEdit) []finding.Finding {
	switch {
	case !g.changesURL() || !g.inPlace():
		return nil
	case g.upgradesInPlace:
		return []finding.Finding{warning(finding.InPlaceKeepsImage, g.cluster, "Use RollingUpdate if the running machines need the new image.",
			"an InPlace upgrade swaps the Kubernetes binaries only; just machines added later get the new image")}
	}
	return []finding.Finding{attention(finding.InPlaceKeepsImage, g.cluster, "Change the strategy to RollingUpdate first, or keep the old URL.",
		"the InPlace strategy never installs a new image, yet the controller demands a spare for a URL change at the same version")}
}

func strategyFault(l layout, g groupEdit) string {
	s := g.Strategy
	switch {
	case g.role == worker && g.inPlace() != l.groups[0].inPlace():
		return "must have the same type of strategy as the control plane"
	case g.inPlace() && s.Rolling != nil:
		return "has the type InPlace, which takes no rollingUpdate settings"
	case s == nil || s.Type == inPlace:
		return ""
	case s.Type != rollingUpdate:
		return fmt.Sprintf("has the strategy type %q; it must be RollingUpdate or InPlace", s.Type)
	case s.Rolling == nil:
		return "has the type RollingUpdate, but no rollingUpdate settings"
	case s.Rolling.MaxSurge < 0 || s.Rolling.MaxUnavailable < 0:
		return "has a maxSurge or maxUnavailable below 0"
	case g.role == controlPlane && s.Rolling.MaxSurge > 1:
		return "allows only a maxSurge of 0 or 1"
	case g.role == worker && s.Rolling.MaxSurge == 0 && s.Rolling.MaxUnavailable == 0:
		return "cannot have both maxSurge and maxUnavailable at 0"
	case s.Rolling.MaxSurge == 0 && g.rolls() && l.singleNode():
		return "is the only node, so maxSurge 0 would take the cluster away"
	case s.Rolling.MaxSurge == 0 && g.rolls() && !g.mayDropSurge():
		return "needs at least 3 machines to roll with maxSurge 0"
	}
	return ""
}
