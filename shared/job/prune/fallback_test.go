package prune_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	mirrors "github.com/amiferry/amiferry/shared/job/mirror"
	"github.com/amiferry/amiferry/shared/job/prune"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

var versions = []string{"9.0.20250110-0", "9.0.20250510-0", "9.0.20250910-0", "9.0.20260110-0"}

// account is a cluster and a mirror that give up every copy that they can.
type account struct {
	ft.World
	cluster  *rig.Cluster
	releases []okdsim.Release
}

func newAccount(t *testing.T, streamAt int) account {
	a := account{World: ft.New(t, "{}")}
	for _, version := range versions {
		release, err := okdsim.Publish(a.EC2, okdsim.Stream(version))
		ft.Must(t, err)
		a.releases = append(a.releases, release)
	}
	var err error
	a.cluster, err = a.Install(t.Context(), "prod", okdsim.Options{InfraID: "prod-x", Stream: a.releases[streamAt].JSON})
	ft.Must(t, err)
	a.Web.Serve("/s", a.releases[streamAt].JSON)
	return a
}

func (a account) configure(clusterKeys, mirrorKeys string) {
	a.Configure(`clusters: [{name: prod, region: eu-west-1, kubeconfigSecret: s, prune: {olderThan: 1m}, %s}]
mirrors: [{name: os, source: {stream: "https://example.com/s", architectures: x86_64}, regions: eu-west-1, publish: /os, prune: {olderThan: 1m}, %s}]`, clusterKeys, mirrorKeys)
}

func (a account) addCopy(release int, age time.Duration, rootGiB int) string {
	source, _ := a.EC2.Lookup(ec2sim.Account, a.releases[release].Source(image.X86))
	tags := image.Lineage{Source: source.Ref, SourceOwner: source.Owner, SourceCreated: source.Created, Key: image.KeyDefault, Attempt: 1}.AsTags()
	tags[string(image.ClusterClaim("prod-x"))], tags[string(image.MirrorClaim("os"))] = "true", "true"
	source.RootGiB = rootGiB
	return a.EC2.AddImage(ec2sim.Image{Image: image.Image{
		Ref: image.Ref{Region: ft.Home}, Name: source.Name, Tags: tags, Created: a.Clock.Now().Add(-age), Boot: source.Boot,
	}}).ID
}

// doomed lists the ids that prune would delete now.
func (a account) doomed() (ids []string) {
	for _, f := range a.Fleet().Prune(a.T.Context(), a.Jobs(), prune.Request{Regions: []string{ft.Home}, DryRun: true}) {
		if f.Reason == finding.Pruned {
			ids = append(ids, path.Base(f.Object))
		} else if f.Reason != finding.Kept {
			a.T.Fatalf("prune says %+v", f)
		}
	}
	return ids
}

// chosen lists the ids that the cluster and the mirror would be given now.
func (a account) chosen() (ids []string) {
	findings := a.Fleet().Run(a.T.Context(), fleet.Visit{Cluster: a.Config.Clusters[0], DryRun: true}).Findings
	plan := mirrors.MakePlan(a.Jobs().Mirrors.Observe(a.T.Context(), mirrors.Sweep, a.Config.Mirrors...))[0]
	for _, f := range append(findings, plan.Report()...) {
		if f.To != "" {
			ids = append(ids, f.To)
		}
	}
	return ids
}

func TestDenyOfTheInstallersCopyKeepsTheFallback(t *testing.T) {
	a := newAccount(t, 2)
	unused, fallback := a.addCopy(0, time.Hour, 16), a.addCopy(1, time.Hour, 16)
	a.addCopy(2, time.Hour, 16)
	a.configure("deny: "+a.cluster.AddInstallerCopy(a.releases[2].Source(image.X86)).ID, "")
	ft.Equal(t, "what goes", a.doomed(), []string{unused})

	ft.Must(t, a.cluster.AddSet(t.Context(), okdsim.Set{Name: "new", AMI: a.cluster.InstallerFilter()}))
	ft.Equal(t, "the set's choice", a.chosen()[0], fallback)
}

func TestHiddenSourceKeepsTheFallback(t *testing.T) {
	a := newAccount(t, 2)
	unused := a.addCopy(0, time.Hour, 16)
	a.addCopy(1, time.Hour, 16)
	a.Configure("clusters: {name: prod, region: eu-west-1, kubeconfigSecret: s, prune: {olderThan: 1m}}")
	for _, c := range a.EC2.Copies(ft.Home) {
		a.EC2.EditImage(c.Ref, func(img *ec2sim.Image) { delete(img.Tags, string(image.MirrorClaim("os"))) })
	}
	a.EC2.EditImage(a.releases[2].Source(image.X86), func(img *ec2sim.Image) { img.Public = false })
	ft.Equal(t, "what goes", a.doomed(), []string{unused})
}

func TestNeverDeletesWhatWouldBeChosen(t *testing.T) {
	seedRapid(t, "200")
	deleted, fellBack := 0, 0
	rapid.Check(t, func(r *rapid.T) {
		wanted := rapid.IntRange(1, len(versions)-1).Draw(r, "stream")
		a := newAccount(t, wanted)
		var ids, targets []string
		for i, release := range a.releases {
			ids = append(ids, release.Source(image.X86).ID)
			if !sometimes(r, "not copied") {
				age := time.Duration(rapid.IntRange(1, 60).Draw(r, "age")) * time.Hour
				ids = append(ids, a.addCopy(i, age, rapid.SampledFrom([]int{16, 16, 16, 200}).Draw(r, "root")))
				if i == wanted {
					targets = append(targets, ids[len(ids)-1])
				}
			}
			if sometimes(r, "installer") {
				ids = append(ids, a.cluster.AddInstallerCopy(release.Source(image.X86)).ID)
			}
		}
		keys := func() string {
			deny := rapid.SliceOfN(rapid.SampledFrom(ids), 0, 3).Draw(r, "deny")
			return fmt.Sprintf("soak: %s, deny: [%s]", rapid.SampledFrom([]string{"0s", "24h"}).Draw(r, "soak"), strings.Join(deny, ", "))
		}
		a.configure(keys(), keys())
		for i, id := range rapid.SliceOfN(rapid.SampledFrom(ids), 1, 2).Draw(r, "sets") {
			ft.Must(t, a.cluster.AddSet(t.Context(), okdsim.Set{Name: fmt.Sprint("s", i), AMI: okd.AMI{ID: id}}))
		}

		doomed := a.doomed()
		deleted += len(doomed)
		for range 3 {
			for _, id := range a.chosen() {
				if slices.Contains(doomed, id) {
					r.Fatalf("%s would be pruned, and is chosen at %s", id, a.Clock.Now())
				} else if !slices.Contains(targets, id) {
					fellBack++
				}
			}
			a.Clock.Advance(time.Duration(rapid.IntRange(1, 20).Draw(r, "hours later")) * time.Hour)
		}
	})
	if deleted == 0 || fellBack == 0 {
		t.Errorf("%d deletions and %d fallbacks, so nothing was shown", deleted, fellBack)
	}
}
