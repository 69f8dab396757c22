package release

import (
	"testing"

	"github.com/amiferry/amiferry/shared/image"
)

func TestNamesOfImages(t *testing.T) {
	for _, c := range []struct{ name, published, mirrored string }{
		{"scos-9.0.20250510-0-x86_64", "coreos@9.0.20250510-0", "cis@scos-9.0.20250510-0"},
		{"fedora-coreos-42.20250510.3.0-aarch64", "coreos@42.20250510.3.0", "cis@fedora-coreos-42.20250510.3.0"},
		{"amazon-eks-node-al2023-arm64-nvidia-1.34-v20260714", "al2023@v20260714", "cis@amazon-eks-node-al2023-nvidia-1.34-v20260714"},
		{"amazon-eks-gpu-node-1.31-v20250704", "al2@v20250704", "cis@amazon-eks-gpu-node-1.31-v20250704"},
		{"bottlerocket-aws-k8s-1.34-x86_64-v1.46.0-431fe75a", "bottlerocket@v1.46.0", "cis@bottlerocket-aws-k8s-1.34-v1.46.0-431fe75a"},
		{"cis-eks-1.34-x86_64-20260714", "", "cis@eks-1.34-20260714"},
		{"cis-eks-1.35-20260714-arm64", "", "cis@eks-1.35-20260714"},
		{"cis-9.0.20250510-0", "", "cis@9.0.20250510-0"},
		{"CIS Linux arm64 v03", "", "cis@CIS_Linux_v03"},
		{"cis-", "", "cis@cis-"},
	} {
		img := image.Image{Name: c.name}
		if got := Published(img).String(); got != c.published {
			t.Errorf("Published(%s) = %q, want %q", c.name, got, c.published)
		}
		if got := Mirrored("cis", img).String(); got != c.mirrored {
			t.Errorf("Mirrored(%s) = %q, want %q", c.name, got, c.mirrored)
		}
	}
}

func TestWhatAListHas(t *testing.T) {
	for entry, want := range map[string]bool{
		"al2023@v20260714": true, "v20260714": true, "20260714": true, "al2023@v20260714#arm64": true,
		"al2023@v20260714#x86_64": false, "al2@v20260714": false, "v2026071": false, "ami-0123456789abcdef0": false, "": false, "al2023@": false,
	} {
		if got := (List{entry}).Has(Name{AL2023, "v20260714", image.Arm}); got != want {
			t.Errorf("%q: got %v, want %v", entry, got, want)
		}
	}
	if !(List{"scos@9.0.20250510-0"}).Has(Name{Line: CoreOS, Version: "9.0.20250510-0"}) || (List{""}).Has(Name{}) {
		t.Error("scos is a name of CoreOS, and no name matches an unknown release")
	}
}
