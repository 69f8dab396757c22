package mirrorami_test

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// A version that is read from an image's name holds it back from an older cluster, so it must stand in that name.
func FuzzKubeletNamed(f *testing.F) {
	for _, seed := range mutate.Corpus("amazon-eks-node-al2023-x86_64-standard-1.34-v20260714", "bottlerocket-aws-k8s-1.33-aarch64-v1.46.0", "CIS EKS v1_32 2026") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		version := mirrorami.KubeletNamed(name)
		if version != "" && (len(version) != len("1.34") || !strings.Contains(strings.ReplaceAll(name, "_", "."), version)) {
			t.Errorf("%q is for Kubernetes %q", name, version)
		}
		if mirrorami.KubeletAhead(version, version) || mirrorami.KubeletAhead(version, "1.99") {
			t.Errorf("%q is ahead of itself, or of 1.99", version)
		}
	})
}
