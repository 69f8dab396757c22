package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

const (
	// maxColumns fits a sheet of paper. The older releases share the last one.
	maxColumns = 4
	shownRows  = 10
	// otherImages is the line, and the version, of images that are of no known release.
	otherImages = "other images"
)

// line is the table of one series of releases. Clusters are its rows, since there may be hundreds.
type line struct {
	Name     string
	Clusters int
	// Tally counts the clusters by tone, if some are folded.
	Tally []note
	// Shown and Folded have the same columns.
	Shown, Folded table
}

type table struct {
	Columns []column
	Rows    []row
}

type column struct {
	Title string
	Nodes int
}

type row struct {
	Cluster string
	// Cells has an entry for each column, and that one for each of its releases.
	Cells [][]share
	// unrest puts the clusters that are in trouble or on the move first.
	unrest tone
}

// share is one version in one cluster, over all of its architectures.
type share struct {
	Version string
	// Shared says that the column's title does not name the version.
	Shared       bool
	Nodes, Total int
	Notes        []note
	denied       bool
}

// Percent is the length of its bar.
func (s share) Percent() int { return percent(s.Nodes, s.Total) }

// Tone is that of its most urgent note.
func (s share) Tone() (t tone) {
	for _, n := range s.Notes {
		t = max(t, n.Tone)
	}
	return t
}

// note is a stage. Machines is empty if it holds for all of them.
type note struct {
	Tone           tone
	Text, Machines string
}

// tone is a kind of stage. Each has its own sign, as well as its own colour.
type tone int

const (
	// earlier is for a release that works, and that the cluster's source no longer names.
	earlier tone = iota
	settled
	held
	moving
	stopped
)

func (t tone) String() string {
	return [...]string{"earlier", "settled", "held", "moving", "stopped"}[t]
}

func toneOf(p rollout.Progress) tone {
	switch {
	case p.GivenUp():
		return stopped
	case p.Stage == rollout.Joined && p.Wanted:
		return settled
	case p.Stage == rollout.Joined:
		return earlier
	case slices.Contains([]rollout.Stage{rollout.Copying, rollout.Canary, rollout.Moving, rollout.Starting, rollout.Launched}, p.Stage):
		return moving
	}
	return held
}

// lines splits the rollouts by series, the one with the most clusters first.
func lines(rollouts status.Rollouts) (list []line) {
	// A series has, for each of its clusters, the shares by version.
	series := map[string]map[string]map[string]share{}
	put := func(name, cluster string, s share) {
		if series[name] == nil {
			series[name] = map[string]map[string]share{}
		}
		if series[name][cluster] == nil {
			series[name][cluster] = map[string]share{}
		}
		series[name][cluster][s.Version] = s
	}
	for _, r := range rollouts {
		byVersion := map[string][]status.Release{}
		for _, p := range r.Releases {
			// A release that has come and gone is in the history, and would only crowd the table.
			if p.Nodes > 0 || p.Wanted || p.Stage != rollout.Joined {
				byVersion[p.Version] = append(byVersion[p.Version], p)
			}
		}
		for _, releases := range byVersion {
			put(releases[0].Line, r.Cluster, shareOf(releases))
		}
		if r.NodesOther > 0 {
			put(otherImages, r.Cluster, share{Version: "of no known release", Nodes: r.NodesOther, Total: r.Total()})
		}
	}
	for name, clusters := range series {
		list = append(list, lineOf(name, clusters))
	}
	slices.SortFunc(list, func(a, b line) int { return cmp.Or(cmp.Compare(b.Clusters, a.Clusters), cmp.Compare(a.Name, b.Name)) })
	return list
}

func shareOf(releases []status.Release) share {
	s := share{Version: releases[0].Version, Total: releases[0].NodesTotal}
	for _, p := range releases {
		s.Nodes, s.denied = s.Nodes+p.Nodes, s.denied || p.Stage == rollout.Denied
		n := note{Tone: toneOf(p.Progress), Text: status.Describe(p.Standing), Machines: p.Machine()}
		if i := slices.IndexFunc(s.Notes, func(other note) bool { return other.Text == n.Text }); i >= 0 {
			s.Notes[i].Machines += ", " + n.Machines
		} else {
			s.Notes = append(s.Notes, n)
		}
	}
	if len(s.Notes) == 1 {
		s.Notes[0].Machines = ""
	}
	return s
}

func lineOf(name string, clusters map[string]map[string]share) line {
	nodes := map[string]int{}
	for _, shares := range clusters {
		for version, s := range shares {
			nodes[version] += s.Nodes
		}
	}
	versions, at := slices.SortedFunc(maps.Keys(nodes), status.NewestFirst), map[string]int{}
	columns := make([]column, min(len(versions), maxColumns))
	shared := func(i int) bool { return len(versions) > maxColumns && i >= maxColumns-1 }
	for i, version := range versions {
		at[version] = min(i, maxColumns-1)
		c := &columns[at[version]]
		if c.Title, c.Nodes = strings.TrimPrefix(version, name+"@"), c.Nodes+nodes[version]; shared(i) {
			c.Title = "older"
		}
	}
	var rows []row
	for cluster, shares := range clusters {
		r, running := row{Cluster: cluster, Cells: make([][]share, len(columns)), unrest: settled}, 0
		for _, version := range slices.SortedFunc(maps.Keys(shares), status.NewestFirst) {
			s := shares[version]
			s.Version, s.Shared = strings.TrimPrefix(version, name+"@"), shared(at[version])
			r.Cells[at[version]] = append(r.Cells[at[version]], s)
			if !s.denied || s.Nodes > 0 { // a denial that covers all clusters sets none apart
				r.unrest = max(r.unrest, s.Tone())
			}
			if running += min(1, s.Nodes); running > 1 {
				r.unrest = max(r.unrest, moving)
			}
		}
		rows = append(rows, r)
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(b.unrest, a.unrest), cmp.Compare(a.Cluster, b.Cluster)) })
	f, unrest := fold(rows, shownRows), map[tone]int{}
	for _, r := range rows {
		unrest[r.unrest]++
	}
	var tally []note
	for t := stopped; t >= settled && len(f.Folded) > 0; t-- {
		if unrest[t] > 0 {
			tally = append(tally, note{Tone: t, Text: fmt.Sprint(unrest[t], " ", t)})
		}
	}
	return line{Name: name, Clusters: len(rows), Tally: tally, Shown: table{columns, f.Shown}, Folded: table{columns, f.Folded}}
}
