package eksa

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
)

// rules are the checks on a cluster's proposed objects alone.
func (c clusterEdit) rules() []finding.Finding {
	l := c.after
	var found []finding.Finding
	for _, missing := range l.missing {
		f := attention(finding.BareMetalSpecInvalid, l.id(), "Correct the reference, or add the object to the file.", "it refers to %s, which was not found", missing)
		if missing.kind != kindTemplate {
			return []finding.Finding{f} // every other rule would only repeat this
		}
		f.State = finding.Warning
		found = append(found, f)
	}
	for _, g := range c.groups {
		if _, kept := l.counterpart(g.group); !kept {
			found = append(found, warning(finding.NodeGroupRemoved, l.id(), "If that is not meant, check the group's name and indentation.",
				"%s is not in the new spec, so it would be removed, with its %s", g, counted(g.from, "machine")))
			continue
		}
		found = appendNew(found, slices.Concat(urlRules(l, g), machineRules(l, g.group), reachRules(g))...)
		if fault := strategyFault(l, g); fault != "" {
			found = append(found, attention(finding.SurgeInvalid, l.id(), "Correct its upgradeRolloutStrategy.", "%s %s", g, fault))
		}
	}
	if l.Spec.Etcd != nil && (c.rolls() || c.scales()) {
		found = append(found, attention(finding.ExternalEtcdUnsupported, l.id(), "Leave this cluster as it is, or build a new one with stacked etcd.",
			"it has external etcd, and the bare metal provider refuses to roll or scale such a cluster"))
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

func (g group) bottlerocket() bool { return strings.EqualFold(g.config.Spec.OSFamily, "bottlerocket") }

func machineRules(l layout, g group) []finding.Finding {
	var found []finding.Finding
	if len(g.config.selectors()) == 0 {
		found = append(found, attention(finding.BareMetalSpecInvalid, g.config.id(), "Add one, such as hardwareSelector: {type: worker}.",
			"it has no hardwareSelector and no required hardwareAffinity"))
	}
	if v, err := version.ParseGeneric(g.version); err == nil && g.bottlerocket() && v.AtLeast(version.MajorMinor(1, 29)) {
		found = append(found, attention(finding.BareMetalSpecInvalid, g.config.id(), "Use Ubuntu or RHEL.", "bare metal has no Bottlerocket for Kubernetes above 1.28"))
	}
	if g.role == controlPlane && g.count%2 == 0 && l.Spec.Etcd == nil {
		found = append(found, attention(finding.BareMetalSpecInvalid, l.id(), "Use 1, 3 or 5.", "the control plane has a count of %d, and stacked etcd needs an odd one", g.count))
	}
	return found
}

// reachRules catch a new URL that would never get onto the group's disks.
func reachRules(g groupEdit) []finding.Finding {
	if !g.changesURL() {
		return nil
	}
	var found []finding.Finding
	if g.imageHolder.kind == kindTemplate && g.image != g.url {
		found = append(found, attention(finding.TemplateOverridesURL, g.config.id(), "Change IMG_URL in the template in the same edit, or remove the templateRef.",
			"its templateRef names %s, which picks the image, so the new osImageURL would not be installed", g.imageHolder))
	}
	switch {
	case g.upgradesInPlace():
		found = append(found, warning(finding.InPlaceKeepsImage, g.cluster, "Use RollingUpdate if the running machines need the new image.",
			"an InPlace upgrade swaps the Kubernetes binaries only; just machines added later get the new image"))
	case g.inPlace():
		found = append(found, attention(finding.InPlaceKeepsImage, g.cluster, "Change the strategy to RollingUpdate first, or keep the old URL.",
			"the InPlace strategy never installs a new image, yet the controller demands a spare for a URL change at the same version"))
	}
	return found
}

func strategyFault(l layout, g groupEdit) string {
	s := g.Strategy
	switch {
	case g.role == worker && g.inPlace() != l.groups[0].inPlace():
		return "must have the same type of strategy as the control plane"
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
