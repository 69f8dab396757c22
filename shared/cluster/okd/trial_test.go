package okd_test

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const sweep = 5 * time.Minute

var (
	joined     = []string{"ok NodeJoined a"}
	rolledBack = []string{"changed RolledBack a >copy-old", "warning ImageFailed image"}
)

// fate decides what comes of launching the named images. All others join.
func (w *world) fate(fate okdsim.Fate, names ...string) {
	w.cluster.Fate = func(img image.Image) okdsim.Fate {
		if slices.ContainsFunc(names, func(name string) bool { return w.ids[name] == img.ID }) {
			return fate
		}
		return okdsim.Joins
	}
}

// pass lets time go by, with the controllers at work each minute.
func (w *world) pass(d time.Duration) {
	for ; d > 0; d -= time.Minute {
		w.Clock.Advance(time.Minute)
		_, err := w.cluster.RunMachineAPI(w.t.Context())
		w.must(err)
	}
}

// advancedWorld has the set "a", which amiferry has just moved from copy-old to copy-now.
func advancedWorld(t *testing.T, fate okdsim.Fate) *world {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "now")
	w.add("copy-old")
	w.wantRun(followed...)
	w.fate(fate, "copy-now")
	return w
}

// ownWorld has the set "a" on a person's image.
func ownWorld(t *testing.T, fate okdsim.Fate) *world {
	w := newWorld(t, okdsim.Options{})
	w.image("mine", nil)
	w.add("mine")
	w.fate(fate, "mine")
	return w
}

func TestWhatCountsAgainstAnImage(t *testing.T) {
	const failed, blocked = "attention ImageFailed a", "warning LaunchBlocked a"
	refused := func(message string) func(*world) {
		return func(w *world) {
			w.must(w.cluster.Client.PatchStatus(w.t.Context(), okd.Machines, "a-00001", okdsim.Object("status: {errorMessage: %q}", message)))
		}
	}
	ended := func(reason string) func(*world) {
		return func(w *world) {
			machines, err := w.cluster.Machines(w.t.Context())
			w.must(err)
			w.EC2.Terminate(path.Base(machines[0].Spec.ProviderID), reason)
			w.must(w.cluster.Client.PatchStatus(w.t.Context(), okd.Machines, "a-00001", okdsim.Object("status: {phase: Failed, errorMessage: Instance is in a terminated state}")))
		}
	}
	for _, tc := range []struct {
		fate        okdsim.Fate
		then        func(*world)
		want, words string
	}{
		{okdsim.KeyUnusable, nil, failed, "can't find created instance. EC2 says of i-"},
		{okdsim.NeverJoins, ended("Client.InternalError: Client error on launch"), failed, "Client error on launch"},
		{okdsim.OverQuota, refused("error launching instance: In order to use this AWS Marketplace product you need to accept terms and subscribe"), failed, "accept terms"},
		{okdsim.OverQuota, refused("error launching instance: Volume of size 15GB is smaller than  snapshot 'snap-1', expect size >= 30GB"), failed, "15GB"},
		{okdsim.OverQuota, nil, blocked, "more vCPU capacity"},
		{okdsim.NoCapacity, nil, blocked, "InsufficientInstanceCapacity"},
		{okdsim.SpotReclaimed, nil, blocked, "Server.SpotInstanceTermination"},
		{okdsim.NeverJoins, ended("Client.UserInitiatedShutdown: User initiated shutdown"), blocked, "User initiated"},
		{okdsim.NeverJoins, ended("Client.VolumeLimitExceeded: Volume limit exceeded"), blocked, "Volume limit"},
		{okdsim.OverQuota, refused("error getting blockDeviceMappings: error describing AMI: RequestLimitExceeded"), blocked, "RequestLimitExceeded"},
		{okdsim.OverQuota, refused("error getting subnet IDs: no subnet IDs were found"), blocked, "no subnet"},
		{okdsim.KeyUnusable, func(w *world) { w.Clock.Advance(2 * time.Hour) }, blocked, "the cause is not known"},
	} {
		t.Run(tc.words, func(t *testing.T) {
			w := ownWorld(t, tc.fate)
			w.scale(1)
			if tc.then != nil {
				tc.then(w)
			}
			w.wantVisit(fleet.Visit{DryRun: true}, tc.want)
			w.wantRun(tc.want)
			w.wantText(tc.words)
			w.wantSettled()
		})
	}
}

func TestOKSaysWhatIsKnown(t *testing.T) {
	w := advancedWorld(t, okdsim.Joins)
	w.cluster.JoinTime = 4 * time.Minute
	w.wantRun(inOrder...)
	w.wantText("No node has booted it yet.")
	since := w.Clock.Now().Format(time.RFC3339)
	w.scale(2)
	w.pass(time.Minute)
	w.wantRun(inOrder...)
	w.wantText("Machines starting: 2, since " + since)
	w.pass(sweep)
	w.wantRun(joined...)
}

func TestMachinesThatNeverJoin(t *testing.T) {
	for name, tc := range map[string]struct {
		replicas int
		setup    func(*world)
		// failsAt is the first sweep that knows, or 0 for none.
		failsAt time.Duration
	}{
		"left alone":                 {1, func(*world) {}, 20 * time.Minute},
		"replaced by a health check": {1, func(w *world) { w.cluster.HealthCheck = true }, 20 * time.Minute},
		"three replaced at once":     {3, func(w *world) { w.cluster.HealthCheck = true }, 10 * time.Minute},
		"scaled away while young":    {3, func(w *world) { w.pass(3 * time.Minute); w.visit(fleet.Visit{}); w.scale(0) }, 0},
		"unseen for long, so it may have": {1, func(w *world) {
			w.pass(11 * time.Minute)
			w.visit(fleet.Visit{})
			w.scale(0)
			w.Clock.Advance(time.Hour)
		}, 0},
		"the first of them lost the ledger": {1, func(w *world) { w.cluster.HealthCheck = true; w.pass(11 * time.Minute); w.Ledger.Wipe() }, 20 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := ownWorld(t, okdsim.NeverJoins)
			w.scale(tc.replicas)
			w.wantRun(override...)
			tc.setup(w)
			for at := sweep; at <= cmp.Or(tc.failsAt, time.Hour); at += sweep {
				w.pass(sweep)
				if at == tc.failsAt {
					w.wantRun("attention NodeNotJoined a")
				} else {
					w.wantRun(override...)
				}
			}
		})
	}
}

func TestDeathIsSeenAfterAHealthCheckRemovedTheMachine(t *testing.T) {
	w := ownWorld(t, okdsim.NeverJoins)
	w.scale(1)
	w.wantRun(override...)
	machines, err := w.cluster.Machines(t.Context())
	w.must(err)
	w.EC2.Terminate(path.Base(machines[0].Spec.ProviderID), "Client.InternalError: Client error on launch")
	w.must(w.cluster.Client.Delete(t.Context(), okd.Machines, machines[0].Name, nil))
	w.wantRun("attention ImageFailed a")
}

func TestWaitForCapacityIsNotTimeToJoin(t *testing.T) {
	w := advancedWorld(t, okdsim.NoCapacity)
	w.cluster.JoinTime = 7 * time.Minute
	w.scale(1)
	w.pass(time.Hour)
	w.wantRun("warning LaunchBlocked a")
	w.cluster.Fate = nil
	w.pass(sweep)
	w.wantRun(inOrder...)
	w.pass(sweep)
	w.wantRun(joined...)
}

func TestOneNodeClearsAnImageForGood(t *testing.T) {
	w := advancedWorld(t, okdsim.Joins)
	w.scale(1)
	w.takeWrites()
	w.wantRun(joined...)
	w.wantWrites("PATCH machinesets")
	w.wantSettled()
	w.scale(0)
	w.Ledger.Wipe()
	w.fate(okdsim.KeyUnusable, "copy-now")
	w.scale(1)
	w.wantRun("warning LaunchBlocked a")
	w.wantText("Client.InvalidKMSKey.InvalidState")
	w.wantImage("copy-now")
}

func TestVerdictWhereNothingMayBeWritten(t *testing.T) {
	for name, limit := range map[string]func(*world){
		"report":  func(w *world) { w.settings.Mode = config.Report },
		"propose": func(w *world) { w.settings.Mode = config.Propose },
		"GitOps":  func(w *world) { w.patch(okd.MachineSets, "a", labelled("kustomize.toolkit.fluxcd.io/name: x")) },
		"paused":  func(w *world) { w.patch(okd.Infrastructures, "cluster", annotated(`amiferry/ignore: "true"`)) },
	} {
		for fate, want := range map[okdsim.Fate]string{okdsim.Joins: "ok NodeJoined a", okdsim.KeyUnusable: "attention"} {
			t.Run(name+", "+want, func(t *testing.T) {
				w := advancedWorld(t, fate)
				limit(w)
				w.scale(1)
				w.takeWrites()
				w.visit(fleet.Visit{})
				w.scale(0)
				if lines := w.visit(fleet.Visit{}); !strings.HasPrefix(lines[len(lines)-1], want) {
					t.Errorf("with the Machine gone, got %v", lines)
				}
				w.wantWrites()
			})
		}
	}
}

func TestFailedAdvanceIsUndoneOnce(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("old", "now", "next")
	w.add("copy-old")
	w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "idle", AMI: okd.AMI{ID: w.ids["copy-old"]}}))
	w.wantRun(followed[0], "changed NewRelease idle >copy-now")
	w.fate(okdsim.KeyUnusable, "copy-now")
	w.scale(1)
	w.wantVisit(fleet.Visit{DryRun: true}, "planned RolledBack a >copy-old", "planned RolledBack idle >copy-old", "planned FailedMachineDeleted machine")
	w.wantRun(rolledBack[0], "changed RolledBack idle >copy-old", deleted, rolledBack[1])
	w.wantText("Client.InvalidKMSKey.InvalidState")
	w.wantText("amiferry adopt a idle")

	w.Ledger.Wipe()
	w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: "new", AMI: okd.AMI{ID: w.ids["copy-old"]}}))
	w.wantRun("ok RolledBack a", "ok RolledBack idle", "ok ImageFailed new", rolledBack[1])
	w.must(w.cluster.Client.Delete(t.Context(), okd.MachineSets, "new", nil))
	w.wantSettled()

	w.wantVisit(w.adopt(), followed...)
	w.wantRun(inOrder[0], "ok RolledBack idle")
	w.scale(1)
	w.wantRun("attention ImageFailed a", "ok RolledBack idle", rolledBack[1])
	w.wantText("does not do so again")

	w.moveStream("next")
	w.wantRun("changed NewRelease a >copy-next", "changed NewRelease idle >copy-next", deleted)
}

func TestTryingAgainOnceTheCauseIsRemoved(t *testing.T) {
	w := advancedWorld(t, okdsim.NeverJoins)
	w.scale(1)
	w.pass(20 * time.Minute)
	w.wantRun(rolledBack[0], "attention FailedMachineKept machine", rolledBack[1])
	w.cluster.Fate = nil
	w.wantVisit(w.adopt(), followed[0], "warning LaunchBlocked a")
	w.scale(2)
	w.wantRun("warning LaunchBlocked a") // the Machine that never joined still takes a replica
	w.scale(1)
	w.wantRun(joined...)
}

func TestWhatIsNotUndone(t *testing.T) {
	for words, arrange := range map[string]func(*world){
		"rollbackOnFailure is off": func(w *world) { w.settings.RollbackOnFailure = new(false) },
		"is denied":                func(w *world) { w.settings.Deny = []string{w.ids["old"]} },
		"does not exist":           func(w *world) { w.EC2.Deregister(w.local("copy-old")) },
		"has given no node": func(w *world) { // a repair
			w.must(w.cluster.SetAMI(w.t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
			w.wantRun(repaired...)
			w.patch(okd.MachineSets, "a", annotated(`amiferry/previous: '{"id": "%s"}'`, w.ids["copy-old"]))
		},
	} {
		t.Run(words, func(t *testing.T) {
			w := advancedWorld(t, okdsim.KeyUnusable)
			arrange(w)
			w.scale(1)
			w.wantRun("attention ImageFailed a")
			w.wantText(words)
			w.wantImage("copy-now")
		})
	}
	t.Run("the mere absence of nodes", func(t *testing.T) {
		w := advancedWorld(t, okdsim.KeyUnusable)
		w.Clock.Advance(30 * 24 * time.Hour)
		w.wantRun(inOrder...)
	})
}

func TestRepairAvoidsAnImageThatFailed(t *testing.T) {
	for want, arrange := range map[string]func(*world){
		"copy-old":      func(*world) {},
		"installer-now": func(w *world) { w.installed("now") },
		"copy-now":      func(w *world) { w.settings.Deny = []string{w.ids["old"]} },
	} {
		t.Run(want, func(t *testing.T) {
			w := advancedWorld(t, okdsim.KeyUnusable)
			w.scale(1)
			w.wantRun(rolledBack[0], deleted, rolledBack[1])
			arrange(w)
			w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
			w.visit(fleet.Visit{})
			w.wantImage(want)
			w.wantSettled()
		})
	}
}

func TestAReleaseAheadOfTheStreamIsNoWayOut(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now", "next")
	w.add("copy-now")
	w.fate(okdsim.KeyUnusable, "copy-now")
	w.scale(1)
	w.visit(fleet.Visit{})
	w.must(w.cluster.SetAMI(t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
	w.visit(fleet.Visit{})
	w.wantImage("copy-now")
}

func TestTheDuplicateOfAFailedCopyIsNoFallback(t *testing.T) {
	w := advancedWorld(t, okdsim.KeyUnusable)
	var twin ec2sim.Image
	w.EC2.EditImage(w.local("copy-now"), func(img *ec2sim.Image) { twin = *img })
	twin.ID, twin.Created = "", w.Clock.Now()
	w.EC2.AddImage(twin)
	w.settings.Deny = []string{w.ids["next"]}
	w.moveStream("next")
	w.scale(1)
	w.visit(fleet.Visit{})
	w.wantImage("copy-old")
}

func TestMachinesThatBlockRecovery(t *testing.T) {
	failedOnMine := func(w *world) {
		w.image("mine", nil)
		w.add("mine")
		w.fate(okdsim.SpotReclaimed, "mine")
		w.scale(1)
		w.must(w.cluster.SetAMI(w.t.Context(), "a", okd.AMI{ID: w.ids["now"]}))
	}
	for name, tc := range map[string]struct {
		arrange func(*world)
		want    string
	}{
		"terminated": {failedOnMine, deleted},
		"forgotten":  {func(w *world) { failedOnMine(w); w.Clock.Advance(2 * time.Hour) }, deleted},
		"alive": {func(w *world) {
			failedOnMine(w)
			id := w.EC2.AddInstance(ec2sim.Instance{Region: w.cluster.Region, State: "stopped"})
			w.must(w.cluster.Client.PatchStatus(w.t.Context(), okd.Machines, "a-00001", okdsim.Object("status: {providerStatus: {instanceId: %s}}", id)))
			w.Clock.Advance(2 * time.Hour)
		}, "attention FailedMachineKept machine"},
		"the look-up fails": {func(w *world) {
			failedOnMine(w)
			w.Clock.Advance(2 * time.Hour)
			calls := 0
			w.EC2.Around = func(call ec2sim.Call, run func() error) error {
				if call.Action == "DescribeInstances" {
					calls++
				}
				if call.Action == "DescribeInstances" && calls > 2 { // the first two confirm the account
					return ec2sim.ErrDenied
				}
				return run()
			}
		}, "waiting FailedMachineKept machine"},
		"frozen": {func(w *world) {
			w.addAMI(w.cluster.InstallerFilter())
			w.must(w.cluster.AddFrozenMachine(w.t.Context(), "a"))
		}, deleted},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, okdsim.Options{})
			w.copied("now")
			tc.arrange(w)
			lines := w.visit(fleet.Visit{})
			machines, err := w.cluster.Machines(t.Context())
			w.must(err)
			if !slices.Equal(lines[1:], []string{tc.want}) || (len(machines) == 0) != (tc.want == deleted) {
				t.Errorf("got %v with %d Machines left, want %s", lines, len(machines), tc.want)
			}
		})
	}
}

func TestPlanListsWhatFollowsTheCopy(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.add("now")
	w.scale(1)
	w.wantVisit(fleet.Visit{DryRun: true}, "planned CopyPlanned copy", "planned FailedMachineDeleted machine", "planned CopyPlanned a")
	w.settings.Mode = config.Propose
	w.wantVisit(fleet.Visit{DryRun: true}, "planned CopyPlanned copy", "planned EditProposed a", "planned CopyPlanned a")
	w.wantRun(copying...)
}
