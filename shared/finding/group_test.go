package finding

import (
	"fmt"
	"testing"
)

func TestFindingsAreFoldedOnlyIfTheyDifferByTheirOwnNames(t *testing.T) {
	set := func(name, format string, args ...any) Finding {
		return Finding{Object: "machineset/" + name, Message: fmt.Sprintf(format, args...)}
	}
	for name, c := range map[string]struct {
		each   func(n string) Finding
		groups int
	}{
		"its name":           {func(n string) Finding { return set(n, "%s cannot launch. Look at %[1]s.", n) }, 1},
		"also within a word": {func(n string) Finding { return set(n, "%s has a1b2c3, from zone-a, zone-b and zone-c.", n) }, 1},
		"in a command":       {func(n string) Finding { return Finding{Object: "machineset/" + n, Next: "oc edit machineset/" + n} }, 1},
		"its owner's": {func(n string) Finding {
			return Finding{Object: "machine/" + n + "-1", Owner: "machineset/" + n, Message: n + "-1 of " + n}
		}, 1},
		"a server's words":     {func(n string) Finding { return set(n, "Refused: rule%s.", n) }, 3},
		"a name that is like":  {func(n string) Finding { return set(n, "It waits for %s-gpu.", n) }, 3},
		"an unrelated machine": {func(n string) Finding { return set(n, "i-0%s has failed.", n) }, 3},
		"its image":            {func(n string) Finding { return Finding{Object: "machineset/" + n, To: "ami-" + n} }, 3},
		"what is related": {func(n string) Finding {
			f := set(n, "m%s has failed on i-0%[1]s, from t%[1]s.", n)
			f.Related = Related{Machine: "m" + n, Instance: "i-0" + n, Template: "t" + n}
			return f
		}, 1},
	} {
		if got := Grouped([]Finding{c.each("a"), c.each("b"), c.each("c")}); len(got) != c.groups || len(got)+len(got[0].Others) != 3 {
			t.Errorf("%s: want %d groups, got %+v", name, c.groups, got)
		}
	}
}
