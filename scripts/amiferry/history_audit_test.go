package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func (l *laptop) history(exit int, flags string) (h status.History) {
	l.t.Helper()
	programs.Must(l.t, json.Unmarshal([]byte(l.run(exit, "history -o json "+flags)), &h))
	return h
}

func TestHistoryKeepsARepairAmongSixtyDeadMachines(t *testing.T) {
	l := newLaptop(t)
	programs.Must(t, l.cluster.Scale(t.Context(), "worker", 60))
	programs.Must(t, l.Launch(t.Context(), l.cluster))
	l.run(0, "apply")
	l.Clock.Advance(399 * 24 * time.Hour)
	count := map[finding.Reason]int{}
	for _, c := range l.history(0, "--since 400d").Changes {
		count[c.Reason]++
	}
	ft.Equal(t, "repairs, deletions", []int{count[finding.ImageMissing], count[finding.FailedMachineDeleted]}, []int{1, 60})
	ft.Equal(t, "in the last 30 days", len(l.history(0, "").Changes), 0)

	for flags, more := range map[string]bool{"": true, "--since 400d": false} {
		var s status.Status
		programs.Must(t, json.Unmarshal([]byte(l.run(0, "status -o json "+flags)), &s))
		ft.Equal(t, "a part, and said to be", []bool{len(s.Changes) == 10, s.MoreChanges}, []bool{more, more})
	}
	l.run(0, "status", "the last 10 changes.")
	l.run(0, "history --since 500d", "kept for 400 days", "ImageMissing")
	l.run(1, "history --since yesterday", "such as 12h or 7d")
	l.run(1, "history --cluster nowhere", "--cluster")
	l.run(0, "history --since 400d --cluster demo-x7k2p", "ImageMissing")
}

func TestHistoryHasAChangeThroughGitAndEachOfOursOnce(t *testing.T) {
	b := besideAStack(t, "canary: false", okdsim.Joins)
	first := b.image()
	b.run(0, "apply")
	second := b.image()
	b.sweep(ft.Interval)
	b.run(0, "rollback worker")
	b.sweep(ft.Interval)
	own := b.prod.AddInstallerCopy(b.next.Source(image.X86)).ID
	programs.Must(t, b.prod.Client.Patch(t.Context(), okd.MachineSets, "worker", okdsim.Object("spec: {template: {spec: {providerSpec: {value: {ami: {id: %s}}}}}}", own)))
	b.sweep(ft.Interval)
	b.sweep(ft.Interval)
	var got []string
	for _, c := range b.history(0, "--since 30m --cluster prod").Changes {
		if c.Kind() == "machineset" && c.To != "" {
			got = append(got, fmt.Sprint(c.Reason, " ", c.From, " ", c.To))
		}
	}
	ft.Equal(t, "history", got, []string{"ChangedElsewhere " + first + " " + own, "RolledBack " + second + " " + first, "NewRelease " + first + " " + second})

	b.denied = func(action string) bool { return action == "Query" }
	if h := b.history(2, ""); len(h.Findings) != 1 || h.Findings[0].Reason != finding.HistoryIncomplete || len(h.Changes) == 0 {
		t.Errorf("with a table that cannot be read: %+v", h)
	}
	b.run(2, "history -o csv", "dynamodb:Query")
}

func TestACommentStaysTextInTheHistory(t *testing.T) {
	b := besideAStack(t, "", okdsim.Joins)
	const comment = "=HYPERLINK(\"x\")\x1b[2J\n\u202e,next"
	programs.Must(t, history.Add(t.Context(), b.Ledger, history.Change{At: b.Clock.Now(), Control: history.Control{Kind: "freeze", Comment: comment}}))
	for _, line := range []string{"history", "history -o json", "history -o csv"} {
		if out := b.run(0, line, "HYPERLINK"); strings.Contains(out, "\u202e") || strings.Contains(out, `\u001b`) {
			t.Errorf("%s prints %q", line, out)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(b.run(0, "history --since 1m -o csv"))).ReadAll()
	programs.Must(t, err)
	ft.Equal(t, "header", rows[0], historyColumns)
	ft.Equal(t, "control", rows[1][10:], []string{"freeze", "", "'=HYPERLINK(\"x\") [2J  ,next", ""})
}
