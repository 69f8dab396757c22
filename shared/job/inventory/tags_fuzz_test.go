package inventory

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// Tags come in a map, whose order must not decide which cluster has a node.
func FuzzTags(f *testing.F) {
	for _, seed := range mutate.Corpus(
		tagOwner+"a=shared,"+tagOwner+"b=owned,Name=b-master-0",
		tagOwner+"=owned,"+tagOwner+"shop=owned", // as an unset variable leaves it
		tagCAPIOwner+"lab=owned,MachineName=openshift-cluster-api/infra-9fz2k",
		"KubernetesCluster=k,"+tagKopsGroup+"=nodes,"+tagPool+"=spot",
	) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		tags, owned := map[string]string{}, false
		for pair := range strings.SplitSeq(list, ",") {
			key, value, _ := strings.Cut(pair, "=")
			tags[key], owned = value, owned || strings.HasPrefix(key, tagOwner) && key != tagOwner
		}
		first, _ := fromTags(tags)
		for range 20 {
			if n, _ := fromTags(tags); n != first || owned && n.Tag == "" {
				t.Fatalf("%q reads as %+v, and as %+v", list, first, n)
			}
		}
	})
}
