package cluster

import (
	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// Confiner is a platform that writes to its clusters.
type Confiner interface {
	// Limits narrows each right to write that Rights can grant, under any settings.
	Limits() []admission.Limit
}

// IsCanary is the CEL test of an object, given the CEL for its name, labels and annotations.
// A label alone makes no canary: a set's or a pool's template can give that to every node.
func IsCanary(name, labels, annotations string) string {
	const marked = "'" + rollout.MarkCanary + "' in "
	return admission.All(name+".matches('"+rollout.CanaryNames+"')", marked+labels, marked+annotations)
}
