package nodegroup_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func (w *world) classIsOn(c rig.EKS, alias string) {
	w.T.Helper()
	class, err := c.Class(w.T.Context(), "a")
	ft.Must(w.T, err)
	ft.Equal(w.T, "the class's alias", class.Alias(), alias)
}

func ofTheClass(found []finding.Finding) (own []finding.Finding) {
	for _, f := range found {
		if f.Object == "ec2nodeclass/a" {
			own = append(own, f)
		}
	}
	return own
}

func TestAReleaseThatFailedInAGroupMovesNoClass(t *testing.T) {
	w := newWorld(t, group{Name: "g", Nodes: 1})
	c := w.withAdoptedClass()
	w.eks.Release(nextAlias)
	w.prod.Fate = always(groupsim.NeverJoins)
	ft.Must(t, w.prod.Put("g", next)) // which no sweep has seen yet
	ft.Says(t, ofTheClass(w.sweepsWith(c, 3)), "warning ImageFailed", "nodegroup/g")
	w.visit(w.prod, fleet.Visit{SkipGates: true})
	w.classIsOn(c, oldAlias)

	w.prod.Fate = nil
	w.do(rollout.Retry, "g")
	w.sweepsWith(c, 1)
	w.classIsOn(c, nextAlias)
}

func TestAGroupsRollbackHoldsTheClasses(t *testing.T) {
	for name, goBack := range map[string]func(*world){
		"by amiferry":  func(w *world) { w.do(rollout.Rollback, "g") },
		"by its owner": func(w *world) { ft.Must(w.T, w.prod.Put("g", old)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, group{Name: "g", Nodes: 1})
			w.eks.Release(nextAlias)
			w.sweeps(6)
			goBack(w)
			c := w.withAdoptedClass()
			ft.Says(t, ofTheClass(w.sweepsWith(c, 6)), "ok RolledBack", "a node group")
			w.classIsOn(c, oldAlias)

			w.do(rollout.Adopt, "g")
			w.sweepsWith(c, 1)
			w.classIsOn(c, nextAlias)
		})
	}
}

func TestGroupsThatCannotBeReadHoldTheClasses(t *testing.T) {
	w := newWorld(t, group{Name: "g", Nodes: 1})
	c := w.withAdoptedClass()
	w.eks.Release(nextAlias)
	w.eks.Around = func(groupsim.Call, func() error) error {
		return &ec2sim.Error{Status: http.StatusForbidden, Code: "AccessDeniedException", Message: "no"}
	}
	ft.Says(t, ofTheClass(w.sweepsWith(c, 2)), "waiting AWSAccessDenied", "node groups")
	w.classIsOn(c, oldAlias)

	w.eks.Around = nil
	w.sweepsWith(c, 1)
	w.classIsOn(c, nextAlias)
}

func TestAdoptingAClassPromisesNoReleaseThatFailedInAGroup(t *testing.T) {
	w := newWorld(t, group{Name: "g", Nodes: 1})
	c := w.withAdoptedClass()
	w.eks.Release(nextAlias)
	w.prod.Fate = always(groupsim.NeverJoins)
	ft.Must(t, w.prod.Put("g", next))
	w.sweepsWith(c, 3)
	w.visit(w.prod, fleet.Visit{Command: rollout.Command{Verb: rollout.Unmark, Names: []string{"a"}, At: w.Clock.Now()}})
	said := w.visit(w.prod, fleet.Visit{Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"a"}, At: w.Clock.Now()}})
	if text := fmt.Sprintf("%+v", said); !strings.Contains(text, "Adopted") || strings.Contains(text, "moves it to") {
		t.Errorf("adopt says %s", text)
	}
}

func TestAGroupsFailureHoldsNoGroupOfAnotherArchitecture(t *testing.T) {
	w := newWorld(t, group{Name: "x86", Nodes: 1}, group{Name: "arm", Nodes: 2, AMIType: "AL2023_ARM_64_STANDARD"}, group{Name: "x86-big", Nodes: 3})
	c := w.withAdoptedClass()
	ft.Must(t, c.AddPool(t.Context(), ks.Pool{Name: "arm", Class: "a", Variant: ks.Arm, Nodes: 1}))
	w.sweepsWith(c, 2)
	w.eks.Release(nextAlias)
	w.prod.Fate = func(name, _ string) groupsim.Fate {
		return map[string]groupsim.Fate{"x86": groupsim.NeverJoins}[name]
	}
	ft.Must(t, w.prod.Put("x86", next))
	ft.Says(t, ofTheClass(w.sweepsWith(c, 6)), "warning ImageFailed", "nodegroup/x86")
	w.classIsOn(c, oldAlias)
	w.updated(w.prod, "x86:failed arm")

	told := map[image.Arch]rollout.Stage{}
	for _, p := range w.visit(w.prod, fleet.Visit{DryRun: true}).Releases {
		if p.Version == nextAlias {
			told[p.Arch] = p.Stage
		}
	}
	ft.Equal(t, "what later clusters are told", told, map[image.Arch]rollout.Stage{image.X86: rollout.Failed, image.Arm: rollout.Joined})
}

// onList calls do with the number of each listing of the groups, before that is answered.
func (w *world) onList(do func(n int)) {
	n := 0
	w.eks.Around = func(call groupsim.Call, answer func() error) error {
		if call.Action == "ListNodegroups" {
			n++
			do(n)
		}
		return answer()
	}
}

func TestASweepThatUpdatesNoGroupReadsThemOnce(t *testing.T) {
	w := newWorld(t)
	w.prod.Add(group{Name: "g", Nodes: 1, Release: old})
	c := w.installKarpenter("prod")
	w.Config.Clusters[0].Canary = new(false)
	w.eks.Release(nextAlias)
	w.sweepsWith(c, 1)
	lists := 0
	w.onList(func(n int) { lists = n })
	found := byObject(w.visit(w.prod, fleet.Visit{}).Findings)
	ft.Equal(t, "the class", found["ec2nodeclass/a"], []string{"ok NodeJoined", "warning EditProposed"})
	ft.Equal(t, "the group", found["nodegroup/g"], []string{"ok ImageInOrder", "warning EditProposed"})
	ft.Equal(t, "listings", lists, 1)
}

func TestNoUpdateRestsOnTheLookThatWasMadeForTheClasses(t *testing.T) {
	w := newWorld(t, group{Name: "small", Nodes: 1}, group{Name: "big", Nodes: 4})
	c := w.withAdoptedClass()
	w.eks.Release(nextAlias)
	w.prod.Fate = always(groupsim.NeverJoins)
	w.onList(func(n int) {
		if n == 2 {
			ft.Must(t, w.prod.Put("big", next))
		}
	})
	w.sweepsWith(c, 1)
	w.updated(w.prod, "big:failed")
}

func TestNoClassIsSentBackToAReleaseThatFailedInAGroup(t *testing.T) {
	for fate, want := range map[groupsim.Fate][]string{groupsim.Succeeds: {nextAlias}, groupsim.NeverJoins: {oldAlias}} {
		w := newWorld(t, group{Name: "g", Nodes: 1})
		w.eks.Release(nextAlias)
		w.prod.Fate = always(fate)
		w.sweeps(8)
		w.eks.Release(lastAlias)
		c := w.installKarpenter("prod")
		ft.Must(t, c.SetAlias(t.Context(), "a", lastAlias))
		ft.Must(t, c.Run(t.Context()))
		w.Config.Clusters[0].Deny = []string{lastAlias}
		var proposed []string
		for _, p := range w.visit(w.prod, fleet.Visit{ForEdit: true, DryRun: true}).Proposals {
			if p.Object == "ec2nodeclass/a" {
				proposed = append(proposed, p.To)
			}
		}
		ft.Equal(t, "the way off", proposed, want)
	}
}
