package kube

import (
	"regexp"
	"slices"
	"strings"
)

// The tools that undo a direct edit.
const (
	Flux   = "Flux"
	ArgoCD = "Argo CD"
	Helm   = "Helm"
	// Terraform leaves no mark but its manager, which is named for the provider or its maker.
	Terraform = "Terraform"
)

var terraformManager = regexp.MustCompile(`(?i)^(terraform|hashicorp|opentofu)`)

// Tracker names the GitOps tool whose own marks an object has, or "".
func Tracker(labels, annotations map[string]string) string {
	switch {
	case labels["kustomize.toolkit.fluxcd.io/name"] != "", labels["helm.toolkit.fluxcd.io/name"] != "":
		return Flux
	case annotations["argocd.argoproj.io/tracking-id"] != "", labels["argocd.argoproj.io/instance"] != "":
		return ArgoCD
	}
	return ""
}

// FromChart reports whether an object comes from a Helm chart, whatever installed that.
func FromChart(labels, annotations map[string]string) bool {
	return annotations["meta.helm.sh/release-name"] != "" || labels["app.kubernetes.io/managed-by"] == Helm
}

// Owner names the tool that would undo a patch of an object, or "". managers are those of its managedFields.
func Owner(labels, annotations map[string]string, managers []string) string {
	switch tool := Tracker(labels, annotations); {
	case tool != "":
		return tool
	case slices.ContainsFunc(managers, func(m string) bool { return strings.HasPrefix(m, "argocd") }):
		return ArgoCD
	case FromChart(labels, annotations):
		return Helm
	case slices.ContainsFunc(managers, terraformManager.MatchString):
		return Terraform
	case labels["app.kubernetes.io/instance"] != "": // Argo CD's older way to track, which charts set for their own ends
		return ArgoCD
	}
	return ""
}

var trackingKey = regexp.MustCompile(`^((argocd\.argoproj\.io|[a-z]+\.toolkit\.fluxcd\.io|(meta\.)?helm\.sh|applyset\.kubernetes\.io)/.*|` +
	`app\.kubernetes\.io/(instance|managed-by)|kubectl\.kubernetes\.io/last-applied-configuration)$`)

// TracksBy reports whether a label or annotation is one by which a tool knows its objects. It would prune a copy that had it.
func TracksBy(key string) bool { return trackingKey.MatchString(key) }
