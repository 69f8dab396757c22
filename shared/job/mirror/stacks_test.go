package mirror_test

import (
	"fmt"
	"strings"
	"testing"

	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestTwoStacksDoNotFightOverAParameter(t *testing.T) {
	private := func(source string) string { return strings.Replace(source, "os-*", "private-*", 1) }
	for name, tc := range map[string]struct {
		source, other string
		denies        bool
	}{
		"two sources":         {source: byName, other: private(byName)},
		"images in place":     {source: ownImages, other: private(ownImages)},
		"one source and deny": {source: byName, other: byName, denies: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.source, publishes)
			other := w.neighbour("stackName: other", tc.other, publishes)
			for _, name := range []string{"os-1", "private-1", "os-2"} {
				w.build(name)
				if img := w.Release(name); tc.denies && name == "os-2" {
					other.Config.Mirrors[0].Deny = []string{img.ID}
				}
				w.Settle()
				other.Settle()
			}
			w.Tick()
			other.Tick()
			w.EC2.TakeCalls()
			for range 2 {
				ft.Says(t, append(w.Tick(), other.Tick()...), "attention ParameterContested", "/os/x86_64")
			}
			ft.Equal(t, "writes", w.EC2.TakeCalls().Writes(), nil)
		})
	}
}

func TestContestedParameterIsHandedBack(t *testing.T) {
	w := newWorld(t, byName, publishes)
	other := w.neighbour("stackName: other", strings.Replace(byName, "os-*", "private-*", 1), publishes)
	ref := w.release(1).Ref
	w.Release("private-1")
	w.Settle()
	other.Settle()
	ft.Says(t, w.Tick(), "attention ParameterContested", "stack other")
	ours := w.CopyOf(ref, ft.Home).ID
	ft.Says(t, w.Tick(), "attention ParameterContested", "--value "+ours)
	w.EC2.SetParameter(ft.Home, "/os/x86_64", ours)
	w.release(2)
	w.Settle()
	ft.Equal(t, "published", w.published(ft.Home), "os-2")
}

// An earlier release could publish the other stack's copy, and kept no record of its writes.
func TestAnotherStacksCopyIsReplacedAfterAnUpgrade(t *testing.T) {
	w := newWorld(t, byName, publishes)
	other := w.neighbour("stackName: other", strings.Replace(byName, "os-*", "private-*", 1), "regions: [eu-west-1]")
	w.release(1)
	private := w.Release("private-1").Ref
	w.Settle()
	other.Settle()
	w.Ledger.Wipe()
	w.EC2.SetParameter(ft.Home, "/os/x86_64", w.CopyOf(private, ft.Home).ID)
	w.Tick()
	ft.Equal(t, "published", w.published(ft.Home), "os-1")
}

func TestAnotherStacksCopyIsClaimedInPlace(t *testing.T) {
	for _, regions := range []string{"eu-west-1", "eu-west-1, eu-central-1"} {
		w := newWorld(t, byName, publishes+", prune: {keep: 1}")
		other := w.neighbour("stackName: other", `{ssmParameter: /os/x86_64, region: eu-west-1}`, fmt.Sprintf("regions: [%s], publish: /stable", regions))
		stable := func() string { return w.EC2.Parameter(ft.Home, "/stable/x86_64") }
		// Both are built before either is copied, so a copy's date and its source's give different orders.
		first, second := w.Release("os-1"), w.Release("os-2")
		w.set("%s, deny: [%s]", publishes, second.ID)
		w.Settle()
		other.Settle()
		other.Tick()
		w.set("%s, prune: {keep: 1}", publishes)
		w.Settle()
		w.Prune()
		ft.Equal(t, "before the other's next sweep", w.Names(ft.Home), []string{"os-1", "os-2"})
		ft.Equal(t, "published", stable(), w.CopyOf(first.Ref, ft.Home).ID)

		other.Settle()
		other.Tick()
		w.EC2.TakeCalls()
		w.Tick()
		other.Tick()
		ft.Equal(t, "writes of idle sweeps", w.EC2.TakeCalls().Writes(), nil)
		ft.Equal(t, "after it", stable(), w.CopyOf(second.Ref, ft.Home).ID)
		other.Config.Mirrors[0].Deny = []string{stable()}
		other.Tick()
		ft.Equal(t, "after a deny", stable(), w.CopyOf(first.Ref, ft.Home).ID)
	}
}
