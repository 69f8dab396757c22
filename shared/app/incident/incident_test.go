package incident_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// sweeps sends a report every 5 minutes, and returns the messages.
func sweeps(w ft.World, reports ...incident.Report) []notify.Message {
	for _, report := range reports {
		report.Scope = scope
		ft.Must(w.T, w.Notifier.Send(w.T.Context(), report))
		w.Clock.Advance(ft.Interval)
	}
	return w.TakeMessages()
}

func of(findings ...finding.Finding) incident.Report { return incident.Report{Findings: findings} }

func keys(messages []notify.Message) (list []string) {
	for _, m := range messages {
		for _, f := range m.Findings {
			list = append(list, fmt.Sprint(f.State, " ", f.Key))
		}
	}
	return list
}

func TestAnIncidentKeepsItsKey(t *testing.T) {
	w := ft.New(t, "{}")
	sent := sweeps(w, of(broken))
	w.Clock.Advance(25 * time.Hour)
	sent = append(sent, sweeps(w, of(broken), of(fine))...)
	const key = " cluster/prod/a/CopyFailed"
	ft.Equal(t, "keys", keys(sent), []string{"attention" + key, "attention" + key, "ok" + key})
	ft.Equal(t, "all-clear", sent[2].Findings[0].Message, "CopyFailed ended after 25 hours. The alert said: Words.")
	ft.Equal(t, "a repair resolves it too", keys(sweeps(ft.New(t, "{}"), of(broken), of(changed))), []string{"attention" + key, "changed" + key})
}

func TestReplacedMachinesAreOneIncident(t *testing.T) {
	var reports []incident.Report
	for i := range 5 {
		f := found(fmt.Sprint("machine/w-", i), finding.Attention, finding.FailedMachineKept)
		// The first is as an earlier release stored it.
		if reports = append(reports, of(f)); i == 0 {
			reports = append(reports, of(f))
		}
		reports[len(reports)-1].Findings[0].Owner = "machineset/w"
	}
	const key = " cluster/prod/machineset/w/machines/FailedMachineKept"
	ft.Equal(t, "keys", keys(sweeps(ft.New(t, "{}"), append(reports[1:], of())...)), []string{"attention" + key, "ok" + key})
	ft.Equal(t, "messages across an upgrade", len(sweeps(ft.New(t, "{}"), reports...)), 1)
}

func TestAnOpenAlertIsNotToldAgainAsAWait(t *testing.T) {
	for _, reason := range []finding.Reason{finding.PruneBlocked, finding.DownloadFailed, finding.ClusterUnreachable} {
		w, lasting, passing := ft.New(t, "{}"), of(found("a", finding.Attention, reason)), of(found("a", finding.Waiting, reason))
		sent := sweeps(w, lasting, lasting, passing, passing, passing, of(fine))
		key := " cluster/prod/a/" + string(reason)
		ft.Equal(t, string(reason), keys(sent), []string{"attention" + key, "ok" + key})
	}
}

func TestOnlyASuccessfulLookClears(t *testing.T) {
	denied := func(object string) incident.Report {
		return of(found(object, finding.Attention, finding.AWSAccessDenied))
	}
	for name, tc := range map[string]struct {
		alert  finding.Reason
		failed incident.Report
	}{
		"a look-up that fails in silence": {finding.SourceDeprecated, incident.Report{Unchecked: []finding.Reason{finding.SourceDeprecated}}},
		"its own object is refused":       {finding.ImageDenied, denied("a")},
		"its region is refused":           {finding.SourceGone, denied("region/eu-west-1")},
		"its region is throttled":         {finding.SourceGone, of(found("region/eu-west-1", finding.Waiting, finding.AWSUnavailable))},
		"prune cannot read":               {finding.SnapshotLeft, of(found("region/eu-west-1", finding.Attention, finding.PruneBlocked))},
		"an image server does not answer": {finding.ImageURLGone, of(found("a", finding.Warning, finding.ImageURLUnreachable))},
	} {
		w, alert := ft.New(t, "{}"), found("a", finding.Warning, tc.alert)
		allClear := "ok " + alert.Keyed().Key
		if got := fmt.Sprint(keys(sweeps(w, of(alert), tc.failed, tc.failed, of(alert), tc.failed))); strings.Contains(got, allClear) {
			t.Errorf("%s: cleared: %s", name, got)
		}
		if got := fmt.Sprint(keys(sweeps(w, of(fine)))); !strings.Contains(got, allClear) {
			t.Errorf("%s: a good look did not clear it: %s", name, got)
		}
	}
}

func TestABlipRidesInNoMessage(t *testing.T) {
	sent := sweeps(ft.New(t, "{}"), of(warns, found("cluster", finding.Attention, finding.ClusterUnreachable)), of(warns))
	ft.Equal(t, "keys", keys(sent), []string{"warning cluster/prod/b/SourceGone"})
}

func TestAGateThatHoldsIsNoNews(t *testing.T) {
	for _, reason := range []finding.Reason{finding.WindowClosed, finding.AwaitingCluster, finding.CanaryStarting} {
		w, held := ft.New(t, "{}"), of(found("a", finding.Waiting, reason))
		sent := sweeps(w, of(broken), held)
		w.Clock.Advance(48 * time.Hour)
		ft.Equal(t, string(reason), keys(append(sent, sweeps(w, held)...)), []string{"attention cluster/prod/a/CopyFailed", "ok cluster/prod/a/CopyFailed"})
	}
}

func TestAChangeNamesItsActorAndIsToldOnce(t *testing.T) {
	const function, person = "arn:aws:lambda:eu-west-1:111122223333:function:reconcile", "arn:aws:iam::111122223333:user/ops"
	w := ft.New(t, "{}")
	ft.Must(t, w.Notifier.Send(notify.As(t.Context(), function, "eu-west-1"), incident.Report{Scope: scope, Findings: []finding.Finding{with(changed, "", "ami-1")}}))
	w.Clock.Advance(time.Minute)
	ft.Must(t, w.Notifier.Relay(notify.As(t.Context(), person, "eu-west-1"), w.Clock.Now(), []finding.Finding{warns, with(changed, "", "ami-2")}, nil))
	sent, history := sweeps(w, incident.Report{Applied: map[string]string{"a": "ami-2"}}), recorded(w)
	ft.Equal(t, "messages, changes", []int{len(keys(sent)), len(history)}, []int{2, 2})
	ft.Equal(t, "actors", []string{history[0].Actor, history[1].Actor}, []string{function, person})
	ft.Equal(t, "origin", sent[1].Origin, notify.Origin{Actor: person, Account: "111122223333", Region: "eu-west-1"})
}

func TestMailIsGroupedAndWrapped(t *testing.T) {
	const command = "amiferry adopt prod-x7k2p-worker-eu-west-1a-0 --cluster production --kubeconfig admin.kubeconfig"
	var findings []finding.Finding
	for i := range 40 {
		name := fmt.Sprint("prod-x7k2p-worker-eu-west-1a-", i)
		f := with(found("machineset/"+name, finding.Changed, finding.ImageMissing), name+strings.Repeat(" could not launch,", 9), "")
		own := strings.Replace(command, "prod-x7k2p-worker-eu-west-1a-0", name, 1)
		f.Next = "To choose another image, run: " + own + "\n" + own
		findings = append(findings, f)
	}
	m := notify.Compose(findings)
	ft.Equal(t, "subject", m.Subject, "amiferry: prod: 40 MachineSets repaired")
	ft.Equal(t, "findings, whole commands", []int{len(m.Findings), strings.Count(m.Text, command)}, []int{40, 2})
	for line := range strings.SplitSeq(m.Text, "\n") {
		if len(line) > 80 && strings.TrimSpace(line) != command {
			t.Errorf("too long: %s", line)
		}
	}
	if len(m.Text) >= 4000 || !strings.HasSuffix(m.Text, "\nSummary: 40 changed.\n") {
		t.Errorf("%d characters:\n%s", len(m.Text), m.Text)
	}
}

func TestAnOldWarningOutlastsAFailedLook(t *testing.T) {
	w := ft.New(t, "{}")
	var sent []notify.Message
	for range 10 {
		sent = append(sent, sweeps(w, of(warns), incident.Report{Unchecked: []finding.Reason{warns.Reason}}, of(warns))...)
		w.Clock.Advance(24 * time.Hour)
	}
	sent = append(sent, sweeps(w, incident.Report{Partial: true}, of())...)
	ft.Equal(t, "keys", keys(sent), []string{"warning cluster/prod/b/SourceGone", "ok cluster/prod/b/SourceGone"})
}

func TestAnAlertOutlastsALongOutage(t *testing.T) {
	w := ft.New(t, "{}")
	outage := incident.Report{Partial: true, Findings: []finding.Finding{found("cluster", finding.Attention, finding.ClusterUnreachable)}}
	sweeps(w, of(broken))
	for range 10 {
		sweeps(w, outage, incident.Report{Partial: true})
		w.Clock.Advance(24 * time.Hour)
	}
	ft.Equal(t, "keys", keys(sweeps(w, of(fine))), []string{"ok cluster/prod/a/CopyFailed", "ok cluster/prod/cluster/ClusterUnreachable"})
}

func TestAnAlertOutlastsALongPause(t *testing.T) {
	w := ft.New(t, "{}")
	sweeps(w, of(broken))
	for range 10 {
		sweeps(w, incident.Report{Partial: true})
		w.Clock.Advance(24 * time.Hour)
	}
	ft.Equal(t, "keys", keys(sweeps(w, of(fine))), []string{"ok cluster/prod/a/CopyFailed"})
}

// No report of such a scope is ever whole, so what it keeps would pile up and hide each return.
func TestAnAlertThatNoSweepChecksLapsesBesideFailedLooks(t *testing.T) {
	w := ft.New(t, "{}")
	event := func(f finding.Finding) incident.Report {
		return incident.Report{Partial: true, Unswept: true, Findings: []finding.Finding{f}}
	}
	sweeps(w, event(warns))
	for range 10 {
		sweeps(w, event(found("z", finding.Attention, finding.AWSAccessDenied)))
		w.Clock.Advance(24 * time.Hour)
	}
	ft.Equal(t, "keys", keys(sweeps(w, event(warns))), []string{"warning cluster/prod/b/SourceGone"})
}

func TestAChangeByTheCLIClearsNothing(t *testing.T) {
	w := ft.New(t, "{}")
	sweeps(w, of(broken))
	ft.Must(t, w.Notifier.Relay(t.Context(), w.Clock.Now(), []finding.Finding{found("a", finding.Changed, finding.Released), broken}, nil))
	ft.Equal(t, "while it is broken", keys(sweeps(w, of(broken))), []string{"changed cluster/prod/a/Released"})
	ft.Equal(t, "once a sweep has seen it well", keys(sweeps(w, of(fine))), []string{"ok cluster/prod/a/CopyFailed"})
}

func TestASubjectCountsOnlyAlertsAsStillOpen(t *testing.T) {
	copying := found("c", finding.Waiting, finding.CopyPending)
	sent := sweeps(ft.New(t, "{}"), of(broken, warns), of(fine, warns, copying))
	ft.Equal(t, "subject", sent[1].Subject, "amiferry: prod: a all clear; 1 still open")
}
