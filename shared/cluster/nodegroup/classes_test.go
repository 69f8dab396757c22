package nodegroup_test

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// withAdoptedClass adds Karpenter, with the class a and no canary.
func (w *world) withAdoptedClass() rig.EKS {
	c := w.installKarpenter("prod")
	w.Config.Clusters[0].Canary = new(false)
	ft.Says(w.T, w.toClass(rollout.Adopt), "changed Adopted", "")
	return c
}

func (w *world) toClass(verb rollout.Verb) []finding.Finding {
	return w.visit(w.prod, fleet.Visit{Command: rollout.Command{Verb: verb, Names: []string{"a"}, At: w.Clock.Now()}}).Findings
}

func (w *world) sweepsWith(c rig.EKS, n int) (found []finding.Finding) {
	for range n {
		ft.Must(w.T, c.Run(w.T.Context()))
		found = w.sweeps(1)
	}
	return found
}

func TestAClassesRollbackHoldsTheGroupsThatAreLeft(t *testing.T) {
	w := newWorld(t, group{Name: "small", Nodes: 1}, group{Name: "big", Nodes: 4})
	c := w.withAdoptedClass()
	w.eks.Release(nextAlias)
	w.sweepsWith(c, 1)
	ft.Says(t, w.toClass(rollout.Rollback), "changed RolledBack", oldAlias)
	ft.Says(t, w.sweepsWith(c, 6), "ok RolledBack", next)
	w.updated(w.prod, "small")

	w.toClass(rollout.Adopt)
	w.sweepsWith(c, 2)
	w.updated(w.prod, "small big")
}

func TestAReleaseThatGaveAClassNoNodeCostsNoUpdate(t *testing.T) {
	w := newWorld(t)
	c := w.withAdoptedClass()
	c.Fate = func(image.Image) ks.Fate { return ks.NeverReady }
	w.eks.Release(nextAlias)
	ft.Says(t, w.sweepsWith(c, 8), "warning ImageFailed", nextAlias)

	w.adopt(w.prod, group{Name: "g", Nodes: 1})
	ft.Says(t, w.sweepsWith(c, 2), "warning ImageFailed", "it gave a class of this cluster no node")
	w.updated(w.prod, "")

	w.toClass(rollout.Retry)
	w.sweepsWith(c, 1)
	w.updated(w.prod, "g")
}

func TestClassesThatCannotBeReadStillHoldTheGroups(t *testing.T) {
	w := newWorld(t, group{Name: "small", Nodes: 1}, group{Name: "big", Nodes: 4})
	c := w.withAdoptedClass()
	w.eks.Release(nextAlias)
	w.sweepsWith(c, 1)
	w.toClass(rollout.Rollback)
	w.sweepsWith(c, 6)

	for _, refused := range []string{"", "ec2nodeclasses"} {
		c.API.Before = func(req kubesim.Request) error {
			if refused == "" || req.Plural == refused {
				return apierrors.NewServiceUnavailable("down")
			}
			return nil
		}
		found := w.sweeps(2)
		w.updated(w.prod, "small")
		ft.Says(t, found, "waiting ClusterUnreachable", "may have given it up")
	}
	c.API.Before = nil
	w.toClass(rollout.Adopt)
	w.sweepsWith(c, 2)
	w.updated(w.prod, "small big")
}

func TestAnUnreadRecordOfTheClassesHoldsTheGroups(t *testing.T) {
	for name, tc := range map[string]struct {
		kind       string
		down, idle bool
	}{
		"their verdicts":                 {kind: "karpenter"},
		"that they exist":                {kind: "eks", down: true},
		"that they exist, with no nodes": {kind: "eks", down: true, idle: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, group{Name: "g", Nodes: 1})
			c := w.withAdoptedClass()
			w.sweepsWith(c, 1)
			if tc.idle {
				for _, i := range w.EC2.Instances() {
					if i.Tags[cloud.TagNodeClass] != "" {
						w.EC2.Terminate(i.ID, "")
					}
				}
			}
			if tc.down {
				c.API.Before = func(kubesim.Request) error { return apierrors.NewServiceUnavailable("down") }
			}
			w.eks.Release(nextAlias)
			records, err := w.Ledger.List(t.Context(), tc.kind)
			ft.Must(t, err)
			record := records[0]
			record.Body, record.Version = []byte("{"), record.Version+1
			ft.Must(t, w.Ledger.Put(t.Context(), record))
			out := w.visit(w.prod, fleet.Visit{})
			w.updated(w.prod, "")
			ft.Equal(t, "it vouches", out.Releases != nil && out.Doubt == nil, false)

			c.API.Before = nil
			w.sweepsWith(c, 2)
			w.updated(w.prod, "g")
		})
	}
}
