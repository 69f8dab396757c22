package okd_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const launchBlocked = "warning LaunchBlocked a"

func TestReportModeTellsOfDeadMachinesThatItDoesNotDelete(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.settings.Mode = config.Report
	w.copied("now")
	w.add("now")
	w.scale(1)
	w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["copy-now"]}))
	w.wantRun(launchBlocked)
	w.wantText("oc delete machine/a-00001")
}

func TestFailedMachinesAreToldWhileTheSetIsShort(t *testing.T) {
	w := advancedWorld(t, okdsim.OverQuota)
	w.scale(2)
	w.cluster.Fate = nil
	w.pass(sweep)
	w.scale(3)
	w.wantRun(launchBlocked)
	w.wantText("more vCPU capacity")
	w.scale(1)
	w.wantRun(joined...)
}
