package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

const nextRelease = "9.0.20250910-0"

// stagedEstate has two working clusters whose streams have just moved. Their Machine APIs run as time passes.
func stagedEstate(t *testing.T, stagingSettings, prodSettings string, fate okdsim.Fate) *estate {
	e := newEstate(t, "")
	e.run(0, "apply --yes")
	next, err := okdsim.Publish(e.EC2, okdsim.Stream(nextRelease))
	programs.Must(t, err)
	for _, c := range []*rig.Cluster{e.staging, e.prod} {
		programs.Must(t, errors.Join(e.Launch(t.Context(), c), c.SetStream(t.Context(), next.JSON)))
		c.JoinTime, c.Fate = 4*time.Minute, func(image.Image) okdsim.Fate { return fate }
		e.runMachineAPI(c)
	}
	e.write("amiferry.yaml", fmt.Sprintf(`region: eu-west-1
clusters:
- {name: staging, kubeconfigSecret: staging, %s}
- {name: prod, kubeconfigSecret: prod, %s}
`, stagingSettings, prodSettings))
	return e
}

// wantStages checks the next release's row in amiferry status, with the local ledger lost.
func (e *estate) wantStages(exit int, staging, prod string) {
	e.t.Helper()
	e.t.Setenv("XDG_STATE_HOME", e.t.TempDir())
	const nodes = `(, \d+ of \d+)?`
	if out := e.run(exit, "status"); !regexp.MustCompile(`(?m)^` + nextRelease + ` +x86_64 +` + staging + nodes + ` +` + prod + nodes + `$`).MatchString(out) {
		e.t.Errorf("want %s and %s in:\n%s", staging, prod, out)
	}
}

func TestOneApplyTakesAReleaseThroughBothClusters(t *testing.T) {
	e := stagedEstate(t, "", "after: [staging], canary: false", okdsim.Joins)
	e.wantStages(2, "copying", "copying")
	e.run(0, "apply --yes", "waiting for a canary")
	e.wantStages(0, "joined", "untried")
	if machines, _ := e.staging.Machines(t.Context()); len(machines) != 1 || len(e.staging.Standalone) != 1 {
		t.Errorf("staging made the canaries %v, and has the Machines %v", e.staging.Standalone, machines)
	}
}

func TestSkipGatesIsTheWayOut(t *testing.T) {
	e := stagedEstate(t, "canary: true", "after: [staging]", okdsim.NeverJoins)
	e.run(2, "apply --yes", "ImageFailed", "FailedEarlier", "amiferry apply --skip-gates --cluster prod")
	e.wantStages(2, "failed", "held: failed in staging")
	e.run(1, "apply --yes --skip-gates", "--cluster")
	e.run(0, "apply --skip-gates --cluster prod", "GatesSkipped")

	var s status.Status
	programs.Must(t, json.Unmarshal([]byte(e.run(2, "status -o json")), &s))
	if len(s.Changes) != 1 || s.Changes[0].Reason != finding.GatesSkipped {
		t.Errorf("history: %+v", s.Changes)
	}
	want := rollout.Progress{Release: rollout.Release{Line: "coreos", Version: nextRelease, Arch: image.X86}, Standing: rollout.Standing{Stage: rollout.Untried}, Wanted: true}
	if len(s.Rollouts) != 2 || !slices.ContainsFunc(s.Rollouts[1].Releases, func(p status.Release) bool { return cmp.Equal(p.Progress, want) }) {
		t.Errorf("rollouts: %+v", s.Rollouts)
	}
}

func TestStatusSaysWhenAReleaseGoesOn(t *testing.T) {
	e := stagedEstate(t, "soak: 24h", `canary: false, window: {from: "22:00", to: "02:00", timeZone: Asia/Tokyo}`, okdsim.Joins)
	e.run(2, "apply --yes", "WindowClosed")
	e.wantStages(2, `soaking until Wed Sep 2 09:\d\d UTC`, "window opens Tue Sep 1 22:00 JST")

	delete(e.secrets, "prod")
	e.wantStages(2, "soaking until.*", "unknown")
}

func TestRolloutDemo(t *testing.T) {
	out := newLaptop(t).run(0, "demo rollout", "3 canaries were made, and 0 are left")
	if !regexp.MustCompile(`9.0.20250910-0 +x86_64 +joined, 0 of 1 +joined, 1 of 2\n9.0.20250710-0 +x86_64 +failed +-\n`).MatchString(out) {
		t.Errorf("the good release is not in both clusters, or the bad one got past staging:\n%s", out)
	}
}

func TestAReleaseThatFailedEarlierNeedsNothingDone(t *testing.T) {
	e := stagedEstate(t, "canary: true", "after: [staging]", okdsim.NeverJoins)
	e.run(2, "apply --yes")
	var s status.Status
	programs.Must(t, json.Unmarshal([]byte(e.run(2, "status -o json")), &s))
	const want = `Doing nothing is safe: worker keeps its present image. The rollout goes on when this cluster is offered a release that has worked in staging.
Only if you know that the fault lies in staging alone, move this cluster all the same:
amiferry apply --skip-gates --cluster prod`
	if !slices.ContainsFunc(s.Findings, func(f finding.Finding) bool { return f.Reason == finding.FailedEarlier && f.Next == want }) {
		t.Errorf("findings: %+v", s.Findings)
	}
	// The row agrees with the mail, which says that the image needs a person.
	if set := s.Sets[0]; set.Cluster != "staging" || set.State != finding.Attention || set.Reason != finding.ImageFailed {
		t.Errorf("sets: %+v", s.Sets)
	}
}
