package nodegroup_test

import (
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// mirrored has staging before prod, each with the CUSTOM group own on the first build of a mirror.
func mirrored(t *testing.T) (w *world, staging *groupsim.Cluster) {
	w = newWorld(t)
	const mirror = `mirrors: [{name: cis, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1], publish: /images/cis, prune: {keep: 1}}]`
	w.Configure(mirror + "\nclusters: [" + entry + "prod, eksCluster: prod, after: [staging]}, " + entry + "staging, eksCluster: staging}]")
	staging, first := w.eks.Add(groupsim.Cluster{Name: "staging"}), w.build("cis-1")
	for _, c := range []*groupsim.Cluster{staging, w.prod} {
		c.Add(group{Name: "own", AMIType: "CUSTOM", Release: first, Nodes: 1})
	}
	return w, staging
}

// build returns the id of a new build's copy.
func (w *world) build(name string) string {
	source := w.Release(name, func(img *ec2sim.Image) { img.Owner, img.Public = ec2sim.Account, false })
	w.Settle()
	return w.CopyOf(source.Ref, rig.Region).ID
}

func TestACustomGroupIsProposedItsMirrorsImage(t *testing.T) {
	w, staging := mirrored(t)
	ft.Says(t, w.do(rollout.Adopt, "own"), "attention NotDone", "CUSTOM")
	second := w.build("cis-2")
	ft.Says(t, w.visit(staging, fleet.Visit{}).Findings, "warning EditProposed", "set its image to "+second)
	ft.Says(t, w.sweeps(2), "waiting GateStuck", "staging")
	ft.Must(t, staging.UpdateImage("own", second))
	ft.Says(t, w.sweeps(4), "warning EditProposed", "set its image to "+second)
	w.updated(w.prod, "")
}

func TestACustomGroupsFailedUpdateFailsTheBuild(t *testing.T) {
	w, staging := mirrored(t)
	second := w.build("cis-2")
	staging.Fate = always(groupsim.NeverJoins)
	ft.Must(t, staging.UpdateImage("own", second))
	ft.Says(t, w.sweeps(6), "warning FailedEarlier", "new nodes are not joining")
	ft.Equal(t, "proposals in staging", len(w.visit(staging, fleet.Visit{}).Proposals), 0)
	ft.Says(t, w.command(staging, rollout.Command{Verb: rollout.Retry}, "own"), "changed FailureCleared", "cis@")
	ft.Equal(t, "proposals after a retry", len(w.visit(staging, fleet.Visit{}).Proposals), 1)
}

func TestARetryClearsTheFailureOfAGroupsFirstMirroredBuild(t *testing.T) {
	w, staging := mirrored(t)
	staging.Delete("own")
	staging.Add(group{Name: "joining", AMIType: "CUSTOM", Release: nodesim.Publish(w.EC2, rig.Region, "stock", w.Clock.Now()), Nodes: 1})
	second := w.build("cis-2")
	staging.Fate = always(groupsim.NeverJoins)
	ft.Must(t, staging.UpdateImage("joining", second))
	ft.Says(t, w.sweeps(6), "warning FailedEarlier", "new nodes are not joining")
	ft.Says(t, w.command(staging, rollout.Command{Verb: rollout.Retry}, "joining"), "changed FailureCleared", "")
	ft.Equal(t, "still failed", slices.Contains(byObject(w.sweeps(2))["nodegroup/own"], "warning FailedEarlier"), false)
}

func TestACustomGroupThatWentBackVouchesNoMore(t *testing.T) {
	w, staging := mirrored(t)
	first := staging.Group("own").Release
	ft.Must(t, staging.UpdateImage("own", w.build("cis-2")))
	w.sweeps(4)
	ft.Must(t, staging.UpdateImage("own", first))
	ft.Says(t, w.sweeps(4), "warning FailedEarlier", "rolled back in staging")
	ft.Equal(t, "proposals in staging", len(w.visit(staging, fleet.Visit{}).Proposals), 0)
}

func TestPruningKeepsWhatACustomGroupMayTakeOrGoBackTo(t *testing.T) {
	w, staging := mirrored(t)
	staging.Delete("own")
	w.prod.Delete("own")
	w.build("cis-2")
	w.build("cis-3")
	w.prod.Add(group{Name: "later", AMIType: "CUSTOM", Release: w.build("cis-4"), Nodes: 1})
	for _, name := range []string{"cis-5", "cis-6", "cis-7"} {
		w.build(name)
	}
	w.Clock.Advance(30 * 24 * time.Hour)
	w.Prune()
	// The deleted groups' launch templates keep the first.
	ft.Equal(t, "the copies", w.Names(rig.Region), []string{"cis-1", "cis-3", "cis-4", "cis-5", "cis-6", "cis-7"})
}

func TestASelfManagedGroupThatGoesRoundTheGates(t *testing.T) {
	w, _ := mirrored(t)
	w.EC2.AddTemplate(ec2sim.LaunchTemplate{Name: "plain", Region: rig.Region, Versions: []cloud.Template{{Image: "resolve:ssm:/images/cis/x86_64"}}})
	w.EC2.AddGroup(rig.Region, cloud.Group{Name: "plain", Tags: map[string]string{"kubernetes.io/cluster/prod": "owned"}, Launches: []cloud.Launch{{Template: cloud.TemplateRef{Name: "plain", Version: "1"}}}})
	for _, after := range [][]string{{"staging"}, nil} {
		w.Config.Clusters[0].After = after
		ft.Equal(t, "told", slices.Contains(byObject(w.sweeps(1))["autoscalinggroup/plain"], "warning GatesBypassed"), after != nil)
	}
}
