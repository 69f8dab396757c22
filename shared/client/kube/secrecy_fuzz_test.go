package kube

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// No character in a password may move it into the part of an address that is printed.
func FuzzAddress(f *testing.F) {
	for _, seed := range mutate.Corpus("", "443/", "1?", "#", "a@b/", "%2F") {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		u, err := parseAddress("server", "https://user:"+before+"hunter2"+after+"@api.example.com:6443")
		if err != nil && strings.Contains(err.Error(), "hunter2") || err == nil && bare(u) != "https://api.example.com:6443" {
			t.Errorf("a password between %q and %q gives %v, %v", before, after, u, err)
		}
	})
}
