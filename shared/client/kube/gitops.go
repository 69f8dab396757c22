package kube

// The tools that undo a direct edit.
const (
	Flux   = "Flux"
	ArgoCD = "Argo CD"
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
