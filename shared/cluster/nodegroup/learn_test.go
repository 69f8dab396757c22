package nodegroup_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAFailedUpdateThatKeepsTheReleaseSaysNothingOfIt(t *testing.T) {
	for name, between := range map[string]func(*world){"after a look": func(w *world) { w.sweeps(1) }, "before any look": func(*world) {}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, group{Name: "web", Nodes: 3})
			w.prod.Add(group{Name: "theirs", Release: old, Nodes: 1, HasTemplate: true})
			w.sweeps(1)
			w.Config.Clusters[0].Mode = config.Report
			w.eks.Release(nextAlias)
			ft.Must(t, w.prod.Put("theirs", next))
			w.Clock.Advance(time.Second)
			between(w)
			w.prod.Fate = always(groupsim.NeverJoins)
			ft.Must(t, w.prod.Update("theirs", groupsim.Request{Version: "1.34", Release: next}))
			w.sweeps(12)
			w.prod.Fate, w.Config.Clusters[0].Mode = nil, config.Follow
			w.sweeps(6)
			w.updated(w.prod, "theirs theirs:failed web")
		})
	}
}
