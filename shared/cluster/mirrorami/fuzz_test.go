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

// A parameter is the same one under each of its spellings, or a class that selects it by another would move unasked.
func FuzzParameterName(f *testing.F) {
	for _, seed := range mutate.Corpus("images/prod/x86_64", "images/prod/arm64:3", "parameter/arm64", "a:parameter/b") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		name := "/" + rest
		arn := "arn:aws:ssm:eu-west-1:111122223333:parameter" + name
		spellings := []string{arn, "resolve:ssm:" + arn}
		if !strings.Contains(name, ":parameter/") { // in a name, only a version or a label follows a colon
			spellings = append(spellings, name, "resolve:ssm:"+name)
		}
		for _, spelling := range spellings {
			if got := mirrorami.ParameterName(spelling); got != name {
				t.Errorf("%q is read as %q, and not as %q", spelling, got, name)
			}
		}
	})
}
