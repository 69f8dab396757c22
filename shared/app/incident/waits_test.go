package incident_test

import (
	"path"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAWaitIsSentUnderItsLatestReasonAndThenKeepsItsKey(t *testing.T) {
	stuck := found("a", finding.Waiting, finding.GateStuck)
	for name, tc := range map[string]struct {
		hours []finding.Finding
		want  []string
	}{
		"after a short wait":         {[]finding.Finding{waits, stuck, stuck, fine}, []string{"waiting GateStuck", "ok GateStuck"}},
		"after a wait that was sent": {[]finding.Finding{waits, waits, stuck, stuck, stuck, fine}, []string{"waiting CopyPending", "waiting CopyPending", "ok CopyPending"}},
	} {
		w := ft.New(t, "{}")
		var keys []string
		for _, f := range tc.hours {
			ft.Must(t, w.Notifier.Send(t.Context(), incident.Report{Scope: scope, Findings: []finding.Finding{f}}))
			for _, m := range w.TakeMessages() {
				for _, sent := range m.Findings {
					keys = append(keys, string(sent.State)+" "+path.Base(sent.Key))
				}
			}
			w.Clock.Advance(time.Hour)
		}
		ft.Equal(t, name, keys, tc.want)
	}
}
