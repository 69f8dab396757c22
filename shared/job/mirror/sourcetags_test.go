package mirror_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestCopiesInEveryAccountGetTheListedTagsOfTheirSource(t *testing.T) {
	w := world{World: ft.New(t, `{copies: {sourceTags: [commit, absent]}, mirrors: [{name: os, source: %s, regions: [eu-west-1], accounts: ["%s", "%s"]}]}`, hubsImages, ec2sim.Account, prod)}
	source := w.Release("os-1", func(img *ec2sim.Image) {
		img.Public, img.Owner, img.Tags = false, ec2sim.Account, map[string]string{"commit": "9fceb02", "builder": "ci"}
	})
	w.Settle()
	w.Settle()
	for _, account := range []string{ec2sim.Account, prod} {
		tags := w.copyIn(account, source.Ref).Tags
		if _, absent := tags["absent"]; tags["commit"] != "9fceb02" || tags["builder"] != "" || absent {
			t.Errorf("the copy in %s has %v", account, tags)
		}
	}
}

func TestCopiesGetTheTagsThatTheirSourceGetsLater(t *testing.T) {
	w := world{World: ft.New(t, `{copies: {sourceTags: [commit]}, mirrors: [{name: os, source: %s, regions: [eu-west-1], accounts: ["%s", "%s"]}]}`, hubsImages, ec2sim.Account, prod)}
	source := w.Release("os-1", func(img *ec2sim.Image) { img.Public, img.Owner = false, ec2sim.Account })
	w.Settle()
	w.Settle()
	ft.Must(t, w.Jobs().Account.Tag(t.Context(), source.Region, map[string]string{"commit": "9fceb02", "builder": "ci"}, source.ID))
	w.Tick()
	for account, member := range map[string]string{ec2sim.Account: "", prod: prod} {
		c := w.copyIn(account, source.Ref)
		snapshots, err := w.Organization(env.CLI).In(member).Account.OwnSnapshots(t.Context(), c.Region, cloud.Filter{Name: "tag:commit", Values: []string{"9fceb02"}})
		if c.Tags["commit"] != "9fceb02" || c.Tags["builder"] != "" || len(snapshots) != len(c.Snapshots) || err != nil {
			t.Errorf("the copy in %s has %v, and %d tagged snapshots: %v", account, c.Tags, len(snapshots), err)
		}
	}
	w.EC2.TakeCalls()
	w.Tick()
	ft.Equal(t, "the writes of the next sweep", len(w.EC2.TakeCalls().Writes()), 0)
}

func TestACopyOfNoMirrorGetsThoseThatCameWhileItWasMade(t *testing.T) {
	w := ft.New(t, `copies: {sourceTags: [commit]}`)
	source := w.Release("os-1", func(img *ec2sim.Image) { img.Public, img.Owner = false, ec2sim.Account })
	req := copies.Request{Source: source.Ref, Regions: []string{ft.Home}, Claim: image.ManualClaim}
	w.Jobs().Copies.Ensure(t.Context(), req)
	ft.Must(t, w.Jobs().Account.Tag(t.Context(), source.Region, map[string]string{"commit": "9fceb02"}, source.ID))
	w.Settle()
	ft.Equal(t, "commit", w.CopyOf(source.Ref, ft.Home).Tags["commit"], "9fceb02")
}
