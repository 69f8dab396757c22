package cluster

import (
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/finding"
)

// Canaries are the instances that a run leaves behind in one cluster. Only amiferry will end them.
type Canaries struct {
	// ID tells the cluster from any other.
	ID      string          `json:"id"`
	Region  string          `json:"region"`
	Running []CanaryMachine `json:"running,omitempty"`
}

// CanaryMachine is one of them.
type CanaryMachine struct {
	Object string `json:"object"`
	// Name is its instance's Name tag. Instance is "" until it is seen launched.
	Name     string `json:"name"`
	Instance string `json:"instance,omitempty"`
	// Delete is the command that ends it.
	Delete string `json:"delete"`
}

// SeenCanaries holds, by name, those that a run has seen or made. One that has gone since is nil.
type SeenCanaries map[string]*CanaryMachine

// Outdate is called before a fresh look at the cluster puts back those that still run.
func (seen SeenCanaries) Outdate() {
	for name := range seen {
		seen[name] = nil
	}
}

// Left is Outcome.Canaries.
func (seen SeenCanaries) Left(id, region string) *Canaries {
	if len(seen) == 0 {
		return nil
	}
	left := &Canaries{ID: id, Region: region}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		if m := seen[name]; m != nil {
			left.Running = append(left.Running, *m)
		}
	}
	return left
}

// Creation reads the answer to the creation of a canary, or of a part of one. A call that got no answer may have landed.
func Creation(answer error) (mayExist bool, err error) {
	if answer == nil || apierrors.IsAlreadyExists(answer) { // another run made it
		return true, nil
	}
	return finding.Is(answer, finding.ClusterUnreachable), answer
}
