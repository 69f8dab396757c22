package image

import "testing"

func TestVersionBelow(t *testing.T) {
	for _, tc := range []struct {
		name, other string
		below       bool
	}{
		{"RHEL-9.4.0_HVM-20260301-x86_64", "RHEL-9.6.0_HVM-20260101-x86_64", true},
		{"os-9.6", "os-9.10", true},
		{"debian-11-amd64-20260301-1", "debian-12-amd64-20260101-2", true},
		{"bottlerocket-aws-k8s-1.29-x86_64-v1.20.0", "bottlerocket-aws-k8s-1.30-x86_64-v1.19.0", true},
		{"os-9.6-20260101", "os-9.6-20260301", false},
		{"os-9.6", "os-9.6.1", false},
		{"os-server-9.4", "os-daily-9.6", false},
		{"scos-9.0.20250510-0", "scos-418.9.202410090000-0", false},
		{"app-12a4-20260301", "app-98b1-20260101", false},
		{"app-01.01.2026", "app-31.12.2025", false},
		{"app-1", "app-9", false},
	} {
		if got := (Image{Name: tc.name}).Version().Below(Image{Name: tc.other}.Version()); got != tc.below {
			t.Errorf("%s below %s: got %t", tc.name, tc.other, got)
		}
	}
}
