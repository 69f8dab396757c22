package cluster_test

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// The cases in which amiferry itself writes an advance, or a window holds one. repairContract has their like.
var notForClusterAPI = []string{
	"a release is followed, told of once, and then left alone", "a dry run writes nothing", "a window holds until a person skips it",
	"a patch that loses its answer is told of once", "a conflict that lasts needs attention", "a rollback in staging ends its vouching",
}

// clusterAPIContract is for the sets whose advances are only proposed.
var clusterAPIContract = map[string]func(*estate){
	"a release is only proposed, even with --skip-gates": func(e *estate) {
		e.prod.(*clusterAPISite).away = true
		e.writes()
		e.finds(e.follow(1), finding.Warning, finding.EditProposed)
		e.finds(e.visit("prod", fleet.Visit{SkipGates: true}), finding.Warning, finding.EditProposed)
		e.names(e.prod, 0)
		rigtest.Equal(e.T, "writes", e.writes(), 0)
	},
	"a rollback in staging ends the proposal": func(e *estate) {
		e.prod.(*clusterAPISite).away, e.settings().After = true, []string{"staging"}
		e.finds(e.follow(1), finding.Warning, finding.EditProposed)
		e.command("staging", rollout.Rollback, "a")
		found := e.sweeps(2)
		e.finds(found, finding.Warning, finding.FailedEarlier)
		rigtest.Equal(e.T, "a proposal stands", slices.ContainsFunc(found, isProposal), false)
	},
}

func TestContractOfClusterAPI(t *testing.T) {
	cases := maps.Clone(contract)
	maps.DeleteFunc(cases, func(name string, _ func(*estate)) bool { return slices.Contains(notForClusterAPI, name) })
	maps.Copy(cases, repairContract)
	maps.Copy(cases, clusterAPIContract)
	for shape, twins := range map[string]bool{"with twins": true, "alone": false} {
		d := drivers[config.OKD]
		d.resource, d.source = capisim.MachineSets, func(w rigtest.World) source { return clusterAPISource{newCoreOS(w), twins} }
		for name, play := range cases {
			t.Run(shape+"/"+name, func(t *testing.T) { play(newEstateOf(t, d)) })
		}
	}
}

type clusterAPISource struct {
	*coreOS
	twins bool
}

func (s clusterAPISource) install(name string) site {
	cluster := s.coreOS.install(name).(okdSite)
	rigtest.Must(s.T, s.ServeClusterAPI(s.T.Context(), cluster.c))
	return &clusterAPISite{okdSite: cluster, name: name, twins: s.twins}
}

// clusterAPISite has a person who runs the commands of each proposal, and so takes the place of amiferry's advance.
type clusterAPISite struct {
	okdSite
	name  string
	twins bool
	// away says that the person follows no proposal.
	away bool
}

func (s *clusterAPISite) objects() capisim.Objects {
	objects, err := s.c.CAPI.Objects(s.T.Context())
	rigtest.Must(s.T, err)
	return objects
}

func (s *clusterAPISite) add(name string) {
	ctx, api := s.T.Context(), s.c.CAPI
	if !s.twins {
		rigtest.Must(s.T, api.AddSet(ctx, capisim.Set{Name: name, AMI: s.installed, Replicas: 1}))
		return
	}
	s.okdSite.add(name)
	rigtest.Must(s.T, errors.Join(api.SetAuthority(ctx, name, okdsim.ClusterAPI), api.Sync(ctx)))
}

func (s *clusterAPISite) release(name string) int { return s.releaseOf(s.objects().Image(name)) }

func (s *clusterAPISite) put(name, like string) {
	rigtest.Must(s.T, s.c.CAPI.Repoint(s.T.Context(), name, s.objects().Sets[like].TemplateName()))
}

func (s *clusterAPISite) grow(name string) {
	rigtest.Must(s.T, s.c.CAPI.Scale(s.T.Context(), name, s.objects().Sets[name].Spec.Replicas+1))
}

func isProposal(f finding.Finding) bool { return f.Reason == finding.EditProposed }

// lastPatch ends the commands of a proposal.
var lastPatch = regexp.MustCompile(`-p '([^']+)'$`)

// heed follows the proposals of a sweep for "a", but commits nothing to Git. The set then gets a node from its new image.
func (s *clusterAPISite) heed(found []finding.Finding, mode config.Mode) (acted bool) {
	i := slices.IndexFunc(found, func(f finding.Finding) bool {
		return isProposal(f) && f.Cluster == s.name && f.Object == "machineset/a" && lastPatch.MatchString(f.Next)
	})
	if i < 0 || s.away || mode == config.Propose {
		return false
	}
	ctx, o, patch := s.T.Context(), s.objects(), json.RawMessage(lastPatch.FindStringSubmatch(found[i].Next)[1])
	var to capisim.MachineSet
	rigtest.Must(s.T, json.Unmarshal(patch, &to))
	if _, exists := o.Templates[to.TemplateName()]; !exists {
		rigtest.Must(s.T, s.c.CAPI.CopyTemplate(ctx, o.Templates[o.Sets["a"].TemplateName()], metav1.ObjectMeta{Name: to.TemplateName()}, found[i].To))
	}
	rigtest.Must(s.T, s.c.Client.Patch(ctx, capisim.MachineSets, "a", patch))
	s.grow("a")
	return true
}
