package notify

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestNoMessageCarriesControlCharacters(t *testing.T) {
	const hostile = "a\x1b[2J\u009b1m\u202ez"
	f := finding.Finding{
		Cluster: hostile, Object: "machineset/" + hostile, Reason: finding.ImageMissing, State: finding.Attention,
		Message: hostile, Next: hostile, From: hostile, To: hostile, Owner: hostile,
	}
	m := Compose([]finding.Finding{f, f})
	for name, text := range map[string]string{"chat": chat(m), "subject": m.Subject, "mail": m.Text, "JSON": encode(m.Findings)} {
		if !strings.Contains(text, "[2J") || strings.ContainsAny(text, "\x1b\u009b\u202e") || strings.Contains(text, `\u001b`) {
			t.Errorf("%s: %q", name, text)
		}
	}
}

func TestNextStepsAreCutBetweenLines(t *testing.T) {
	const command = "amiferry adopt worker --cluster prod\n"
	for _, next := range []string{strings.Repeat(command, 100), "amiferry adopt " + strings.Repeat("worker ", 400) + "--cluster prod"} {
		got := Compose([]finding.Finding{{Next: next}}).Findings[0].Next
		if rest := strings.ReplaceAll(got, command, ""); len(got) > maxField || !strings.HasPrefix(rest, "For the steps") {
			t.Errorf("got %q", got)
		}
	}
}

func TestASubjectKeepsItsVerdict(t *testing.T) {
	const set, verdict = "machineset/production-x7k2p-worker-eu-west-1a", " held back from a release that failed elsewhere"
	f := finding.Finding{Cluster: "production", Object: set, Reason: finding.FailedEarlier, State: finding.Warning}
	if got, want := Compose([]finding.Finding{f}).Subject, "amiferry: production: ...worker-eu-west-1a"+verdict; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	f.Cluster, f.Flapping = strings.Repeat("é", 63), true
	other := finding.Finding{Object: "cluster", Reason: finding.Cleared, State: finding.OK}
	for _, got := range []string{
		Compose([]finding.Finding{f}).Subject, Compose([]finding.Finding{f, other}).Subject,
		Compose([]finding.Finding{{Cluster: f.Cluster, Object: set, Reason: f.Reason}, {Object: set + "b", Reason: f.Reason}}).part(nil, 10, 10).Subject,
	} {
		if len(got) > maxSubject || !strings.Contains(got, verdict) {
			t.Errorf("got %q", got)
		}
	}
}

func TestAStuckGateIsNotListedAsAWait(t *testing.T) {
	m := Compose([]finding.Finding{
		{Cluster: "shop", Object: "machineset/a", Reason: finding.CopyPending, State: finding.Waiting},
		{Cluster: "shop", Object: "machineset/b", Reason: finding.GateStuck, State: finding.Waiting},
	})
	if m.Subject != "amiferry: shop: MachineSet b held back until you act (+1 more)" || m.Findings[0].State != finding.Waiting ||
		!strings.Contains(m.Text, "STUCK\n\n* machineset/b") || !strings.Contains(m.Text, "WAITING\n\n* machineset/a") {
		t.Errorf("got %+v", m)
	}
}
