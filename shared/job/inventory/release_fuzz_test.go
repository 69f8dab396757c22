package inventory

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// The newest release is searched for by the start of a name, which must find the image itself.
func FuzzSeries(f *testing.F) {
	for _, seed := range mutate.Corpus(
		"amazon-eks-node-al2023-x86_64-standard-1.34-v20260714", "bottlerocket-aws-k8s-1.34-aarch64-v1.46.0-5f2c0a1b", "scos-9.0.20250510-0-x86_64",
		"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260714.1", "Windows_Server-2022-English-Core-2026.07.14",
	) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		img := image.Image{Name: name, Verified: true}
		version, series := releaseOf(img)
		if !strings.HasPrefix(name, series) || series != "" && version == "" {
			t.Errorf("%q is release %q of the series %q", name, version, series)
		}
		if date := dateInName(img); !date.IsZero() && date.Year()/100 != 20 {
			t.Errorf("%q is dated %s", name, date)
		}
	})
}
