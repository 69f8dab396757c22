package eksa

import (
	"net"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/amiferry/amiferry/shared/finding"
)

// specRules are what EKS Anywhere asks of a spec, whatever it was before. Each
// says what is wrong with a group or its cluster, or nothing.
var specRules = []struct {
	about part
	next  string
	fault func(layout, group) string
}{
	{inCluster, "Use one OS family for all groups.", func(l layout, g group) string {
		own, want := g.config.osFamily(), l.groups[0].config.osFamily()
		return faultIf(own != want, "%s has the osFamily %s and the control plane %s, but all groups must have the same", g, own, want)
	}},
	{inCluster, "Write kind: " + kindMachineConfig + ".", func(_ layout, g group) string {
		kind := g.MachineConfig.Kind
		return faultIf(kind != "" && kind != kindMachineConfig, "the machineGroupRef of %s names a %s", g, kind)
	}},
	{inMachineConfig, "Write ubuntu, redhat or bottlerocket.", func(_ layout, g group) string {
		return faultIf(!slices.Contains([]string{"ubuntu", "redhat", bottlerocket}, g.config.osFamily()), "the osFamily %q is not known", g.config.osFamily())
	}},
	{inMachineConfig, "Set osFamily to ubuntu or redhat.", func(_ layout, g group) string {
		return faultIf(g.bottlerocket() && older("1.28", g.version), "bare metal has no Bottlerocket, the default osFamily, for Kubernetes above 1.28")
	}},
	{inCluster, "Use RollingUpdate.", func(_ layout, g group) string {
		return faultIf(g.inPlace() && g.Autoscaling != nil, "%s has both InPlace and autoscaling", g)
	}},
	{inCluster, "Use RollingUpdate.", func(_ layout, g group) string {
		return faultIf(g.inPlace() && g.bottlerocket(), "InPlace does not support Bottlerocket")
	}},

	{inMachineConfig, "Keep one pair, or use hardwareAffinity.", func(_ layout, g group) string {
		return faultIf(len(g.config.Spec.Selector) > 1, "hardwareSelector has more than one pair")
	}},
	{inMachineConfig, "Keep one of them.", func(_ layout, g group) string {
		return faultIf(len(g.config.Spec.Selector) > 0 && g.config.Spec.Affinity != nil, "%s has both a hardwareSelector and a hardwareAffinity", g.config.id())
	}},
	{inMachineConfig, "Add one, such as hardwareSelector: {type: worker}.", func(_ layout, g group) string {
		return faultIf(len(g.config.required()) == 0, "%s has no hardwareSelector and no required hardwareAffinity", g.config.id())
	}},
	{inMachineConfig, "Use a weight from 1 to 100.", func(_ layout, g group) string {
		bad, ok := first(g.config.preferred(), func(t preferredTerm) bool { return t.Weight < 1 || t.Weight > 100 })
		return faultIf(ok, "a preferred term has the weight %d", bad.Weight)
	}},
	{inMachineConfig, "Give values to In and NotIn, and none to Exists and DoesNotExist.", func(_ layout, g group) string {
		for _, t := range append(g.config.required(), collect(g.config.preferred(), func(t preferredTerm) term { return t.Term })...) {
			if _, err := metav1.LabelSelectorAsSelector(&t.Labels); err != nil {
				return "a term that selects hardware is not valid: " + oneLine(err.Error())
			}
		}
		return ""
	}},
	{inMachineConfig, "Use hardwareSelector, or upgrade first.", func(l layout, g group) string {
		return faultIf(g.config.Spec.Affinity != nil && l.predatesAffinity(), "hardwareAffinity exists only from EKS Anywhere v0.25.0")
	}},

	{inDatacenter, "Set isoBoot: true, or remove hookIsoURL.", func(l layout, _ group) string {
		return faultIf(l.datacenter.Spec.HookISO != "" && !l.datacenter.Spec.ISOBoot, "hookIsoURL is set without isoBoot")
	}},
	{inDatacenter, "Give the URL of the ISO itself, with no query.", func(l layout, _ group) string {
		return faultIf(l.datacenter.Spec.HookISO != "" && !strings.HasSuffix(l.datacenter.Spec.HookISO, ".iso"), "hookIsoURL does not end in .iso")
	}},
	{inDatacenter, "Give each an address of its own.", func(l layout, _ group) string {
		return faultIf(net.ParseIP(l.datacenter.Spec.IP) != nil && l.datacenter.Spec.IP == l.Spec.ControlPlane.Endpoint.Host, "tinkerbellIP is also the control plane's endpoint")
	}},
	{inDatacenter, "Serve the Hook images locally, and set hookImagesURLPath.", func(l layout, _ group) string {
		return faultIf(l.Spec.Proxy != nil && l.datacenter.Spec.HookImages == "", "a cluster with a proxyConfiguration needs hookImagesURLPath")
	}},

	{inCluster, "Use 1, 3 or 5.", func(l layout, g group) string {
		return faultIf(g.role == controlPlane && g.count%2 == 0 && l.Spec.Etcd == nil, "the control plane has a count of %d, and stacked etcd needs an odd one", g.count)
	}},
	{inCluster, "Keep count between minCount and maxCount.", func(_ layout, g group) string {
		a := g.Autoscaling
		return faultIf(a != nil && (a.Min < 0 || g.count < a.Min || g.count > a.Max), "%s has a count of %d, which its autoscaling limits do not allow", g, g.count)
	}},
	{inCluster, "Keep one worker group without such a taint.", func(l layout, _ group) string {
		open := slices.ContainsFunc(l.Spec.Workers, func(w groupSpec) bool { return !slices.ContainsFunc(w.Taints, taint.repels) })
		return faultIf(l.selfManaged() && len(l.Spec.Workers) > 0 && !open, "a self-managed cluster cannot have NoSchedule or NoExecute taints on every worker group")
	}},
	{inCluster, "Keep a worker group.", func(l layout, _ group) string {
		return faultIf(len(l.Spec.Workers) == 0 && len(l.Spec.ControlPlane.Taints) > 0, "a control plane with taints needs a worker group")
	}},
	{inCluster, "Remove it.", func(l layout, _ group) string {
		return faultIf(l.Spec.Encryption != nil, "bare metal does not support etcdEncryption")
	}},
	{inCluster, "Write it like v0.25.0.", func(l layout, _ group) string {
		_, err := version.ParseSemantic(l.Spec.EksaVersion)
		return faultIf(l.Spec.EksaVersion != "" && err != nil, "eksaVersion %q is not a version", l.Spec.EksaVersion)
	}},
}

func (t taint) repels() bool { return t.Effect == "NoSchedule" || t.Effect == "NoExecute" }

func invalidSpec(l layout, g group) []finding.Finding {
	var found []finding.Finding
	for _, rule := range specRules {
		if fault := rule.fault(l, g); fault != "" {
			found = append(found, attention(finding.BareMetalSpecInvalid, l.spec(g, rule.about).object, rule.next, "%s", fault))
		}
	}
	return found
}
