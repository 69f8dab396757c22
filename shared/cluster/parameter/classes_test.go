package parameter_test

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/parameter"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// classWorld has the Karpenter cluster prod, whose class "default" selects its parameter. That holds build 1.
type classWorld struct {
	*world
	eks rig.EKS
}

func newClassWorld(t *testing.T, keys string) classWorld {
	w := classWorld{world: &world{World: rigtest.New(t, cis), bad: map[string]bool{}}}
	w.build("1")
	w.Settle()
	w.Configure("%s\nclusters: [{name: prod, kind: karpenter, region: eu-west-1, eksCluster: prod, publish: {cis: /prod}, %s}]", cis, keys)
	w.EC2.SetParameter(rig.Region, x86, w.id("1"))
	aws := &ks.AWS{EC2: w.EC2, Region: rig.Region}
	aws.Release("al2023@v20260101", "1.34")
	var err error
	w.eks, err = w.InstallKarpenter(t.Context(), "prod", aws)
	rigtest.Must(t, err)
	w.eks.Fate = func(img image.Image) ks.Fate {
		return map[bool]ks.Fate{true: ks.NeverRegisters}[w.bad[w.version(img.ID)]]
	}
	rigtest.Must(t, errors.Join(
		w.eks.AddClass(t.Context(), ks.Class{Name: "default", Terms: []ks.Term{{SSMParameter: x86}}}),
		w.eks.AddPool(t.Context(), ks.Pool{Name: "general", Class: "default", Nodes: 2, Budgets: []ks.Budget{{Nodes: "100%"}}})))
	w.run(2)
	return w
}

// run lets Karpenter act before each sweep.
func (w classWorld) run(sweeps int) (last []finding.Finding) {
	for range sweeps {
		rigtest.Must(w.T, w.eks.Run(w.T.Context()))
		last = w.sweeps(1)
	}
	return last
}

func (w classWorld) adopt() {
	w.finds(w.command(rollout.Adopt, "", "default"), "changed Adopted", "changed Adopted")
}

func TestAPathThatAClassSelectsFollowsItsRules(t *testing.T) {
	w := newClassWorld(t, "mode: follow")
	w.build("2")
	rigtest.Says(t, w.run(7), "warning EditProposed", "adopt default")
	w.finds(w.command(rollout.Adopt, "", "/prod"), "attention NotDone")
	w.holds(x86, "1")
	w.adopt()
	w.run(4)
	w.holds(x86, "2")

	// Going back replaces working nodes, so it is a person's to do.
	w.give(control.Deny, "cis@2")
	rigtest.Says(t, w.run(1), "attention ImageDenied", "rollback "+x86)
	w.holds(x86, "2")
	w.command(rollout.Rollback, "", "default", "typo")
	w.holds(x86, "2")
	rigtest.Says(t, w.command(rollout.Rollback, "", "default"), "changed RolledBack", "2 in all")
	w.holds(x86, "1")
}

func TestProposeModeReplacesNoNode(t *testing.T) {
	w := newClassWorld(t, "mode: propose")
	w.build("2")
	w.finds(w.run(4), "warning EditProposed")
	w.holds(x86, "1")
}

func TestTheClasssCanaryKeepsABadBuildOut(t *testing.T) {
	w := newClassWorld(t, "mode: follow")
	w.adopt()
	w.bad["2"] = true
	w.build("2")
	for range 12 {
		w.run(1)
		w.holds(x86, "1")
	}
	w.finds(w.run(1), "warning ImageFailed")
}

func TestWithNoCanaryABadBuildIsTakenBack(t *testing.T) {
	w := newClassWorld(t, "mode: follow, canary: false")
	w.adopt()
	w.bad["2"] = true
	w.build("2")
	w.run(3)
	w.holds(x86, "2")
	w.run(12)
	w.holds(x86, "1")
}

func TestNothingIsWrittenWhileItsClassCannotBeRead(t *testing.T) {
	w := newClassWorld(t, "mode: follow, canary: false")
	w.adopt()
	w.build("2")
	w.run(5)
	w.eks.API.Before = func(kubesim.Request) error { return errors.New("down") }
	w.give(control.Deny, "cis@2")
	w.follow("3")
	w.holds(x86, "2")
}

func TestAClassThatSelectsOtherImagesTooIsProtected(t *testing.T) {
	w := newClassWorld(t, "mode: follow, canary: false")
	w.adopt()
	rigtest.Must(t, w.eks.AddClass(t.Context(), ks.Class{Name: "mixed", Terms: []ks.Term{{SSMParameter: x86}, {Name: "other-*"}}}))
	w.build("2")
	w.finds(w.run(4), "warning EditProposed")
	w.holds(x86, "1")
}

func TestEachKindOfNodeNeedsItsCanary(t *testing.T) {
	w := newClassWorld(t, "mode: follow")
	w.build("2")
	w.run(6) // a plain canary passes
	w.bad["2"] = true
	rigtest.Must(t, w.eks.AddPool(t.Context(), ks.Pool{Name: "gpu", Class: "default", Variant: ks.X86Nvidia, Nodes: 1}))
	rigtest.Must(t, w.eks.Run(t.Context()))
	w.adopt()
	for range 4 {
		w.run(1)
		w.holds(x86, "1")
	}
}

// withArm gives the cluster's classes to come an arm64 parameter too, and the mirror a second build of both.
func (w classWorld) withArm() {
	w.buildFor(image.Arm, "1")
	w.run(4)
	for _, c := range w.EC2.Copies(rig.Region) {
		if c.Arch == image.Arm {
			w.EC2.SetParameter(rig.Region, "/prod/arm64", c.ID)
		}
	}
	rigtest.Must(w.T, errors.Join(
		w.eks.AddClass(w.T.Context(), ks.Class{Name: "both", Terms: []ks.Term{{SSMParameter: x86}, {SSMParameter: "/prod/arm64"}}}),
		w.eks.AddPool(w.T.Context(), ks.Pool{Name: "both", Class: "both", Nodes: 1})))
	w.run(2)
	w.buildFor(image.Arm, "2")
	w.build("2")
}

func TestAnArchitectureThatNoPoolRunsHoldsNothing(t *testing.T) {
	w := newClassWorld(t, "mode: follow")
	w.withArm()
	w.command(rollout.Adopt, "", "default", "both")
	w.run(8)
	w.holds(x86, "2")
	w.holds("/prod/arm64", "2")
	arm := w.visit(fleet.Visit{DryRun: true}).Report("prod").Of(rollout.Release{Line: "cis", Version: "cis@2", Arch: image.Arm})
	rigtest.Equal(t, "it vouches for arm64", arm.Joined, false)
}

func TestOneArchitectureOfAClassNeverMovesAlone(t *testing.T) {
	w := newClassWorld(t, "mode: follow, canary: false")
	w.withArm()
	w.command(rollout.Adopt, "", "both")
	w.run(5)
	w.holds(x86, "1")
	w.holds("/prod/arm64", "1")
}

func TestACommandThatReadsNoClassDoesNotForgetOne(t *testing.T) {
	w := newClassWorld(t, "mode: follow, canary: false")
	w.adopt()
	w.build("2")
	w.run(5)
	w.settings().Kind = config.EKS
	// This is what kind eks makes of a command for node groups alone.
	req := cluster.Request{Settings: *w.settings()}
	_, err := parameter.Publisher{Mirrors: w.Fleet().Jobs(req.Settings).Mirrors}.Command(t.Context(), req,
		rollout.Command{Verb: rollout.Adopt, Names: []string{"nodegroup/general"}}, cluster.Outcome{Releases: []rollout.Progress{}})
	rigtest.Must(t, err)
	w.settings().Kind = config.Karpenter
	w.eks.API.Before = func(kubesim.Request) error { return errors.New("down") }
	w.give(control.Deny, "cis@2")
	w.sweeps(1)
	w.holds(x86, "2")
}

func TestAnArchitectureThatNoPoolRunsNeedsItsOwnEvidence(t *testing.T) {
	w := newClassWorld(t, "mode: follow")
	w.withArm()
	w.staging = w.install("staging")
	w.Configure("%s\nclusters: [%s, {name: prod, kind: karpenter, region: eu-west-1, eksCluster: prod, publish: {cis: /prod}, mode: follow, after: [staging]}]", cis, staging)
	rigtest.Must(t, w.eks.Client.Delete(t.Context(), ks.Classes, "default", nil))
	w.command(rollout.Adopt, "", "both")
	w.finds(w.run(12), "ok Published", "waiting AwaitingCluster")
	w.holds(x86, "2")
	w.holds("/prod/arm64", "1")
	rigtest.Equal(t, "the stage", w.stage("2").Stage, rollout.Joined)

	// Its first arm64 node is on the earlier build, which is no rollback.
	rigtest.Must(t, w.eks.AddPool(t.Context(), ks.Pool{Name: "arm", Class: "both", Variant: ks.Arm, Nodes: 1}))
	w.run(3)
	rigtest.Equal(t, "given up", w.stage("2").GivenUp(), false)
	w.holds("/prod/arm64", "1")
}

// newEKSWorld has the cluster prod of kind eks, with no Karpenter and no route to its API server.
func newEKSWorld(t *testing.T) (*world, *groupsim.Sim) {
	w := &world{World: rigtest.New(t, cis)}
	w.Configure("%s\nclusters: [{name: prod, kind: eks, region: eu-west-1, eksCluster: prod, publish: {cis: /prod}}]", cis)
	eks := w.NodeGroups(&ks.AWS{EC2: w.EC2, Region: rig.Region})
	eks.Add(groupsim.Cluster{Name: "prod", Version: "1.34"})
	return w, eks
}

func TestEKSTellsTheControlPlanesVersion(t *testing.T) {
	w, _ := newEKSWorld(t)
	w.follow("eks-1.34-1")
	w.holds(x86, "1")
	w.finds(w.follow("eks-1.35-2"), "warning KubernetesMismatch")
	w.holds(x86, "1")
}

func TestOnlyARollbackGoesOnWhileThatVersionIsUnknown(t *testing.T) {
	w, eks := newEKSWorld(t)
	w.follow("1")
	w.follow("2")
	eks.Around = func(call groupsim.Call, run func() error) error {
		if call.Action == groupsim.DescribeCluster {
			return &ec2sim.Error{Status: http.StatusForbidden, Code: "AccessDeniedException"}
		}
		return run()
	}
	w.finds(w.follow("3"), "attention AWSAccessDenied")
	w.holds(x86, "2")
	w.command(rollout.Rollback, "", x86)
	w.holds(x86, "1")
}

func TestADeniedImageThatIsGoneBreaksTheParameter(t *testing.T) {
	w := newClassWorld(t, "mode: follow")
	id, object := w.id("1"), "parameter/"+rig.Region+x86
	w.settings().Deny = []string{id}
	rigtest.Equal(t, "broken while its image launches", w.visit(fleet.Visit{}).Broken[object], false)

	w.EC2.Deregister(image.Ref{Region: rig.Region, ID: id})
	out := w.visit(fleet.Visit{})
	rigtest.Says(t, out.Findings, "attention ImageDenied", "launches from it fail")
	rigtest.Equal(t, "broken", out.Broken[object], true)
}

// A write to a parameter does not reset a pool's NodeRegistrationHealthy, as an edit of its class would.
func TestAPoolsEarlierFailureIsNotHeldAgainstTheNextBuild(t *testing.T) {
	for name, tc := range map[string]struct {
		keys, want string
		bad        bool
	}{
		"a good one":          {"mode: follow, canary: false", "3", false},
		"with a canary":       {"mode: follow", "3", false},
		"another that is bad": {"mode: follow, canary: false", "1", true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newClassWorld(t, "mode: follow, canary: false")
			w.adopt()
			w.bad["2"], w.bad["3"], w.eks.JoinTime = true, tc.bad, 7*time.Minute
			w.build("2")
			w.run(18)
			w.holds(x86, "1")

			w.Configure("%s\nclusters: [{name: prod, kind: karpenter, region: eu-west-1, eksCluster: prod, publish: {cis: /prod}, %s}]", cis, tc.keys)
			w.build("3")
			var held []string
			for range 18 {
				w.run(1)
				held = append(held, w.version(w.EC2.Parameter(rig.Region, x86)))
			}
			rigtest.Equal(t, "its values", slices.Compact(held), slices.Compact([]string{"1", "3", tc.want}))
		})
	}
}
