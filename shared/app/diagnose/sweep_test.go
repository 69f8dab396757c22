package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

func TestAFailedLaunchClearsNothingThatOnlyASweepSees(t *testing.T) {
	cfg, err := config.Parse("test", []byte("{region: eu-west-1, deny: ["+noENA+"], clusters: [{name: "+cluster+", kind: kops, maxAge: 90d}]}"))
	programs.Must(t, err)
	r := world(cfg, rig.Region, noENA, kopsTags)
	r.EC2.EditImage(image.Ref{Region: rig.Region, ID: noENA}, func(img *ec2sim.Image) { img.ENA = true })
	old := nodesim.Publish(r.EC2, rig.Region, "base", r.Clock.Now().AddDate(-1, 0, 0))
	nodesim.Add(r.EC2, nodesim.Group{Platform: inventory.Kops, Region: rig.Region, Cluster: cluster, Name: "nodes", Image: old, Count: 1})
	_, err = r.Sweep(t.Context())
	programs.Must(t, err)
	wantOne(t, []string{strings.Join(deliver(t, r), "")}, "which is denied", "over the maxAge")

	r.Clock.Advance(time.Minute)
	wantOne(t, deliver(t, r, sample(t, "asg-launch-unsuccessful.json")))
}
