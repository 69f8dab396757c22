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

func TestAPausedClusterTellsOfASetThatCannotLaunch(t *testing.T) {
	const paused = "ok Paused cluster"
	w := newWorld(t, okdsim.Options{})
	w.add("now")
	w.patch(okd.Infrastructures, "cluster", annotated(`amiferry/ignore: "true"`))
	w.wantRun(paused)
	w.scale(2)
	w.takeWrites()
	w.wantRun(paused, "attention ImageMissing a")
	w.wantText("InvalidAMIID.NotFound")
	w.wantWrites()
}

func TestWhenThePreviousImageFailsTooTheFindingListsTheChoices(t *testing.T) {
	w := advancedWorld(t, okdsim.KeyUnusable)
	w.copied("ancient")
	w.scale(1)
	w.wantRun(rolledBack[0], deleted, rolledBack[1])
	w.fate(okdsim.KeyUnusable, "copy-now", "copy-old")
	w.wantSweeps(sweep, "attention ImageFailed a", rolledBack[1])
	w.wantText("amiferry rollback a --to " + w.ids["copy-ancient"])
	w.wantVisit(w.rollback("copy-ancient"), "changed RolledBack a >copy-ancient")
}
