package incident_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestALateNoticeSaysWhatIsKnown(t *testing.T) {
	w := ft.New(t, "{}")
	write := finding.Write{At: w.Clock.Now(), Reason: finding.ImageMissing, From: "ami-1", To: "ami-2"}
	set := found("machineset/worker", finding.OK, finding.ImageInOrder)
	ft.Must(t, w.Notifier.Send(t.Context(), incident.Report{Scope: scope, Findings: []finding.Finding{set}, Writes: map[string]finding.Write{set.Object: write}}))
	ft.Says(t, w.TakeMessages()[0].Findings, "changed ImageMissing", "the stack has no record of an earlier one")
}
