package cluster_test

import (
	"net/http"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// repairContract is for OKD's sets of either API.
var repairContract = map[string]func(*estate){
	"a repair passes a window, is told of once, and then left alone": func(e *estate) {
		e.settings().Window = &config.Window{From: "03:00", To: "04:00"}
		e.loseImage()
		e.sweeps(3)
		e.repaired()
		e.writes()
		e.sweeps(2)
		rigtest.Equal(e.T, "writes", e.writes(), 0)
	},
	"a dry run of a repair writes nothing": func(e *estate) {
		e.readyForARepair()
		e.writes()
		e.finds(e.visit("prod", fleet.Visit{DryRun: true}), finding.Planned, finding.ImageMissing)
		rigtest.Equal(e.T, "writes", e.writes(), 0)
	},
	"a repair that loses its answers is told of once": func(e *estate) {
		e.server().LoseAnswer = func(method string) bool { return method != http.MethodGet }
		e.loseImage()
		e.sweeps(4)
		e.repaired()
	},
	"a repair's conflict that lasts needs attention": func(e *estate) {
		e.readyForARepair()
		e.store.contend(true)
		e.finds(e.sweeps(3), finding.Attention, finding.WriteConflict)
		e.store.contend(false)
		e.sweeps(1)
		e.repaired()
	},
}

func TestContractOfRepairs(t *testing.T) {
	for name, play := range repairContract {
		t.Run(name, func(t *testing.T) { play(newEstate(t, config.OKD)) })
	}
}

func (s okdSite) installerCopy() string { return s.installed }

// loseImage leaves prod's "a" unable to launch, with release 1 as the image to repair it with.
func (e *estate) loseImage() {
	e.publish(1, false)
	e.EC2.Deregister(image.Ref{Region: rig.Region, ID: e.prod.(interface{ installerCopy() string }).installerCopy()})
}

// readyForARepair is loseImage, and a copy that is ready for the next run.
func (e *estate) readyForARepair() {
	e.loseImage()
	e.Tick()
	e.Clock.Advance(e.EC2.CopyTime)
}

func (e *estate) repaired() {
	e.T.Helper()
	e.names(e.prod, 1)
	e.toldOnce(finding.ImageMissing)
}
