package inventory

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// Tags come in a map, whose order must not decide which cluster has a node.
func FuzzTags(f *testing.F) {
	for _, seed := range mutate.Corpus(
		image.TagCluster+"a=shared,"+image.TagCluster+"b=owned,Name=b-master-0",
		image.TagCluster+"=owned,"+image.TagCluster+"shop=owned", // as an unset variable leaves it
		tagCAPIOwner+"lab=owned,MachineName=openshift-cluster-api/infra-9fz2k",
		"KubernetesCluster=k,"+cloud.TagInstanceGroup+"=nodes,"+cloud.TagNodePool+"=spot",
	) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		tags, owned := map[string]string{}, false
		for pair := range strings.SplitSeq(list, ",") {
			key, value, _ := strings.Cut(pair, "=")
			tags[key], owned = value, owned || strings.HasPrefix(key, image.TagCluster) && key != image.TagCluster
		}
		first, _ := fromTags(tags)
		for range 20 {
			if n, _ := fromTags(tags); n != first || owned && n.Tag == "" {
				t.Fatalf("%q reads as %+v, and as %+v", list, first, n)
			}
		}
	})
}
