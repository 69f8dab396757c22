package karpenter_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const cis = `{name: cis, source: {owner: self, name: "cis-eks-*", region: us-east-1}, regions: [eu-west-1], publish: /images/cis, prune: {keep: 1}}`

// The first build's version has a space and a slash, as real names do, and sorts after the others.
const b1, b2, b3 = "1.34-z 9/a", "1.34-c4f", "1.34-07e"

// ownWorld has every class default on the copies of b1, for both architectures, and adopted if the mode allows.
func ownWorld(t *testing.T, settings string, others ...string) *world {
	w := &world{World: rigtest.New(t, "mirrors: [%s]\nclusters: [%s]", cis, strings.Join(append([]string{entry("shop", settings)}, others...), ", "))}
	w.aws = &ks.AWS{EC2: w.EC2, Region: rig.Region}
	w.aws.Release(r1, "1.34")
	w.build(b1, image.X86, image.Arm)
	w.Settle()
	for _, c := range w.Config.Clusters {
		eks, err := w.InstallKarpenter(t.Context(), c.Name, w.aws)
		w.must(err)
		w.must(eks.AddClass(t.Context(), ks.Class{Name: "default", Terms: w.terms(b1)}))
		w.must(eks.AddPool(t.Context(), ks.Pool{Name: "general", Class: "default", Nodes: 2, Budgets: []ks.Budget{{Nodes: "100%"}}}))
		w.all = append(w.all, eks)
	}
	w.shop = w.all[0]
	w.karpenter()
	for _, c := range w.Config.Clusters {
		w.Fleet().Run(t.Context(), fleet.Visit{Cluster: c, Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"default"}, At: w.Clock.Now()}})
	}
	w.sweeps(1)
	w.TakeMessages()
	return w
}

func buildName(version string, arch image.Arch) string {
	return fmt.Sprintf("cis-eks-%s-%s", version, arch)
}

func named(version string) string { return "cis@eks-" + strings.ReplaceAll(version, " ", "_") }

func (w *world) build(version string, archs ...image.Arch) {
	for _, arch := range archs {
		w.Release(buildName(version, arch), func(img *ec2sim.Image) { img.Owner, img.Public, img.Arch = ec2sim.Account, false, arch })
	}
}

// ship builds both architectures, and gives the copies and the clusters some sweeps.
func (w *world) ship(version string, sweeps int) []finding.Finding {
	w.build(version, image.X86, image.Arm)
	w.step(time.Minute)
	w.step(w.EC2.CopyTime)
	return w.sweeps(sweeps)
}

func (w *world) terms(version string) (terms []ks.Term) {
	for _, arch := range []image.Arch{image.X86, image.Arm} {
		for _, c := range w.EC2.Copies(rig.Region) {
			if c.Name == buildName(version, arch) && c.State == image.Available {
				terms = append(terms, ks.Term{ID: c.ID})
			}
		}
	}
	return terms
}

func (w *world) names(eks rig.EKS, version string) {
	w.T.Helper()
	class, err := eks.Class(w.T.Context(), "default")
	w.must(err)
	rigtest.Equal(w.T, eks.Name+"'s ids, of "+version, class.Spec.Terms, w.terms(version))
}

func (w *world) setTerms(terms ...ks.Term) {
	w.must(w.shop.Client.Patch(w.T.Context(), ks.Classes, "default", map[string]any{"spec": map[string]any{"amiSelectorTerms": terms}}))
}

func TestIDsOfAMirrorMoveTogetherAfterACanary(t *testing.T) {
	w := ownWorld(t, "mode: follow, "+defaultCanary)
	w.build(b2, image.X86)
	w.step(time.Minute)
	w.says(w.step(w.EC2.CopyTime), "waiting ReleaseIncomplete", "arm64")
	w.build(b2, image.Arm)
	w.says(w.step(time.Minute), "waiting CopyPending")
	w.names(w.shop, b1)

	// No sweep: the end of the copy wakes the cluster.
	w.Clock.Advance(w.EC2.CopyTime)
	woken, err := w.Deliver(t.Context())
	w.must(err)
	w.says(woken, "waiting CanaryStarting")
	w.names(w.shop, b1)
	w.sweeps(5)
	w.names(w.shop, b2)
	rigtest.Equal(t, "told", slices.DeleteFunc(w.Told(), func(gist string) bool {
		return !strings.HasPrefix(gist, "changed") || strings.Contains(gist, "Cop") || strings.Contains(gist, "Published")
	}), []string{"changed NewRelease", "changed NodeJoined"})

	out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0], DryRun: true})
	w.saysOnly(out.Findings, "ok NodeJoined")
	rigtest.Equal(t, "the workers' release", out.Workers[0].Release, rollout.Release{Line: "cis", Version: named(b2), Arch: image.X86})
	w.writes()
	w.sweeps(1)
	rigtest.Equal(t, "the writes of a settled sweep", w.writes(), 0)

	w.says(w.command(rollout.Rollback, "cis@nothing", "default"), "attention RollbackRefused")
	w.says(w.command(rollout.Rollback, "", "default"), "changed RolledBack")
	w.sweeps(3)
	w.names(w.shop, b1)
	w.ship(b3, 5)
	w.names(w.shop, b3)
}

func TestABuildThatGivesNoNodeIsUndone(t *testing.T) {
	w := ownWorld(t, "mode: follow", entry("prod", "mode: follow, after: [shop]"))
	w.shop.Fate = func(img image.Image) ks.Fate {
		return map[bool]ks.Fate{true: ks.NeverReady}[strings.Contains(img.Name, b2)]
	}
	w.ship(b2, 0)
	w.names(w.shop, b2)
	w.sweeps(8)
	w.names(w.shop, b1)
	w.names(w.all[1], b1)
	w.says(w.Tick(), "warning FailedEarlier", named(b2))
}

func TestControlsHoldAndLeaveABuild(t *testing.T) {
	w := ownWorld(t, "mode: follow, soak: 3d")
	w.says(w.ship(b2, 1), "waiting Soaking")
	give := func(kind control.Kind, target string) controls.Release {
		given, err := w.Give(t.Context(), control.Control{Kind: kind, Target: target, Comment: "test"}, 0)
		w.must(err)
		return controls.Named(given.Control)
	}
	give(control.Expedite, w.terms(b2)[1].ID)
	w.sweeps(3)
	w.names(w.shop, b2)

	denied := give(control.Deny, named(b2))
	w.says(w.sweeps(1), "warning ImageDenied", "--to "+named(b1))
	visits, left := controls.Rollbacks(denied, w.Resolver().Uses(t.Context(), denied))
	rigtest.Equal(t, "what cannot go back", left, nil)
	w.Fleet().RunAll(t.Context(), visits)
	w.names(w.shop, b1)
}

func TestAnOwnedClassGetsProposalsOfIDs(t *testing.T) {
	w := ownWorld(t, "mode: propose")
	w.says(w.ship(b2, 1), "warning EditProposed", "[{id: "+w.terms(b2)[0].ID+"}, {id: "+w.terms(b2)[1].ID+"}]")
	p := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0], ForEdit: true}).Proposals[0]
	rigtest.Equal(t, "the proposal", []string{p.To, p.FromRelease, p.ToRelease}, []string{w.terms(b2)[0].ID + "," + w.terms(b2)[1].ID, named(b1), named(b2)})
	w.names(w.shop, b1)
}

func TestARevertOfIDsEndsTheWrites(t *testing.T) {
	w := ownWorld(t, "mode: follow")
	w.ship(b2, 2)
	w.setTerms(w.terms(b1)...)
	w.says(w.sweeps(2), "attention PatchUndone")
	w.says(w.ship(b3, 1), "warning EditProposed")
	w.names(w.shop, b1)
}

func TestNoBuildWithANewerKubelet(t *testing.T) {
	w := ownWorld(t, "mode: follow, "+defaultCanary)
	w.ship(b2, 0) // whose name does not show it
	w.build("1.35-a", image.X86, image.Arm)
	for range 12 {
		w.Clock.Advance(rigtest.Interval)
		w.karpenter()
		claims, err := w.shop.Claims(t.Context())
		w.must(err)
		for _, claim := range claims {
			if claim.Labels[ks.LabelPool] == "" && claim.Status.NodeName != "" {
				w.must(w.shop.Client.PatchStatus(t.Context(), ks.NodeObjects, claim.Status.NodeName, json.RawMessage(`{"status": {"nodeInfo": {"kubeletVersion": "v1.35.1-eks-1"}}}`)))
			}
		}
		w.Tick()
	}
	w.names(w.shop, b1)
	rigtest.Equal(t, "the nodes of the later build", w.shop.Nodes[w.terms("1.35-a")[0].ID], 0)
	rigtest.Equal(t, "the failure", rollout.FromJSON[map[string]rollout.Failure](w.class("default").Annotations[rollout.AnnotationFailed])[named(b2)+"/x86_64"].Reason, finding.KubernetesMismatch)
}

func TestAClassThatCannotFollowSaysWhatToChange(t *testing.T) {
	w := ownWorld(t, "mode: follow")
	clusters := "\nclusters: [" + entry("shop", "mode: follow") + "]"
	for config, next := range map[string]string{
		"mirrors: [" + strings.Replace(cis, "[eu-west-1]", "[eu-central-1]", 1) + "]":                                    "add eu-west-1 to regions",
		"mirrors: [" + cis + `, {name: all, source: {owner: self, name: "*", region: us-east-1}, regions: [eu-west-1]}]`: "remove one of them",
	} {
		w.Configure("%s", config+clusters)
		w.says(w.visit(fleet.Visit{}), "warning MirrorNotFollowed", next)
		w.says(w.command(rollout.Adopt, "", "default"), "attention NotDone", next)
	}
	w.Configure("%s", clusters)
	refused := w.command(rollout.Adopt, "", "default")
	w.says(refused, "attention NotDone", "mirrors: [", "us-east-1")
	if strings.Contains(refused[0].Next, "al2023") {
		t.Errorf("it advises a stock image: %s", refused[0].Next)
	}
}

func TestAMirrorThatCannotBeReadHoldsItsBuilds(t *testing.T) {
	w := ownWorld(t, "mode: follow, soak: 1h")
	w.ship(b2, 0)
	w.Clock.Advance(day)
	w.EC2.Fail("DescribeImages", rigtest.Upstream, 1000, ec2sim.ErrDenied)
	w.visit(fleet.Visit{})
	w.names(w.shop, b1)
	w.EC2.Heal()
	w.visit(fleet.Visit{})
	w.names(w.shop, b2)
}

func TestGatesBypassed(t *testing.T) {
	for _, gated := range []bool{true, false} {
		w := ownWorld(t, map[bool]string{true: "canary: true"}[gated])
		for bypasses, terms := range map[bool][]ks.Term{
			true:  {{SSMParameter: "/images/cis/x86_64"}, {Name: "cis-eks-*"}, {Tags: map[string]string{image.TagSchema: "*"}}},
			false: {{Name: buildName(b1, image.X86)}, {Name: "amazon-eks-node-al2023-x86_64-standard-*"}, w.terms(b1)[0]},
		} {
			for _, term := range terms {
				w.setTerms(term)
				rigtest.Equal(t, fmt.Sprintf("%+v bypasses gates (%t)", term, gated), slices.Contains(rigtest.Gist(w.sweeps(1)), "warning GatesBypassed"), gated && bypasses)
			}
		}
	}
}

func TestPruningKeepsWhatAClassMayTakeOrGoBackTo(t *testing.T) {
	w := ownWorld(t, "mode: propose")
	w.ship(b2, 1)
	w.setTerms(w.terms(b2)...)
	w.ship(b3, 3)
	w.setTerms(w.terms(b3)...)
	for _, version := range []string{"1.34-d", "1.34-e", "1.34-f"} {
		w.ship(version, 3)
	}
	w.step(30 * day)
	w.Prune()
	for version, kept := range map[string]int{b1: 0, b2: 2, b3: 2, "1.34-d": 2, "1.34-e": 2} {
		rigtest.Equal(t, "the copies of "+version, len(w.terms(version)), kept)
	}
}

func TestABuildOfANewSourceInheritsNoEvidence(t *testing.T) {
	w := ownWorld(t, "mode: follow, "+defaultCanary)
	w.ship(b2, 6)
	w.ship(b3, 6)
	w.shop.Fate = func(img image.Image) ks.Fate {
		return map[bool]ks.Fate{true: ks.NeverReady}[strings.HasPrefix(img.Name, "cis-new")]
	}
	w.Configure("mirrors: [%s]\nclusters: [%s]", strings.Replace(cis, "cis-eks-", "cis-new-", 1), entry("shop", "mode: follow, "+defaultCanary))
	for _, arch := range []image.Arch{image.X86, image.Arm} {
		w.Release(fmt.Sprintf("cis-new-%s-%s", b2, arch), func(img *ec2sim.Image) { img.Owner, img.Public, img.Arch = ec2sim.Account, false, arch })
	}
	for range 12 {
		w.sweeps(1)
		w.names(w.shop, b3)
	}
	w.says(w.sweeps(1), "attention ImageFailed")
}

func TestANameThatWasUsedTwiceVouchesForNothing(t *testing.T) {
	w := ownWorld(t, "mode: follow")
	w.ship(b1, 1)
	out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0], DryRun: true})
	rigtest.Equal(t, "given up", out.Report("shop").Find(func(p rollout.Progress) bool { return p.Joined }).GivenUp(), true)
}

func TestStagingDoesNotBakeABuildThatProdIsPast(t *testing.T) {
	w := ownWorld(t, "mode: follow", entry("prod", "mode: propose, after: [shop], bake: 7d"))
	w.ship(b2, 0) // staging owes prod nothing for b1
	w.sweeps(3)
	w.names(w.shop, b2)
	w.ship(b3, 1)
	w.names(w.shop, b2)
	w.must(w.all[1].Client.Patch(t.Context(), ks.Classes, "default", map[string]any{"spec": map[string]any{"amiSelectorTerms": w.terms(b3)}}))
	w.sweeps(5)
	w.names(w.shop, b3)
}

func TestABuildWhoseNameHasASpacePassesItsCanary(t *testing.T) {
	w := ownWorld(t, "mode: follow, "+defaultCanary)
	w.saysOnly(slices.DeleteFunc(w.ship("1.34 level 2", 6), func(f finding.Finding) bool { return f.Cluster == "" }), "ok NodeJoined")
	w.names(w.shop, "1.34 level 2")
}
