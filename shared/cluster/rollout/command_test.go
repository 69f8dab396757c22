package rollout

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestASuggestedCommandStaysShort(t *testing.T) {
	var names []string
	for i := range 300 {
		names = append(names, fmt.Sprint("prod-x7k2p-worker-eu-west-1a-", i))
	}
	for line := range strings.Lines(TryAgain(names...) + "\n" + AdoptCommands(names)) {
		if len(line) > 200 {
			t.Fatalf("a line has %d bytes: %s", len(line), line)
		}
	}
	if got := strings.Count(AdoptCommands(names), "prod-"); got != len(names) {
		t.Errorf("%d of the sets are named", got)
	}
}

func TestARefusedRollbackOffersOnlyWhatWouldWork(t *testing.T) {
	const choose, insist = "Choose another.", "amiferry rollback a --to r1"
	for name, c := range map[string]struct {
		arrange        func(*scene)
		choose, insist bool
	}{
		"no way back":        {func(s *scene) { s.g.Previous, s.offers["r1"].Ready = "", nil }, true, false},
		"a person's change":  {func(s *scene) { s.g.Marks.Applied, s.in.Command.Names = "r0", nil }, true, false},
		"a denied release":   {func(s *scene) { s.held(Denied, "r1") }, true, false},
		"a failed release":   {func(s *scene) { s.failed("r1") }, true, true},
		"an unknown release": {func(s *scene) { s.in.Controls.Err = errors.New("down") }, false, true},
	} {
		s := newScene()
		s.advanced()
		s.ask(Rollback, "", "a")
		c.arrange(s)
		s.g.Current = *s.offers["r2"]
		d := Decide(s.in, s.g)
		f := s.in.Refused(s.g, d, d.To.Value, choose)
		if d.Action != Refuse || f.Object != "set/a" || f.State != finding.Attention || f.Reason != finding.RollbackRefused ||
			strings.Contains(f.Next, choose) != c.choose || strings.Contains(f.Next, insist) != c.insist {
			t.Errorf("%s: %+v gives %+v", name, d, f)
		}
		if s.ask(Rollback, "r1", "a"); c.insist && Decide(s.in, s.g).Action != Write {
			t.Errorf("%s: the suggested command is refused too", name)
		}
	}
}
