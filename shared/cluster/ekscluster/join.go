package ekscluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// nothing is the outcome of a part that was read, and is empty.
func nothing() cluster.Outcome {
	return cluster.Outcome{Releases: []rollout.Progress{}, Workers: []cluster.Workers{}, Broken: map[string]bool{}}
}

// join makes one outcome of two parts'. If either's releases were not read, the cluster's were not: that part may have rejected one.
func join(a, b cluster.Outcome) cluster.Outcome {
	out := cluster.Outcome{
		Findings: slices.Concat(a.Findings, b.Findings), Partial: a.Partial || b.Partial, Unchecked: slices.Concat(a.Unchecked, b.Unchecked),
		Broken: union(a.Broken, b.Broken), Images: slices.Concat(a.Images, b.Images), Proposals: slices.Concat(a.Proposals, b.Proposals),
		Applied: union(a.Applied, b.Applied), Writes: union(a.Writes, b.Writes), Pending: slices.Concat(a.Pending, b.Pending),
		Doubt: cmp.Or(a.Doubt, b.Doubt), Readers: slices.Concat(a.Readers, b.Readers), Canary: a.Canary || b.Canary, Canaries: cmp.Or(a.Canaries, b.Canaries),
		Kubernetes: cmp.Or(a.Kubernetes, b.Kubernetes), Selections: union(a.Selections, b.Selections),
		Alarm: cmp.Or(a.Alarm, b.Alarm), DenyInDoubt: a.DenyInDoubt || b.DenyInDoubt, OffAWS: a.OffAWS || b.OffAWS,
	}
	if a.Releases != nil && b.Releases != nil {
		stages := rollout.Stages{}
		for _, p := range slices.Concat(a.Releases, b.Releases) {
			if p.Joined {
				stages.At(rollout.Joined, p.Release)
			}
			if p.Wanted {
				stages.Want(p.Release)
			}
			stages.Note(p.Standing, p.Release)
			stages.Date(p.Release, p.Built)
			both := stages[p.Release]
			both.Bake = cmp.Or(both.Bake, p.Bake)
			stages[p.Release] = both
		}
		out.Releases = stages.List()
	}
	if a.Workers != nil && b.Workers != nil {
		counts := map[cluster.Workers]int{}
		for _, w := range slices.Concat(a.Workers, b.Workers) {
			counts[cluster.Workers{Image: w.Image, Release: w.Release, Ready: w.Ready}] += w.Count
		}
		out.Workers = cluster.Tally(counts)
	}
	return out
}

func union[V any](a, b map[string]V) map[string]V {
	if a == nil {
		return b
	}
	a = maps.Clone(a)
	maps.Copy(a, b)
	return a
}
