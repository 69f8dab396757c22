package page

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

func TestTheChartCountsEveryNodeOnce(t *testing.T) {
	now := time.Date(2026, 9, 1, 9, 0, 0, 0, time.UTC)
	ages := status.Ages{Images: []status.Aged{{Nodes: 2}}}
	for days, nodes := range map[int]int{-1: 1, 29: 1000, 30: 3, 364: 4, 365: 1} {
		ages.Images = append(ages.Images, status.Aged{Cluster: "prod", Built: now.AddDate(0, 0, -days), Nodes: nodes})
	}
	c := chartOf(ages, now)
	var got [][2]int
	for _, b := range c.Bars {
		got = append(got, [2]int{b.Nodes, b.Width})
	}
	if diff := cmp.Diff([][2]int{{1001, 100}, {3, 1}, {0, 0}, {0, 0}, {4, 1}, {1, 1}, {2, 1}}, got); diff != "" {
		t.Error(diff)
	}
	if c.Nodes != 1011 || c.Median != 29 || c.Oldest != 365 || len(c.Worst) != 1 {
		t.Errorf("%+v", c)
	}
}

func on(version string, arch image.Arch, stage rollout.Stage, nodes int) status.Release {
	r := rollout.Release{Line: "bottlerocket", Version: "bottlerocket@" + version, Arch: arch}
	return status.Release{Progress: rollout.Progress{Release: r, Standing: rollout.Standing{Stage: stage}}, Nodes: nodes, NodesTotal: 9}
}

func TestManyReleasesFitFourColumnsAndTroubleComesFirst(t *testing.T) {
	var rollouts status.Rollouts
	for minor := 6; minor <= 10; minor++ {
		rollouts = append(rollouts, status.Rollout{Cluster: fmt.Sprint("c", minor), Releases: []status.Release{on(fmt.Sprintf("v1.%d.0", minor), image.X86, rollout.Joined, 9)}})
	}
	mixed := status.Rollout{Cluster: "z", Releases: []status.Release{on("v1.10.0", image.X86, rollout.Joined, 5), on("v1.10.0", image.Arm, rollout.Failed, 4)}}
	got := lines(append(rollouts, mixed))[0].Shown
	if diff := cmp.Diff([]column{{"v1.10.0", 18}, {"v1.9.0", 9}, {"v1.8.0", 9}, {"older", 18}}, got.Columns); diff != "" {
		t.Error(diff)
	}
	want := []share{{Version: "v1.10.0", Nodes: 9, Total: 9, Notes: []note{{earlier, "joined", "x86_64"}, {stopped, "failed", "arm64"}}}}
	if diff := cmp.Diff(want, got.Rows[0].Cells[0], cmp.AllowUnexported(share{})); diff != "" {
		t.Error(diff)
	}
}

func TestTheHeadline(t *testing.T) {
	broken, silenced := finding.Finding{State: finding.Attention}, finding.Finding{State: finding.Attention, Silenced: true}
	for want, findings := range map[string][]finding.Finding{
		"<h1>Nothing needs a person</h1>":                                {{State: finding.Waiting}},
		"<h1>1 finding needs a person<span>, with 1 warning</span></h1>": {broken, silenced, {State: finding.Warning}},
		"<h1>Not everything could be read</h1>":                          {{State: finding.Waiting, Reason: finding.AWSUnavailable}},
		"<h1>1 change is planned, and not yet made</h1>":                 {{State: finding.Planned}},
		"<h1>All that needs a person is silenced</h1>":                   {silenced},
	} {
		var html strings.Builder
		if err := Write(&html, status.Status{Document: finding.NewDocument(findings)}); err != nil || !strings.Contains(html.String(), want) {
			t.Errorf("%s is not in the page, or %v", want, err)
		}
	}
}
