package incident_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const scope = "cluster/prod"

var (
	fine    = found("a", finding.OK, finding.CopyReady)
	planned = found("a", finding.Planned, finding.CopyPlanned)
	waits   = found("a", finding.Waiting, finding.CopyPending)
	delayed = found("a", finding.Waiting, finding.CopyDelayed)
	changed = found("a", finding.Changed, finding.CopyReady)
	broken  = found("a", finding.Attention, finding.CopyFailed)
	warns   = found("b", finding.Warning, finding.SourceGone)
)

func found(object string, state finding.State, reason finding.Reason) finding.Finding {
	return finding.Finding{Cluster: "prod", Object: object, State: state, Reason: reason, Message: "Words."}
}

func with(f finding.Finding, message, to string) finding.Finding {
	f.Message, f.To = message, to
	return f
}

type downTopic struct{}

func (downTopic) Publish(context.Context, notify.Message) error { return errors.New("SNS is down") }

func TestWhenAMessageIsSent(t *testing.T) {
	type all = []finding.Finding
	type run struct {
		after                      time.Duration
		findings                   all
		partial, force, down, wipe bool
		sent                       string
	}
	stuck := found("a", finding.Waiting, finding.GateStuck)
	for name, runs := range map[string][]run{
		"nothing to say":     {{}, {findings: all{fine}}, {findings: all{planned}}},
		"each change":        {{findings: all{changed}, sent: "[changed CopyReady]"}, {findings: all{fine}}, {findings: all{changed}, sent: "[changed CopyReady]"}},
		"one message a run":  {{findings: all{fine, warns, changed, broken}, sent: "[attention CopyFailed changed CopyReady warning SourceGone]"}},
		"a warning, once":    {{findings: all{warns}, sent: "[warning SourceGone]"}, {after: 99 * time.Hour, findings: all{with(warns, "Other words.", "")}}},
		"cleared, once":      {{findings: all{warns}, sent: "[warning SourceGone]"}, {sent: "[ok Cleared]"}, {}},
		"cleared by a fix":   {{findings: all{broken}, sent: "[attention CopyFailed]"}, {findings: all{changed}, sent: "[changed CopyReady]"}, {}},
		"a new target":       {{findings: all{warns}, sent: "[warning SourceGone]"}, {findings: all{with(warns, "", "ami-2")}, sent: "[warning SourceGone]"}},
		"forced":             {{findings: all{broken}, sent: "[attention CopyFailed]"}, {findings: all{broken}, force: true, sent: "[attention CopyFailed]"}},
		"a lost ledger":      {{findings: all{warns}, sent: "[warning SourceGone]"}, {findings: all{warns}, wipe: true, sent: "[warning SourceGone]"}},
		"a short wait":       {{findings: all{waits}}, {after: 59 * time.Minute, findings: all{waits}}, {after: time.Hour, findings: all{fine}}},
		"a wait clears none": {{findings: all{broken}, sent: "[attention CopyFailed]"}, {findings: all{waits}}, {findings: all{broken}}},
		"but a stuck gate does, since it may last": {
			{findings: all{broken}, sent: "[attention CopyFailed]"}, {findings: all{stuck}, sent: "[waiting GateStuck ok Cleared]"},
		},
		"a long wait, whatever its reasons": {
			{findings: all{delayed}}, {after: time.Hour, findings: all{waits}, sent: "[waiting CopyPending]"},
			{after: 48 * time.Hour, findings: all{waits}}, {findings: all{fine}, sent: "[ok Cleared]"},
		},
		"a long wait is sent again once it has been stuck for an hour": {
			{findings: all{waits}}, {after: time.Hour, findings: all{waits}, sent: "[waiting CopyPending]"},
			{findings: all{stuck}}, {after: 30 * time.Minute, findings: all{waits}}, {after: 30 * time.Minute, findings: all{stuck}},
			{after: 59 * time.Minute, findings: all{stuck}}, {after: time.Minute, findings: all{stuck}, sent: "[waiting GateStuck]"},
			{after: 48 * time.Hour, findings: all{stuck}}, {findings: all{fine}, sent: "[ok Cleared]"},
		},
		"a stuck gate, once": {
			{findings: all{waits}}, {after: time.Hour, findings: all{stuck}, sent: "[waiting GateStuck]"},
			{findings: all{stuck}}, {after: 2 * time.Hour, findings: all{stuck}},
		},
		"attention, daily": {
			{findings: all{broken}, sent: "[attention CopyFailed]"}, {after: 23 * time.Hour, findings: all{broken}},
			{after: time.Hour, findings: all{broken}, sent: "[attention CopyFailed]"}, {after: time.Hour, findings: all{broken}},
		},
		"a partial run clears only what it saw": {
			{findings: all{broken, warns}, sent: "[attention CopyFailed warning SourceGone]"}, {partial: true},
			{partial: true, findings: all{fine}, sent: "[ok Cleared]"}, {findings: all{warns}},
		},
		"a change outlasts a failed publish": {{findings: all{changed}, down: true}, {down: true}, {sent: "[changed CopyReady]"}, {}},
		"so does a warning":                  {{findings: all{warns}, down: true}, {findings: all{warns}, sent: "[warning SourceGone]"}},
		"and an all clear":                   {{findings: all{warns}, sent: "[warning SourceGone]"}, {down: true}, {sent: "[ok Cleared]"}},
	} {
		w := ft.New(t, "{}")
		for i, r := range runs {
			w.Clock.Advance(r.after)
			if r.wipe {
				w.Ledger.Wipe()
			}
			n := w.Notifier
			if r.down {
				n.Publisher = downTopic{}
			}
			err := n.Send(t.Context(), incident.Report{Scope: scope, Findings: r.findings, Partial: r.partial, Force: r.force})
			sent := ""
			for _, m := range w.TakeMessages() {
				sent += fmt.Sprint(ft.Gist(m.Findings))
			}
			ft.Equal(t, fmt.Sprint(name, ", run ", i), []any{sent, err != nil}, []any{r.sent, r.down})
		}
	}
}

func TestRepeatedChangeIsOneChange(t *testing.T) {
	w := ft.New(t, "{}")
	report := incident.Report{Scope: scope, Findings: []finding.Finding{changed}}
	if (incident.Notifier{Publisher: downTopic{}, Ledger: w.Ledger, Clock: w.Clock}).Send(t.Context(), report) == nil {
		t.Fatal("the failed publish was hidden")
	}
	ft.Must(t, w.Notifier.Send(t.Context(), report))
	ft.Equal(t, "told", w.Told(), []string{"changed CopyReady"})
	ft.Equal(t, "history", len(recorded(w)), 1)
}

func TestALateChangeIsNotTheLastWord(t *testing.T) {
	w := ft.New(t, "{}")
	full := incident.Report{Scope: scope, Findings: []finding.Finding{broken}}
	ft.Must(t, w.Notifier.Send(t.Context(), full))
	// As is left by a run that could not write to the ledger after its message.
	incident.Records(w.Ledger).Update(t.Context(), scope, func(r *incident.Record) { r.Unsent = []finding.Finding{changed} })
	for _, report := range []incident.Report{{Scope: scope, Partial: true}, full, full} {
		ft.Must(t, w.Notifier.Send(t.Context(), report))
	}
	ft.Equal(t, "told", w.Told(), []string{"attention CopyFailed", "changed CopyReady", "attention CopyFailed"})
}

func TestVersion1RecordIsRead(t *testing.T) {
	w := ft.New(t, "{}")
	ft.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "notified", Name: scope, Body: ft.Fixture(t, "record.json"), Version: 1}))
	ft.Keeps(t, "record.json", incident.Records(w.Ledger).Get(t.Context(), scope))
	for _, want := range [][]string{{"changed CopyReady", "warning SourceGone"}, nil} {
		ft.Must(t, w.Notifier.Send(t.Context(), incident.Report{Scope: scope, Findings: []finding.Finding{warns}}))
		ft.Equal(t, "told", w.Told(), want)
	}
	ft.Equal(t, "since", incident.Records(w.Ledger).Get(t.Context(), scope).Open["b SourceGone warning "].Since.Hour(), 7)
}

// losesAnswer is a table whose first write lands, and reports a failure.
type losesAnswer struct {
	ledger.Store
	lost bool
}

func (l *losesAnswer) Put(ctx context.Context, item ledger.Item) error {
	if err := l.Store.Put(ctx, item); err != nil || l.lost {
		return err
	}
	l.lost = true
	return errors.New("the answer was lost")
}

type inbox []finding.Finding

func (i *inbox) Publish(_ context.Context, m notify.Message) error {
	*i = append(*i, m.Findings...)
	return nil
}

func TestAnUntoldChangeOutlastsALostAnswer(t *testing.T) {
	var sent inbox
	n := incident.Notifier{Publisher: &sent, Ledger: &losesAnswer{Store: &ledger.Memory{}}, Clock: clock.Real{}}
	report := incident.Report{Scope: scope, Findings: []finding.Finding{warns}, Writes: map[string]finding.Write{"a": {At: time.Now(), To: "ami-2", Reason: finding.RolledBack}}}
	for range 3 {
		ft.Must(t, n.Send(t.Context(), report))
	}
	ft.Equal(t, "changes sent", len(slices.DeleteFunc(sent, func(f finding.Finding) bool { return f.State != finding.Changed })), 1)
}

func TestAnUntoldChangeIsNotSentAfterALaterOne(t *testing.T) {
	var sent inbox
	n := incident.Notifier{Publisher: &sent, Ledger: &losesAnswer{Store: &ledger.Memory{}}, Clock: clock.Real{}}
	first := finding.Write{At: time.Now().Add(-time.Minute), To: "ami-1", Reason: finding.ImageMissing}
	second := finding.Write{At: time.Now(), From: "ami-1", To: "ami-2", Reason: finding.NewRelease, Replaced: &first}
	ft.Must(t, n.Send(t.Context(), incident.Report{Scope: scope, Findings: []finding.Finding{with(changed, "Moved.", "ami-2")}, Writes: map[string]finding.Write{"a": second}}))
	for range 2 {
		ft.Must(t, n.Send(t.Context(), incident.Report{Scope: scope, Findings: []finding.Finding{fine}}))
	}
	var images []string
	for _, f := range sent {
		images = append(images, f.To)
	}
	ft.Equal(t, "images sent", images, []string{"ami-2", "ami-1", "ami-2"})
}

// noRecords is a table that cannot give a scope's record.
type noRecords struct{ ledger.Store }

func (s noRecords) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	if kind == "notified" {
		return ledger.Item{}, errors.New("throttled")
	}
	return s.Store.Get(ctx, kind, name)
}

func TestAnUnsentChangeIsNotTheLastWordAfterTheCLIs(t *testing.T) {
	for name, tc := range map[string]struct {
		unsent, blindSweep bool
		want               []string
	}{
		"nothing was unsent":            {want: []string{"ami-1", "ami-2"}},
		"the next sweep sees the write": {unsent: true, want: []string{"ami-2", "ami-1", "ami-2"}},
		"only a later sweep does":       {unsent: true, blindSweep: true, want: []string{"ami-2", "ami-1", "ami-2"}},
	} {
		w := ft.New(t, "{}")
		var sent inbox
		stack := incident.Notifier{Publisher: &sent, Ledger: w.Ledger, Clock: w.Clock}
		first, cli := stack, stack
		if cli.Ledger = (noRecords{w.Ledger}); tc.unsent {
			first.Publisher = downTopic{}
		}
		write := func(to string) ([]finding.Finding, map[string]finding.Write) {
			w.Clock.Advance(time.Minute)
			return []finding.Finding{with(changed, "Moved.", to)}, map[string]finding.Write{"a": {At: w.Clock.Now(), To: to}}
		}
		moved, writes := write("ami-1")
		ft.Equal(t, name+": failed", first.Send(t.Context(), incident.Report{Scope: scope, Findings: moved, Writes: writes}) != nil, tc.unsent)
		moved, writes = write("ami-2")
		ft.Must(t, cli.Relay(t.Context(), w.Clock.Now(), moved, writes))
		if w.Clock.Advance(time.Minute); tc.blindSweep {
			ft.Must(t, stack.Send(t.Context(), incident.Report{Scope: scope, Partial: true}))
		}
		for range 2 {
			ft.Must(t, stack.Send(t.Context(), incident.Report{Scope: scope, Findings: []finding.Finding{fine}, Writes: writes}))
		}
		var images []string
		for _, f := range sent {
			images = append(images, f.To)
		}
		ft.Equal(t, name+": images sent", images, tc.want)
		ft.Equal(t, name+": history", len(recorded(w)), 2)
	}
}
