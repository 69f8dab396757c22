package kube

// The tools that undo a direct edit.
const (
	Flux   = "Flux"
	ArgoCD = "Argo CD"
	Helm   = "Helm"
)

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
