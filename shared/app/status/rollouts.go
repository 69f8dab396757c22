package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image/release"
)

// Rollouts says where each release stands in each cluster.
type Rollouts []Rollout

// Rollout is one cluster's releases.
type Rollout struct {
	Cluster  string    `json:"cluster"`
	Releases []Release `json:"releases"`
	// Unknown says why the cluster was not read, or why a stage may be wrong.
	Unknown string `json:"unknown,omitempty"`
	// NodesOther counts the workers whose image is of no known release.
	NodesOther int `json:"nodesOther,omitempty"`
}

// Release is a release's progress in a cluster. Nodes counts the workers that booted it, and NodesTotal all of the cluster's.
type Release struct {
	rollout.Progress
	Nodes      int `json:"nodes"`
	NodesTotal int `json:"nodesTotal"`
}

// Total counts the cluster's workers.
func (r Rollout) Total() int {
	total := r.NodesOther
	for _, p := range r.Releases {
		total += p.Nodes
	}
	return total
}

// RolloutsOf gathers them from the outcomes of visits to the clusters, in the same order.
func RolloutsOf(clusters []config.Cluster, outcomes []cluster.Outcome) Rollouts {
	rollouts := Rollouts{}
	for i, out := range outcomes {
		if out.Releases != nil || clusters[i].Gated() {
			rollouts = append(rollouts, counted(out.Report(clusters[i].Name), out.Workers))
		}
	}
	return rollouts
}

func counted(report rollout.Report, workers []cluster.Workers) Rollout {
	r, at := Rollout{Cluster: report.Cluster, Releases: []Release{}, Unknown: report.Unknown}, map[rollout.Release]int{}
	for i, p := range report.Releases {
		r.Releases, at[p.Release] = append(r.Releases, Release{Progress: p}), i
	}
	for _, w := range workers {
		if w.Release.Version == "" {
			r.NodesOther += w.Count
			continue
		}
		if _, listed := at[w.Release]; !listed { // nothing names it any more, and its nodes live on
			at[w.Release] = len(r.Releases)
			r.Releases = append(r.Releases, Release{Progress: rollout.Progress{Release: w.Release, Standing: rollout.Standing{Stage: rollout.Launched}}})
		}
		if p := &r.Releases[at[w.Release]]; w.Ready && p.Stage == rollout.Launched {
			p.Stage, p.Joined = rollout.Joined, true
		}
		r.Releases[at[w.Release]].Nodes += w.Count
	}
	total := r.Total()
	for i := range r.Releases {
		r.Releases[i].NodesTotal = total
	}
	return r
}

// Table has a row for each release, the newest first, and a column for each cluster.
func (rollouts Rollouts) Table() (header []string, rows [][]string) {
	type key struct {
		release, arch string
	}
	header = []string{"RELEASE", "ARCH"}
	blank := make([]string, len(rollouts))
	for i, r := range rollouts {
		header, blank[i] = append(header, r.Cluster), "-"
		if r.Unknown != "" {
			blank[i] = "unknown"
		}
	}
	cells, others := map[key][]string{}, slices.Clone(blank)
	for i, r := range rollouts {
		for _, p := range r.Releases {
			k := key{p.Version, p.Machine()}
			if cells[k] == nil {
				cells[k] = slices.Clone(blank)
			}
			if cells[k][i] = Describe(p.Standing); p.Nodes > 0 || p.Stage == rollout.Joined {
				cells[k][i] += fmt.Sprintf(", %d of %d", p.Nodes, p.NodesTotal)
			}
		}
		if r.NodesOther > 0 {
			others[i] = fmt.Sprintf("%d of %d", r.NodesOther, r.Total())
		}
	}
	for _, k := range slices.SortedFunc(maps.Keys(cells), func(a, b key) int { return cmp.Or(NewestFirst(a.release, b.release), cmp.Compare(a.arch, b.arch)) }) {
		rows = append(rows, append([]string{k.release, k.arch}, cells[k]...))
	}
	if !slices.Equal(others, blank) {
		rows = append(rows, append([]string{"other images", "-"}, others...))
	}
	return header, rows
}

// NewestFirst orders the versions of releases.
func NewestFirst(a, b string) int {
	switch {
	case release.Newer(a, b), eksami.Newer(a, b):
		return -1
	case release.Newer(b, a), eksami.Newer(b, a):
		return 1
	}
	return cmp.Compare(b, a)
}

// Describe puts a stage and its particulars in a few words.
func Describe(s rollout.Standing) string {
	const when = "Mon Jan 2 15:04 MST"
	switch {
	case s.Stage == rollout.Window:
		return "window opens " + s.Until.Format(when)
	case s.GivenUpAs != "":
		return fmt.Sprintf("held: %s in %s", s.GivenUpAs, strings.Join(s.After, ", "))
	case s.Stage == rollout.After:
		return "after " + strings.Join(s.After, ", ")
	case !s.Until.IsZero():
		return string(s.Stage) + " until " + s.Until.Format(when)
	}
	return string(s.Stage)
}
