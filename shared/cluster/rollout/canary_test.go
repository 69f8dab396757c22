package rollout

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func ago(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }

func TestNextCanary(t *testing.T) {
	type result struct {
		Record       Attempt
		Create, Keep bool
		State        finding.State
		Reason       finding.Reason
	}
	starts := func(number int) result { return result{Record: Attempt{Number: number, At: now, Pending: true}} }
	blocks := func(why string) result { return result{Record: Attempt{Number: 1, At: now, Blocked: why}, Keep: true} }
	pending, made := Attempt{Number: 1, At: now, Pending: true}, Attempt{Number: 1, At: now}
	booting := result{Keep: true, State: finding.Waiting, Reason: finding.CanaryStarting}
	with := func(r result, record Attempt, create bool) result {
		r.Record, r.Create = record, create
		return r
	}
	forbidden := finding.Problemf(finding.ClusterForbidden, "", "no")
	for name, c := range map[string]struct {
		trial CanaryTrial
		want  result
	}{
		"the first is recorded":      {CanaryTrial{}, starts(1)},
		"and then made":              {CanaryTrial{Last: pending}, result{Create: true}},
		"a run that died spent none": {CanaryTrial{Last: Attempt{Number: 2, At: ago(5), Pending: true}}, starts(2)},
		"a pause between two":        {CanaryTrial{Last: Attempt{Number: 1, At: ago(29)}}, result{State: finding.Waiting, Reason: finding.CanaryBlocked}},
		"the next":                   {CanaryTrial{Last: Attempt{Number: 1, At: ago(30)}}, starts(2)},
		"three are all":              {CanaryTrial{Last: Attempt{Number: 3, At: ago(300)}}, result{State: finding.Attention, Reason: finding.CanaryBlocked}},
		"none that cannot be judged": {CanaryTrial{NodesErr: forbidden}, result{State: finding.Attention, Reason: finding.ClusterForbidden}},
		"removed at once":            {CanaryTrial{Last: pending, Tried: true}, result{Record: made}},
		"no right spends no try": {
			CanaryTrial{Last: pending, Tried: true, CreateErr: forbidden}, result{Record: Attempt{Number: 1, At: now, Pending: true, Blocked: "no", Forbidden: true}},
		},
		"an unknown answer records nothing": {
			CanaryTrial{Last: pending, Tried: true, CreateErr: finding.Transientf(finding.ClusterUnreachable, "%w", errors.New("lost"))},
			result{State: finding.Waiting, Reason: finding.ClusterUnreachable},
		},
		"seen for the first time": {CanaryTrial{Last: pending, Live: &LiveCanary{Created: now}}, with(booting, made, false)},
		"half made":               {CanaryTrial{Last: pending, Live: &LiveCanary{Created: now, Unfinished: true}}, with(booting, Attempt{}, true)},
		"a launch that may leave no trace": {
			CanaryTrial{Last: made, Live: &LiveCanary{Created: now, Launched: true, Vanishes: true}}, with(booting, Attempt{Number: 1, At: now, Launched: true}, false),
		},
		"capacity may come":     {CanaryTrial{Last: made, Live: &LiveCanary{Created: ago(9), Trouble: "Full."}}, booting},
		"and does not":          {CanaryTrial{Last: made, Live: &LiveCanary{Created: ago(10), Trouble: "Full."}}, blocks("Full.")},
		"it is never launched":  {CanaryTrial{Last: made, Live: &LiveCanary{Name: "c", Created: ago(20)}}, blocks("c was never launched.")},
		"a blocked one is lost": {CanaryTrial{Last: Attempt{Number: 1, At: now, Blocked: "Quota."}, Live: &LiveCanary{Created: now, Trouble: "Quota.", Final: true}}, result{State: finding.Waiting, Reason: finding.CanaryBlocked}},
	} {
		s := Input{Now: now}.NextCanary(c.trial)
		got := result{Create: s.Create != nil, Keep: s.Keep}
		if s.Record != nil {
			got.Record = *s.Record
		}
		for _, f := range s.Findings {
			got.State, got.Reason = f.State, f.Reason
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRetire(t *testing.T) {
	type result struct {
		Remove, Wait bool
		State        finding.State
	}
	follow, removes := Input{Scope: Scope{Mode: config.Follow}}, result{Remove: true, State: finding.Planned}
	for name, c := range map[string]struct {
		in     Input
		canary SpentCanary
		want   result
	}{
		"spent":                   {follow, SpentCanary{}, removes},
		"its verdict comes first": {follow, SpentCanary{Created: ago(50), Unrecorded: true}, result{Wait: true}},
		"but not for ever":        {follow, SpentCanary{Created: ago(51), Unrecorded: true}, removes},
		"on its way out":          {follow, SpentCanary{Deleted: ago(30)}, result{}},
		"stuck there":             {follow, SpentCanary{Deleted: ago(31)}, result{State: finding.Attention}},
		"propose mode":            {Input{Scope: Scope{Mode: config.Propose}}, SpentCanary{}, result{State: finding.Attention}},
		"with canary: true":       {Input{Scope: Scope{Mode: config.Propose}, Canary: true}, SpentCanary{}, removes},
		"an edit":                 {Input{Scope: Scope{Mode: config.Follow, ForEdit: true}, Canary: true}, SpentCanary{}, result{}},
	} {
		c.in.Now = now
		if remove, wait, f := c.in.Retire(c.canary); (result{remove, wait, f.State}) != c.want {
			t.Errorf("%s: got %t, %t, %+v", name, remove, wait, f)
		}
	}
}

func TestWhenACanaryIsDue(t *testing.T) {
	held := func(stage Stage, booting, rejected bool) Offer {
		return Offer{Booting: booting, Hold: Hold{Standing: Standing{Stage: stage}, Rejected: rejected}}
	}
	for name, c := range map[string]struct {
		offer Offer
		want  bool
	}{
		"at its gate": {held(Canary, false, false), true}, "at an earlier one": {held(After, false, false), false}, "frozen": {held(Frozen, false, false), false},
		"one that boots may finish": {held(Unread, true, false), true}, "unless the release was given up": {held(After, true, true), false}, "or denied": {held(Denied, true, false), false},
	} {
		if got := (Input{Canary: true}).CanaryDue(c.offer); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestWhatALaunchProves(t *testing.T) {
	for boot, want := range map[Boot]finding.Reason{
		{}: "", {Launched: ago(19)}: "", {Launched: ago(20)}: finding.NodeNotJoined, {Removed: true}: finding.NodeNotJoined, {Fault: "It died."}: finding.ImageFailed,
	} {
		if got := boot.Failure(now).Reason; got != want {
			t.Errorf("%+v: got %q", boot, got)
		}
	}
}

func TestOnlyTheOriginalOfACanaryIsOne(t *testing.T) {
	a := Attempt{Number: 2, At: now}
	ticket := a.Ticket("r3")
	if subject, read, ok := ReadTicket(CanaryName(ticket), "true", ticket); !ok || subject != "r3" || read != a {
		t.Errorf("got %q, %+v, %t", subject, read, ok)
	}
	if _, _, ok := ReadTicket("a-copy", "true", ticket); ok {
		t.Error("a copy counts")
	}
}

func TestDepartures(t *testing.T) {
	byHand, byAmiferry := Witness{Value: "r1"}, Witness{Value: "r1", Marks: Marks{Applied: "r1"}}
	rolledBack := Witness{Value: "r1", Marks: Marks{Applied: "r1", Left: []string{"r2"}}}
	left := func(w Witness, named ...string) Exodus {
		return Exodus{Release: "r2", Named: named, Witnesses: []Witness{w}}
	}
	abandoned, excused := Departure{Abandoned: true}, Departure{Excused: true}
	for name, c := range map[string]struct {
		was  Departure
		now  Exodus
		want Departure
	}{
		"by hand":                  {now: left(byHand, "r1"), want: abandoned},
		"by rollback":              {now: left(rolledBack, "r1"), want: abandoned},
		"by a repair":              {now: left(byAmiferry, "r1")},
		"another has gone further": {now: left(byHand, "r1", "r3")},
		"its group was deleted":    {now: Exodus{Release: "r2", Named: []string{"r1"}}},
		"it had failed":            {now: Exodus{Release: "r2", Named: []string{"r1"}, Excuse: true, Witnesses: []Witness{byHand}}, want: excused},
		"an excuse lasts":          {excused, left(byHand, "r1"), excused},
		"so does a rejection":      {abandoned, Exodus{Release: "r2", Named: []string{"r3"}}, abandoned},
		"until one names it again": {Departure{true, true}, left(byHand, "r1", "r2"), Departure{}},
	} {
		if got := c.was.After(c.now, func(a, than string) bool { return a > than }); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnUndoReplacesNoWorkingNode(t *testing.T) {
	failing := func(s *scene) { s.adopted(); s.advanced(); s.failed("r2"); s.held(Denied, "r3", "r4") }
	table{
		"none was Ready": {failing, goesBack("r1")},
		"one was":        {func(s *scene) { failing(s); s.g.Served = true }, waits(Denied, "")},
	}.run(t)
}

func TestARollbackFromAReleaseNeverLeavesAGroupOnIt(t *testing.T) {
	putBack := func(s *scene) {
		s.ask(Rollback, "", "a")
		s.in.Command.From, s.g.Previous, s.g.Pin, s.g.Marks.Pinned = []string{"r2"}, "r2", "source-r4", "source-r4"
	}
	table{
		"whatever its marks say": {putBack, goesBack("r1")},
		"with no other release":  {func(s *scene) { putBack(s); s.offers["r1"].Ready = nil }, outcome{Action: Refuse, Why: NoWayBack, Reason: finding.RolledBack}},
	}.run(t)
}
