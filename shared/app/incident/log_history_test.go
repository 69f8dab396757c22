package incident_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// recorded is the history, the oldest first.
func recorded(w ft.World) []history.Change {
	changes, err := history.Read(w.T.Context(), w.Ledger, history.Query{})
	ft.Must(w.T, err)
	slices.SortStableFunc(changes, func(x, y history.Change) int { return x.At.Compare(y.At) })
	return changes
}

func deadMachines(n int) (list []finding.Finding) {
	for i := range n {
		list = append(list, found(fmt.Sprint("machine/w-", i), finding.Changed, finding.FailedMachineDeleted))
	}
	return list
}

func TestDeadMachinesPushOutNoRepair(t *testing.T) {
	w := ft.New(t, "{}")
	sweeps(w, of(changed), of(deadMachines(1000)...), of(fine))
	changes := recorded(w)
	ft.Equal(t, "entries", len(changes), 1001)
	ft.Equal(t, "the first", changes[0].Finding, changed)
	ft.Equal(t, "left in the record", len(incident.Records(w.Ledger).Get(t.Context(), scope).Pending), 0)
}

type noArchive struct{ ledger.Store }

func (s noArchive) Put(ctx context.Context, item ledger.Item) error {
	if strings.HasPrefix(item.Kind, ledger.Archive) {
		return errors.New("throttled")
	}
	return s.Store.Put(ctx, item)
}

func TestChangesWaitForTheHistoryAndAGapIsOnRecord(t *testing.T) {
	for machines, want := range map[int][2]int{60: {60, 0}, 1000: {299, 1}} {
		w := ft.New(t, "{}")
		n := w.Notifier
		n.Ledger = noArchive{w.Ledger}
		ft.Must(t, n.Send(t.Context(), incident.Report{Scope: scope, Findings: deadMachines(machines)}))
		ft.Equal(t, "messages", len(w.TakeMessages()), 1)
		sweeps(w, of(fine), of(fine))
		count := map[finding.Reason]int{}
		for _, c := range recorded(w) {
			count[c.Reason]++
		}
		ft.Equal(t, "changes, gaps", [2]int{count[finding.FailedMachineDeleted], count[finding.HistoryIncomplete]}, want)
	}
}

func TestAnEarlierReleasesHistoryIsMovedWhole(t *testing.T) {
	w := ft.New(t, "{}")
	ft.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "notified", Name: scope, Body: ft.Fixture(t, "record.json"), Version: 1}))
	old := incident.Records(w.Ledger).Get(t.Context(), scope).Pending
	if len(old) == 0 {
		t.Fatal("the fixture has no history")
	}
	sweeps(w, of(warns), of(warns))
	ft.Equal(t, "history", recorded(w), old)
}

func TestAMembersChangesAreInTheHubsHistory(t *testing.T) {
	const member = "444455556666"
	w := ft.New(t, "{}")
	ft.Must(t, w.Notifier.In(member).Send(t.Context(), incident.Report{Scope: scope, Findings: []finding.Finding{changed}}))
	ft.Equal(t, "account", recorded(w)[0].Account, member)
	ft.Equal(t, "left in the record", len(incident.Records(ledger.In(w.Ledger, member)).Get(t.Context(), scope).Pending), 0)
}

func TestChangesThatOthersMake(t *testing.T) {
	// A step is one report. names is what the run read, and from and to are its own write.
	type step struct {
		names, from, to     string
		cli, partial, stale bool
	}
	for name, tc := range map[string]struct {
		steps []step
		want  []string
	}{
		"a first sight is none": {[]step{{names: "a"}, {names: "a"}}, nil},
		"through Git, once":     {[]step{{names: "a"}, {names: "b"}, {names: "b"}}, []string{"other a b"}},
		"amiferry's own":        {[]step{{names: "a"}, {names: "a", from: "a", to: "b"}, {names: "b"}}, []string{"own a b"}},
		"a revert, and back":    {[]step{{names: "b", from: "a", to: "b"}, {names: "a"}, {names: "b"}}, []string{"own a b", "other b a", "other a b"}},
		"one that is repaired":  {[]step{{names: "a"}, {names: "a", from: "x", to: "a"}}, []string{"other a x", "own x a"}},
		"a revert that is met":  {[]step{{names: "b", from: "a", to: "b"}, {names: "b", from: "a", to: "b"}}, []string{"own a b", "other b a", "own a b"}},
		"a partial look":        {[]step{{names: "a"}, {names: "b", partial: true}, {names: "a"}}, nil},
		"a sweep that raced":    {[]step{{names: "a"}, {cli: true, from: "a", to: "b"}, {names: "a", stale: true}, {names: "b"}}, []string{"own a b"}},
	} {
		w := ft.New(t, "{}")
		for _, s := range tc.steps {
			now := w.Clock.Now()
			report := incident.Report{Scope: scope, Findings: []finding.Finding{fine}, Images: map[string]string{"a": s.names}, Began: now, Partial: s.partial}
			if s.to != "" {
				report.Findings[0].State, report.Findings[0].From, report.Findings[0].To = finding.Changed, s.from, s.to
				report.Writes = map[string]finding.Write{"a": {At: now, From: s.from, To: s.to}}
			}
			if s.stale {
				report.Began = now.Add(-2 * time.Minute)
			}
			if s.cli {
				ft.Must(t, w.Notifier.Relay(t.Context(), now, report.Findings, report.Writes))
			} else {
				ft.Must(t, w.Notifier.Send(t.Context(), report))
			}
			w.Clock.Advance(time.Minute)
		}
		var got []string
		for _, c := range recorded(w) {
			got = append(got, fmt.Sprint(map[bool]string{true: "other", false: "own"}[c.Reason == finding.ChangedElsewhere], " ", c.From, " ", c.To))
		}
		ft.Equal(t, name, got, tc.want)
		if told := w.Told(); slices.Contains(told, "changed ChangedElsewhere") {
			t.Errorf("%s: told %v", name, told)
		}
	}
}
