package cluster

import (
	"maps"
	"slices"
)

// LeftRunning is Outcome.Canaries, from those that a run has seen or made, by name. One that has gone since is nil.
func LeftRunning(id, region string, seen map[string]*CanaryMachine) *Canaries {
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
