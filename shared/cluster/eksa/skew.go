package eksa

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/version"
)

// skewRules each say what is wrong with a change of versions, or nothing.
var skewRules = []struct {
	next  string
	fault func(pair) string
}{
	{oneStep, func(p pair) string {
		return badStep("kubernetesVersion", p.before.Spec.KubernetesVersion, p.after.Spec.KubernetesVersion)
	}},
	{oneStep, func(p pair) string {
		if p.was.path == "" || cmp.Or(p.was.KubernetesVersion, p.now.KubernetesVersion) == "" {
			return ""
		}
		return badStep("the kubernetesVersion of "+p.now.String(), p.was.version, p.now.version)
	}},
	{"Upgrade the control plane first, and keep workers within two minor versions of it.", func(p pair) string {
		lag, ok := minorsApart(p.now.version, p.after.Spec.KubernetesVersion)
		return faultIf(!ok || lag < 0 || lag > 2, "%s is at %s, and must be 0 to 2 minor versions behind the cluster's %s", p.now, p.now.version, p.after.Spec.KubernetesVersion)
	}},
	{"Keep the group's kubernetesVersion in this edit.", func(p pair) string {
		return faultIf(p.upgrades() && p.was.KubernetesVersion != "" && p.now.KubernetesVersion == "",
			"%s cannot lose its own kubernetesVersion in the edit that raises the cluster's", p.now)
	}},
	{oneStep, func(p pair) string {
		if !setAndDiffer(p.before.Spec.EksaVersion, p.after.Spec.EksaVersion) || p.after.Meta.Annotations[skipSkewAnnotation] == "true" {
			return ""
		}
		return badStep("eksaVersion", p.before.Spec.EksaVersion, p.after.Spec.EksaVersion)
	}},
	{putBack, func(p pair) string {
		return faultIf(p.before.Spec.EksaVersion != "" && p.after.Spec.EksaVersion == "" && !p.handWritten(), "eksaVersion cannot be removed once it is set")
	}},
	{"Upgrade the management cluster first.", func(p pair) string {
		return faultIf(older(p.after.managerRelease, p.after.Spec.EksaVersion),
			"eksaVersion %s is above the management cluster's %s", p.after.Spec.EksaVersion, p.after.managerRelease)
	}},
}

const (
	skipSkewAnnotation = apiGroup + "/skip-eksa-version-skew-check"
	oneStep            = "Go up one minor version at a time, and let the cluster settle after each."
)

func badStep(what, from, to string) string {
	step, ok := minorsApart(from, to)
	return faultIf(!ok || step < 0 || step > 1, "%s goes from %s to %s, and may only stay or rise by one minor version", what, from, to)
}

func minorsApart(from, to string) (minors int, ok bool) {
	a, errA := version.ParseGeneric(from)
	b, errB := version.ParseGeneric(to)
	if errA != nil || errB != nil || a.Major() != b.Major() {
		return 0, false
	}
	return int(b.Minor()) - int(a.Minor()), true
}

// older is false if either version is unknown.
func older(v, than string) bool {
	a, errA := version.ParseGeneric(v)
	b, errB := version.ParseGeneric(than)
	return errA == nil && errB == nil && a.LessThan(b)
}
