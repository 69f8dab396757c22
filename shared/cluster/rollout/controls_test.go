package rollout

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
)

func TestTheControls(t *testing.T) {
	give := func(s *scene, kind control.Kind, target string) {
		s.in.Controls.List = append(s.in.Controls.List, control.Control{Kind: kind, Target: target})
	}
	freeze := func(s *scene) { give(s, control.Freeze, "") }
	expedite := func(s *scene) { give(s, control.Expedite, "os@r4") }
	from := func(s *scene, name string) { s.ask(Rollback, "", "a"); s.in.Command.From = release.List{name} }
	table{
		"a freeze":                       {freeze, waits(Frozen, finding.Frozen)},
		"boots no canary":                {func(s *scene) { freeze(s); s.in.Canary = true }, waits(Frozen, finding.Frozen)},
		"holds an edit":                  {func(s *scene) { freeze(s); s.in.ForEdit = true }, waits(Frozen, finding.Frozen)},
		"and no repair":                  {func(s *scene) { freeze(s); s.g.Need = Repair }, writes("r4")},
		"nor leaving a denied release":   {func(s *scene) { freeze(s); s.g.Need = Leave }, writes("r4")},
		"nor a rollback":                 {func(s *scene) { freeze(s); s.ask(Rollback, "", "a") }, goesBack("r1")},
		"--skip-gates skips it":          {func(s *scene) { freeze(s); s.in.SkipGates = true }, outcome{Action: Write, To: "r4", Reason: finding.GatesSkipped}},
		"expedite skips it":              {func(s *scene) { freeze(s); expedite(s) }, writes("r4")},
		"for that release alone":         {func(s *scene) { freeze(s); give(s, control.Expedite, "r3") }, writes("r3").past(Frozen, finding.Frozen)},
		"of that line":                   {func(s *scene) { freeze(s); give(s, control.Expedite, "other@r4") }, waits(Frozen, finding.Frozen)},
		"and the window":                 {func(s *scene) { expedite(s); s.in.Opens = now.Add(time.Hour) }, writes("r4")},
		"but not the canary":             {func(s *scene) { expedite(s); s.in.Canary = true }, waits(Canary, finding.CanaryStarting)},
		"nor deny":                       {func(s *scene) { expedite(s); s.held(Denied, "r4", "r3") }, waits(Denied, "")},
		"nor after":                      {func(s *scene) { expedite(s); s.after(at(Canary, plain("r4"))) }, waits(After, finding.AwaitingCluster)},
		"unread controls":                {func(s *scene) { s.in.Controls.Err, s.in.SkipGates = unread, true }, waits(Unread, finding.LedgerUnreadable)},
		"make a repair take what worked": {func(s *scene) { s.in.Controls.Err, s.g.Need = unread, Repair }, writes("r1")},
		"and hold one that still works":  {func(s *scene) { s.in.Controls.Err, s.g.Need = unread, Leave }, waits(Unread, finding.LedgerUnreadable)},
		"rollback --from":                {func(s *scene) { from(s, "os@r2") }, goesBack("r1")},
		"passes over what has left":      {func(s *scene) { from(s, "os@r3") }, outcome{Why: Done}},
	}.run(t)
}
