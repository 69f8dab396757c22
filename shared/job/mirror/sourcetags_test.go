package mirror_test

import (
	"testing"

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
