package rollout

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

var unread = finding.Transientf(finding.LedgerUnreadable, "%w", errors.New("down"))

func TestTheChoice(t *testing.T) {
	other := func(s *scene, key string) {
		s.in.Rollbacks.AddMarks("b", Marks{Left: []string{key}, Changed: NewStamp(now, finding.RolledBack)})
	}
	table{
		"the newest":           {func(*scene) {}, writes("r4")},
		"nothing is needed":    {func(s *scene) { s.g.Need = Keep }, outcome{}},
		"the newest soaks":     {func(s *scene) { s.held(Soaking, "r4") }, writes("r3").past(Soaking, "")},
		"all are held":         {func(s *scene) { s.held(Denied, "r4"); s.held(Soaking, "r3") }, waits(Soaking, "")},
		"the newest failed":    {func(s *scene) { s.failed("r4") }, writes("r3").past(Failed, finding.ImageFailed)},
		"its own rollback":     {func(s *scene) { s.g.Marks.Left = []string{"r4"} }, waits(RolledBack, finding.RolledBack)},
		"another's rollback":   {func(s *scene) { other(s, "r4") }, writes("r3").past(RolledBack, finding.RolledBack)},
		"which it has resumed": {func(s *scene) { other(s, "r4"); s.g.Marks.Resumed = []string{"r4"} }, writes("r4")},
		"and a later retry":    {func(s *scene) { other(s, "r4"); s.in.Rollbacks.AddRetry("r4", now.Add(time.Second)) }, writes("r4")},
		"and an earlier retry": {func(s *scene) { other(s, "r4"); s.in.Rollbacks.AddRetry("r4", now.Add(-time.Second)) }, writes("r3").past(RolledBack, finding.RolledBack)},
		"a revert in Git":      {func(s *scene) { s.in.Rollbacks.AddAbandoned("r4") }, writes("r3").past(RolledBack, finding.RolledBack)},

		"a repair takes what failed only as a last resort": {func(s *scene) { s.g.Need = Repair; s.failed("r4", "r3") }, writes("r4").past(Failed, finding.ImageFailed)},
		"and never what is denied":                         {func(s *scene) { s.g.Need = Repair; s.held(Denied, "r4", "r3") }, waits(Denied, "")},
		"a denied release is not left for a failed one":    {func(s *scene) { s.g.Need = Leave; s.failed("r4", "r3") }, waits(Failed, finding.ImageFailed)},
	}.run(t)
}

func TestTheGates(t *testing.T) {
	closed := func(s *scene) { s.in.Opens = now.Add(time.Hour) }
	skipped := outcome{Action: Write, To: "r4", Reason: finding.GatesSkipped}
	table{
		"the ledger":               {func(s *scene) { s.in.LedgerErr = unread }, waits(Unread, finding.LedgerUnreadable)},
		"which nobody may skip":    {func(s *scene) { s.in.LedgerErr, s.in.SkipGates = unread, true }, waits(Unread, finding.LedgerUnreadable)},
		"a canary":                 {func(s *scene) { s.in.Canary = true; closed(s) }, waits(Canary, finding.CanaryStarting)},
		"that has passed":          {func(s *scene) { s.in.Canary = true; s.joined("r4"); closed(s) }, waits(Window, finding.WindowClosed)},
		"that another run booted":  {func(s *scene) { s.in.ForEdit, s.offers["r4"].Booting = true, true }, waits(Canary, finding.CanaryStarting)},
		"no window holds an edit":  {func(s *scene) { s.in.ForEdit = true; closed(s) }, proposes(Editing)},
		"a person skips them":      {func(s *scene) { s.in.Canary, s.in.SkipGates = true, true }, skipped},
		"but not a failure":        {func(s *scene) { s.in.SkipGates = true; s.failed("r4", "r3") }, waits(Failed, finding.ImageFailed)},
		"a repair takes the known": {func(s *scene) { s.g.Need, s.in.Canary = Repair, true }, writes("r1")},
		"or else the untried":      {func(s *scene) { s.g.Need, s.in.Canary, s.offers["r1"].Ready = Repair, true, nil }, writes("r4")},
		"an id is written out":     {func(s *scene) { s.g.Need, s.in.Canary = Restate, true }, writes("r2")},
	}.run(t)
}

func TestAfter(t *testing.T) {
	gpu := func(version string) Release {
		return Release{Line: "os", Version: version, Arch: image.X86, Variant: "nvidia"}
	}
	onGPUs := func(s *scene) {
		s.held(Denied, "r3")
		s.offers["r4"].Releases = []Release{gpu("r4")}
	}
	also := func(s *scene, r Report) {
		s.in.After, s.in.Earlier = append(s.in.After, r.Cluster), append(s.in.Earlier, r)
	}
	otherLine := Release{Line: "other", Version: "r4", Arch: image.X86}
	vouches, stuck, awaits, rejected := at(Joined, plain("r4")), waits(After, finding.GateStuck), waits(After, finding.AwaitingCluster), waits(After, finding.FailedEarlier)
	table{
		"staging vouches":           {func(s *scene) { s.after(vouches) }, writes("r4")},
		"only for an older release": {func(s *scene) { s.after(at(Starting, plain("r4")), at(Joined, plain("r3"))) }, writes("r3").past(After, finding.AwaitingCluster)},
		"it was not read":           {func(s *scene) { s.in.After = []string{"staging"} }, stuck},
		"it is idle":                {func(s *scene) { s.after(at(Untried, plain("r4"))) }, stuck},
		"on another architecture":   {func(s *scene) { s.after(at(Joined, Release{Line: "os", Version: "r4", Arch: image.Arm})) }, stuck},
		"it has rolled back":        {func(s *scene) { p := at(RolledBack, plain("r4")); p.Joined = true; s.after(p) }, rejected},
		"one further up is silent": {func(s *scene) {
			s.after(vouches)
			s.in.Earlier = append(s.in.Earlier, Report{Cluster: "dev", Unknown: "down"})
		}, stuck},
		"one further up failed": {func(s *scene) {
			s.after(vouches)
			s.in.Earlier = append(s.in.Earlier, Report{Cluster: "dev", Releases: []Progress{at(Failed, plain("r4"))}})
		}, rejected},

		"none runs the line": {func(s *scene) { s.after(at(Joined, otherLine)) }, stuck},
		"one does, and vouches": {func(s *scene) {
			s.after(at(Failed, otherLine))
			also(s, Report{Cluster: "qa", Releases: []Progress{vouches}})
		}, writes("r4")},
		"two do, and one has yet to": {func(s *scene) {
			s.after(at(Starting, plain("r4")))
			also(s, Report{Cluster: "qa", Releases: []Progress{vouches}})
		}, awaits},
		"its GPU node is starting":      {func(s *scene) { onGPUs(s); s.after(vouches, at(Starting, gpu("r4"))) }, awaits},
		"its GPU node is Ready":         {func(s *scene) { onGPUs(s); s.after(at(Starting, plain("r4")), at(Joined, gpu("r4"))) }, writes("r4")},
		"it runs no GPU":                {func(s *scene) { onGPUs(s); s.after(vouches) }, stuck},
		"so a canary here must":         {func(s *scene) { onGPUs(s); s.after(vouches); s.in.Canary = true }, waits(Canary, finding.CanaryStarting)},
		"or a GPU node here":            {func(s *scene) { onGPUs(s); s.after(vouches); s.joined("r4") }, writes("r4")},
		"once it has the architecture":  {func(s *scene) { onGPUs(s); s.after(at(Starting, plain("r4"))); s.in.Canary = true }, awaits},
		"a failed variant holds others": {func(s *scene) { s.after(vouches, at(Failed, gpu("r4"))) }, rejected},
	}.run(t)
}

func TestWhoWrites(t *testing.T) {
	table{
		"propose mode":             {func(s *scene) { s.in.Mode = config.Propose }, proposes(ModeForbids)},
		"an owner":                 {func(s *scene) { s.g.Owner = "Flux" }, proposes(Owned)},
		"unless it is adopted":     {func(s *scene) { s.g.Owner, s.g.Marks.Adopted = "Flux", "yesterday" }, writes("r4")},
		"undone twice":             {func(s *scene) { s.offers["r4"].Reverts = 2 }, writes("r4")},
		"undone three times":       {func(s *scene) { s.offers["r4"].Reverts = 3 }, outcome{Action: GiveUp, To: "r4", Reason: finding.NewRelease}},
		"replacing needs adoption": {func(s *scene) { s.g.Effect = ReplacesNodes }, proposes(NotAdopted)},
		"and then goes ahead":      {(*scene).adopted, writes("r4")},
		"but not in repair mode":   {func(s *scene) { s.adopted(); s.in.Mode = config.Repair }, proposes(ModeForbids)},
		"nor under an owner":       {func(s *scene) { s.adopted(); s.g.Owner = "Flux" }, proposes(Owned)},
		"nor once it was undone":   {func(s *scene) { s.adopted(); s.g.Reverted = true }, proposes(WasReverted)},
	}.run(t)
}

func TestAFailedAdvance(t *testing.T) {
	failed := func(edit func(*scene)) func(*scene) {
		return func(s *scene) {
			s.advanced()
			s.failed("r2")
			s.g.Need = Keep
			edit(s)
		}
	}
	table{
		"is undone":                       {failed(func(*scene) {}), goesBack("r1")},
		"or a deny may be unknown":        {failed(func(s *scene) { s.in.Controls.Err = unread }), outcome{NoUndo: LedgerUnread}},
		"unless that is off":              {failed(func(s *scene) { s.in.UndoesFailures = false }), outcome{NoUndo: UndoOff}},
		"only once":                       {failed(func(s *scene) { s.g.Marks.RolledBack = "source-r2" }), outcome{NoUndo: RolledBackOnce}},
		"not to a failed image":           {failed(func(s *scene) { s.failed("r1") }), outcome{NoUndo: TargetFailed}},
		"not to a denied one":             {failed(func(s *scene) { s.held(Unfit, "r1") }), outcome{NoUndo: TargetHeld}},
		"not against a reverter":          {failed(func(s *scene) { s.offers["r1"].Reverts = 3 }), outcome{NoUndo: UndoReverted}},
		"a repair is not":                 {failed(func(s *scene) { s.g.Marks.Advanced = "" }), outcome{}},
		"nor what replaces working nodes": {failed(func(s *scene) { s.adopted(); s.g.Served = true }), outcome{}},
	}.run(t)
}

func TestCommands(t *testing.T) {
	back := func(to string, edit func(*scene)) func(*scene) {
		return func(s *scene) {
			s.ask(Rollback, to, "a")
			edit(s)
		}
	}
	refused := func(to string, why Why) outcome {
		return outcome{Action: Refuse, To: to, Why: why, Reason: finding.RolledBack}
	}
	unproven := func(s *scene) { s.offers["r1"].Ready = nil }
	table{
		"rollback to what gave a node": {back("", func(s *scene) { s.joined("r3"); s.g.Previous = "r0" }), goesBack("r1")},
		"or to the previous":           {back("", func(s *scene) { unproven(s); s.g.Previous = "r0" }), goesBack("r0")},
		"with neither":                 {back("", unproven), refused("", NoWayBack)},
		"past what was rolled back":    {back("", func(s *scene) { s.joined("r0"); s.g.Marks.Left = []string{"r1"} }), goesBack("r0")},
		"never to a failed one":        {back("", func(s *scene) { s.advanced(); s.failed("r1") }), refused("r1", TargetFailed)},
		"unless it is named":           {back("r1", func(s *scene) { s.failed("r1") }), goesBack("r1")},
		"never to a denied one":        {back("r1", func(s *scene) { s.held(Unfit, "r1") }), refused("r1", TargetHeld)},
		"in any mode":                  {back("", func(s *scene) { s.in.Mode, s.g.Effect = config.Report, ReplacesNodes }), goesBack("r1")},
		"with no ledger":               {back("", func(s *scene) { s.in.LedgerErr = unread }), goesBack("r1")},
		"unless it replaces nodes":     {back("", func(s *scene) { s.adopted(); s.in.LedgerErr = unread }), refused("r1", LedgerUnread)},
		"or may be denied":             {back("", func(s *scene) { s.in.Controls.Err = unread }), refused("r1", LedgerUnread)},
		"a second time":                {back("", func(s *scene) { s.g.Marks.Applied, s.g.Marks.Left, s.g.Previous = "r2", []string{"r3"}, "r3" }), outcome{Why: Done}},
		"--all of a person's change":   {func(s *scene) { s.ask(Rollback, "") }, outcome{Action: Refuse, Why: NotOwnChange}},

		"adopt":                   {func(s *scene) { s.ask(Adopt, "") }, outcome{Action: Mark}},
		"in propose mode":         {func(s *scene) { s.ask(Adopt, ""); s.in.Mode = config.Propose }, outcome{Action: Refuse, Why: ModeForbids}},
		"--all of what replaces":  {func(s *scene) { s.ask(Adopt, ""); s.g.Effect = ReplacesNodes }, outcome{Action: Refuse, Why: NotNamed}},
		"retry":                   {func(s *scene) { s.ask(Retry, ""); s.g.Against = []string{"r4"} }, outcome{Action: Mark}},
		"of what Git owns":        {func(s *scene) { s.ask(Retry, ""); s.g.Against, s.g.Owner = []string{"r4"}, "Flux" }, outcome{Action: Note}},
		"with nothing against it": {func(s *scene) { s.ask(Retry, "") }, outcome{Why: Done}},
		"or nothing known":        {func(s *scene) { s.ask(Retry, ""); s.in.LedgerErr = unread }, outcome{Action: Refuse, Why: LedgerUnread}},
		"release":                 {func(s *scene) { s.ask(Unmark, ""); s.g.Marked = true }, outcome{Action: Mark}},
		"with no marks":           {func(s *scene) { s.ask(Unmark, "") }, outcome{Why: Done}},
	}.run(t)
}

func TestTheMarksOfADecision(t *testing.T) {
	failure := NewFailure(now, finding.NodeNotJoined, "no node")
	for name, c := range map[string]struct {
		arrange func(*scene)
		want    Marks
	}{
		"an advance": {func(s *scene) { s.g.Marks = Marks{Pinned: "source-r3", Resumed: []string{"r4"}} },
			Marks{Applied: "r4", Source: "source-r4", Previous: "r2", Advanced: "r4", Changed: NewStamp(now, finding.NewRelease)}},
		"its undoing": {func(s *scene) { s.advanced(); s.failed("r2") }, Marks{
			Applied: "r1", Source: "source-r1", Previous: "r2", Pinned: "source-r2", RolledBack: "source-r2", Failed: map[string]Failure{"r2": failure}, Changed: NewStamp(now, finding.RolledBack),
		}},
		"a rollback": {func(s *scene) { s.advanced(); s.g.Pin = "source-r4"; s.ask(Rollback, "") },
			Marks{Applied: "r1", Source: "source-r1", Previous: "r2", Pinned: "source-r4", Left: []string{"r2"}, Changed: NewStamp(now, finding.RolledBack)}},
		"an adoption": {func(s *scene) {
			s.g.Marks, s.g.Against = Marks{Left: []string{"r1", "r3"}, Pinned: "source-r3", Reverted: "r3"}, []string{"r4"}
			s.ask(Adopt, "")
		}, Marks{Adopted: "2026-09-01T09:00:00Z", Left: []string{"r1"}, Resumed: []string{"r3"}, Retried: map[string]time.Time{"r4": now.Add(time.Nanosecond)}}},
	} {
		s := newScene()
		c.arrange(s)
		if diff := cmp.Diff(c.want, s.decide().Marks, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAStuckGateOffersTheSafeCureFirst(t *testing.T) {
	wants := func(version string) Progress { p := at(Joined, plain(version)); p.Wanted = true; return p }
	for cure, earlier := range map[string]Progress{
		"Upgrade this cluster to the version of staging": wants("r5"),
		"Upgrade staging to this cluster's version":      wants("r1"),
		"Give staging a node":                            at(Untried, plain("r4")),
		"Move staging to it first":                       at(Behind, plain("r4")),
		"deny the release here too":                      at(Denied, plain("r4")),
	} {
		in := Input{Newer: func(a, b string) bool { return a > b }}
		in.After, in.Earlier = []string{"staging"}, []Report{{Cluster: "staging", Releases: []Progress{earlier}}}
		g, hold := Group{Need: Advance, Current: Offer{Value: "r2"}}, in.afterHold(Offer{Releases: []Release{plain("r4")}})
		safe, risky, _ := strings.Cut(in.About(g.Object, in.Reassure(g, hold)).Next, "\n")
		if !strings.HasPrefix(safe, "Doing nothing is safe") || !strings.Contains(safe, cure) || !strings.HasPrefix(risky, "Only if") {
			t.Errorf("want %q in %q, before %q", cure, safe, risky)
		}
		if g.Need = Leave; strings.Contains(in.Reassure(g, hold).Finding.Next, "is safe") {
			t.Error("it is not safe to stay on an image that must go")
		}
	}
}
