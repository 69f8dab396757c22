package prune_test

import (
	"context"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/prune"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestSetPlacedInAnotherRegionKeepsItsImage(t *testing.T) {
	byFilter := okd.AMI{Filters: []cloud.Filter{{Name: "name", Values: []string{"os-1"}}}}
	for name, tc := range map[string]struct {
		byID, unread bool
		gist, why    string
	}{
		"by id":     {byID: true, gist: "ok Kept", why: "machineset/worker"},
		"by filter": {gist: "ok Kept", why: "the filter of machineset/worker"},
		"in a cluster that cannot be read to the end": {unread: true, gist: "attention PruneBlocked", why: "cluster prod"},
	} {
		w := newWorld(t)
		ami := byFilter
		if tc.byID {
			ami = okd.AMI{ID: w.EC2.Copies(ft.Other)[0].ID}
		}
		c := w.addSet(okdsim.Set{AMI: ami})
		ft.Must(t, c.Client.Patch(t.Context(), okd.MachineSets, "worker",
			okdsim.Object("spec: {template: {spec: {providerSpec: {value: {placement: {region: %s}}}}}}", ft.Other)))
		if tc.unread {
			ft.Must(t, c.AddSet(t.Context(), okdsim.Set{Name: "a-first", AMI: okd.AMI{Filters: []cloud.Filter{{Name: "no-such-filter", Values: []string{"x"}}}}}))
		}
		ft.Says(t, w.Prune(), tc.gist, tc.why)
		ft.Equal(t, name, w.Names(ft.Other), []string{"os-1", "os-2"})
	}
}

func silent(context.Context, config.Cluster) (*kube.Client, []finding.Finding, error) {
	return nil, nil, finding.Problemf(finding.ClusterUnreachable, "Check the server.", "no answer")
}

func TestASilentClusterBlocksEverywhereWhileItsRecordCannotBeRead(t *testing.T) {
	w := newWorld(t)
	w.addSet(okdsim.Set{AMI: okd.AMI{ID: w.EC2.Copies(ft.Home)[0].ID}})
	ft.Must(t, w.Ledger.Put(t.Context(), ledger.Item{Kind: "placements", Name: "prod", Body: []byte("7"), Version: 1, Lasting: true}))
	fleet.New(w.Organization(env.CLI), silent, nil).Prune(t.Context(), w.Jobs(), prune.Request{Regions: []string{ft.Other}})
	ft.Equal(t, "the copies", w.Names(ft.Other), []string{"os-1", "os-2"})
}

func TestAClusterThatDoesNotAnswerBlocksWhereItHadSets(t *testing.T) {
	for placed, left := range map[string][]string{ft.Other: {"os-1", "os-2"}, ft.Home: {"os-2"}} {
		w := newWorld(t)
		c := w.addSet(okdsim.Set{AMI: okd.AMI{ID: w.EC2.Copies(placed)[0].ID}})
		ft.Must(t, c.Client.Patch(t.Context(), okd.MachineSets, "worker",
			okdsim.Object("spec: {template: {spec: {providerSpec: {value: {placement: {region: %s}}}}}}", placed)))
		w.prune(prune.Request{})

		fleet.New(w.Organization(env.CLI), silent, nil).Prune(t.Context(), w.Jobs(), prune.Request{Regions: []string{ft.Other}})
		ft.Equal(t, "with a set in "+placed, w.Names(ft.Other), left)
	}
}

func TestDisabledCopyStaysWhileItsReleaseCouldBeChosen(t *testing.T) {
	w := newWorld(t)
	source, _ := image.AsCopy(w.old.Image)
	w.EC2.Disable(w.old.Ref)
	w.EC2.EditImage(w.EC2.Copies(ft.Other)[0].Ref, func(img *ec2sim.Image) { img.Protected = true })
	ft.Says(t, w.Prune(), "ok Kept", " is disabled, which denies its release, and eu-central-1/")

	w.EC2.Fail("", ft.Other, -1, ec2sim.ErrDenied)
	ft.Says(t, w.Prune(), "ok Kept", "this run did not read")
	w.EC2.Heal()
	w.EC2.Deregister(w.EC2.Copies(ft.Other)[0].Ref)
	ft.Says(t, w.Prune(), "ok Kept", "mirror os could still choose")
	ft.Equal(t, "while upstream offers it", w.Names(ft.Home), []string{"os-1", "os-2"})

	w.EC2.Deregister(source.Source)
	ft.Says(t, w.Prune(), "changed Pruned", " was disabled, held a release that nothing could choose, and was past keep and olderThan. It was deleted.")
	ft.Equal(t, "afterwards", w.Names(ft.Home), []string{"os-2"})
}

func TestAMirrorKeepsAnothersDisabledCopyOnlyIfItsSourceMayNameThat(t *testing.T) {
	for owner, want := range map[string][]string{ft.Publisher: {"os-1", "os-2"}, "555566667777": {"os-2"}} {
		w := newWorld(t)
		w.Configure(strings.TrimSuffix(mirror, "]")+", {name: other, source: {ssmParameter: /upstream/other, region: us-east-1}, regions: [eu-west-1]}]", "prune: {keep: 1}")
		w.EC2.SetParameter(ft.Upstream, "/upstream/other", w.Release("other-1", func(img *ec2sim.Image) { img.Owner = owner }).ID)
		old, _ := image.AsCopy(w.old.Image)
		w.EC2.Disable(w.old.Ref)
		w.EC2.Deregister(w.EC2.Copies(ft.Other)[0].Ref)
		w.EC2.Deregister(old.Source)
		w.Prune()
		ft.Equal(t, "with a source of "+owner, w.Names(ft.Home), want)
	}
}
