package karpenter_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

func ownImage(name string) image.Image {
	return image.Image{Ref: image.Ref{Region: rig.Region}, Name: name, Tags: map[string]string{"team": "shop"}}
}

func TestAPinThatAnUpgradeKilled(t *testing.T) {
	w := newWorld(t, "")
	w.aws.Release(r2, "1.35")
	w.aws.Release(r3, "1.35")
	w.shop.API.SetVersion("1.35")
	findings := w.sweeps(1)
	if !w.class("default").Ready() {
		t.Error("the class should still say Ready")
	}
	w.says(findings, "attention PinUnresolved", r1+", which has no image for Kubernetes 1.35", "still says Ready",
		"nearest release that resolves is v20260901", "seen to recommend is v20260908", "4 nodes will drift", "alias to "+r3)
	rigtest.Equal(t, "broken while it still launches", len(w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]}).Broken), 0)

	w.TakeMessages()
	w.pin(r3)
	w.says(w.sweeps(1), "ok NodesDrifting")
	rigtest.Equal(t, "told", w.Told(), []string{"ok Cleared", "ok Cleared"})
}

func TestADeadPinIsMovedOnlyThroughTheGates(t *testing.T) {
	w := following(t, "soak: 2d")
	w.aws.Release(r2, "1.35")
	w.shop.API.SetVersion("1.35")
	w.saysOnly(w.sweeps(1), "attention PinUnresolved", "waiting Soaking")
	w.step(2 * day)
	w.isOn(r2)
}

func TestPinsThatNeverResolved(t *testing.T) {
	for alias, want := range map[string]string{
		"al2023@20260825":   "alias to " + r1,
		"al2023@v20270101":  "nearest release that resolves is v20260825",
		"al2023@v20260810":  "nearest release that resolves is v20260825",
		"al2023@stable one": "nearest release that resolves is v20260825",
		"al2023@v1@v2":      "second @",
		"al2@v20250101":     "refuses from Kubernetes 1.33",
		"bottlerocket@v1.0": "found no release",
	} {
		t.Run(alias, func(t *testing.T) {
			w := newWorld(t, "")
			w.pin(alias)
			w.karpenter()
			out := w.Fleet().Run(t.Context(), fleet.Visit{Cluster: w.Config.Clusters[0]})
			w.says(out.Findings, "attention PinUnresolved", want)
			rigtest.Equal(t, "broken", out.Broken, map[string]bool{"ec2nodeclass/default": true})
			if alias == "al2023@v20270101" {
				rigtest.Equal(t, "an edit backwards", out.Findings[0].To, "")
			}
		})
	}
}

func TestAVersionOfAnUnknownFormIsLookedUpAndNeverMoved(t *testing.T) {
	w := following(t, "")
	const odd = "al2023@v20260825.1"
	w.aws.Publish(odd, "1.34")
	w.pin(odd)
	w.sweeps(3)
	w.saysOnly(w.release(r2), "ok NodeJoined")
	w.isOn(odd)
}

func TestAPinThatLacksAVariant(t *testing.T) {
	w := newWorld(t, "")
	const old = "al2023@v20260810"
	w.aws.Publish(old, "1.34", ks.ArmNvidia)
	w.pin(old)
	w.says(w.sweeps(3), "ok NodeJoined", "none for arm64 nvidia")
	w.must(w.shop.AddPool(t.Context(), ks.Pool{Name: "gpu", Class: "default", Variant: ks.ArmNvidia}))
	w.says(w.sweeps(1), "attention VariantMissing", "no arm64 nvidia image for pool gpu", "resolves is v20260825")
}

func TestBottlerocketsPlainImageServesNeuron(t *testing.T) {
	w := newWorld(t, "")
	w.aws.Release("bottlerocket@v1.46.0", "1.34")
	w.add(ks.Class{Name: "rocket", Alias: "bottlerocket@v1.46.0"}, ks.Pool{Name: "inf", Variant: ks.X86Neuron, Nodes: 1})
	w.saysOnly(w.sweeps(1), "ok NodeJoined", "ok NodeJoined")
}

func TestClassesThatSelectInOtherWays(t *testing.T) {
	selectors := map[string]func(image.Image) ks.Term{
		"id":        func(img image.Image) ks.Term { return ks.Term{ID: img.ID} },
		"name":      func(image.Image) ks.Term { return ks.Term{Name: "golden-*"} },
		"tags":      func(image.Image) ks.Term { return ks.Term{Tags: map[string]string{"team": "shop"}} },
		"any value": func(image.Image) ks.Term { return ks.Term{Tags: map[string]string{"team": "*"}} },
		"parameter": func(image.Image) ks.Term { return ks.Term{SSMParameter: "/golden"} },
	}
	for name, term := range selectors {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			img := w.EC2.AddImage(ec2sim.Image{Image: ownImage("golden-1")})
			w.EC2.AddImage(ec2sim.Image{Public: true, Image: image.Image{Ref: image.Ref{Region: rig.Region}, Name: "golden-2", Owner: rigtest.Publisher}})
			w.EC2.SetParameter(rig.Region, "/golden", img.ID)
			w.add(ks.Class{Name: "own", Terms: []ks.Term{term(img)}}, ks.Pool{Name: "own", Nodes: 1})
			w.says(w.sweeps(1), "ok NodeJoined", img.ID+" for x86_64")

			w.EC2.EditImage(img.Ref, func(img *ec2sim.Image) { img.Deprecates = w.Clock.Now() })
			w.says(w.sweeps(1), "warning ImageDeprecated", img.ID)

			w.must(w.shop.AddPool(t.Context(), ks.Pool{Name: "arm", Class: "own", Variant: ks.Arm}))
			w.says(w.sweeps(1), "attention VariantMissing", "no arm64 image for pool arm")

			w.EC2.Deregister(img.Ref)
			w.says(w.sweeps(1), "attention NoImageSelected")
		})
	}
}

func TestAParameterThatMayNotBeReadIsNotCalledOK(t *testing.T) {
	w := newWorld(t, "")
	img := w.EC2.AddImage(ec2sim.Image{Image: ownImage("golden-1")})
	w.EC2.SetParameter(rig.Region, "/golden", img.ID)
	w.add(ks.Class{Name: "own", Terms: []ks.Term{{SSMParameter: "/golden"}}})
	w.EC2.Fail("GetParameter", "", -1, &ec2sim.Error{Status: 400, Code: "AccessDeniedException", Message: "no"})
	w.saysOnly(w.sweeps(1), "ok NodeJoined", "warning ImageUnchecked")
}

func TestAFailedLookUpConcludesNothing(t *testing.T) {
	for _, action := range []string{"GetParameters", "DescribeImages"} {
		w := following(t, "")
		w.EC2.Fail(action, "", -1, ec2sim.ErrThrottled)
		w.saysOnly(w.release(r2), "waiting AWSUnavailable")
		w.isOn(r1)
	}
}

func TestTheWrongRegionIsNotTakenForADeadPin(t *testing.T) {
	w := newWorld(t, "")
	w.Config.Clusters[0].Region = "us-east-1"
	w.saysOnly(w.sweeps(1), "attention RegionMismatch")
}

func TestCheckBeforeAnUpgrade(t *testing.T) {
	w := newWorld(t, "")
	w.aws.Release(r2, "1.34", "1.35")
	w.add(ks.Class{Name: "new", Alias: r2})
	w.add(ks.Class{Name: "windows", Alias: "windows2022@latest"})
	w.sweeps(1)
	findings := w.Fleet().CheckUpgrade(t.Context(), w.Config.Clusters[0], "1.35")
	w.saysOnly(findings, "attention PinUnresolved", "ok ImageInOrder", "warning ImageUnchecked")
	w.says(findings, "attention PinUnresolved", "Kubernetes 1.35", "alias to "+r2)
	rigtest.Equal(t, "writes", w.writes(), 0)
}

func TestDetect(t *testing.T) {
	w := newWorld(t, "")
	found, err := fleet.Detect(t.Context(), w.shop.Client)
	w.must(err)
	rigtest.Equal(t, "the cluster", found, config.Cluster{Name: "shop", Kind: config.Karpenter, Region: rig.Region})
}

func TestPruneKeepsWhatAClassOrAClaimUses(t *testing.T) {
	w := newWorld(t, "")
	w.Configure("clusters: [%s]\nmirrors: [{name: golden, source: {owner: %q, name: golden-*, region: us-east-1}, regions: [eu-west-1], prune: {keep: 1}}]",
		entry("shop", ""), rigtest.Publisher)
	var copies []ec2sim.Image
	for _, name := range []string{"golden-1", "golden-2", "golden-3", "golden-4"} {
		source := w.Release(name)
		w.Settle()
		copies = append(copies, w.CopyOf(source.Ref, rig.Region))
	}
	// golden-2 is left only on a node, and golden-3 is only in a status.
	w.EC2.SetParameter(rig.Region, "/golden", copies[1].ID)
	w.add(ks.Class{Name: "own", Terms: []ks.Term{{SSMParameter: "/golden"}}}, ks.Pool{Name: "own", Nodes: 1, Budgets: []ks.Budget{{Nodes: "0"}}})
	w.karpenter()
	w.EC2.SetParameter(rig.Region, "/golden", copies[2].ID)
	w.step(30 * 24 * time.Hour)
	findings := w.Prune()
	rigtest.Equal(t, "the copies", w.Names(rig.Region), []string{"golden-2", "golden-3", "golden-4"})
	w.says(findings, "ok Kept", "nodeclaim/own-", "ec2nodeclass/own in cluster shop")
}
