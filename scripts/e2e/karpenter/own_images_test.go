//go:build e2e

package karpenter

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/karpenterstory"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const (
	member   = "222233334444"
	bakeTime = 20 * time.Minute

	ownImagesConfig = `
region: eu-west-1
mirrors: [{name: cis, source: {owner: self, name: "cis-eks-1.34-*", region: us-east-1}, regions: [eu-west-1], accounts: [%[1]q]}]
clusters:
- {name: staging, kind: karpenter, account: %[1]q, eksCluster: staging, mode: follow, alarms: [checkout-errors]}
- {name: prod, kind: karpenter, account: %[1]q, eksCluster: prod, mode: follow, after: [staging], bake: %[2]s}
- {name: build.example.com, kind: kops, account: %[1]q, after: [staging], bake: %[2]s, publish: {cis: /images/build/cis}}`
)

// ownImages is a hub that builds images, and a member with two real Karpenters and a kops cluster's parameter.
type ownImages struct {
	*karpenterstory.World
	staging, prod *cluster
	told          []finding.Finding
	// booted holds, by cluster and build, when a claim on it was first seen. A canary's cluster is named for that.
	booted map[[2]string]time.Time
}

func TestOwnImagesPassTheGates(t *testing.T) {
	t.Parallel()
	w := &ownImages{World: &karpenterstory.World{World: rigtest.New(t, ownImagesConfig, member, bakeTime)}, booted: map[[2]string]time.Time{}}
	w.AWS = &karpentersim.AWS{EC2: w.EC2, Region: rig.Region}
	alarm := ec2sim.Alarm{Account: member, Region: rig.Region, Name: "checkout-errors"}
	w.EC2.SetAlarm(alarm, ec2sim.AlarmOK)
	first := w.build("1")
	w.Settle()
	w.Settle() // the hub shares its image before the member can copy it
	w.staging, w.prod = w.install("staging", first), w.install("prod", first)
	w.TakeMessages()

	w.build("2")
	w.until("build 2 is everywhere", func() bool { return w.runs(w.prod) == "2" && w.parameter() == "2" })
	canary, worker := w.booted[[2]string{"staging's canary", "2"}], w.booted[[2]string{"staging", "2"}]
	if canary.IsZero() || !worker.After(canary) {
		t.Errorf("staging's canary booted at %s, and its first worker at %s", canary, worker)
	}
	for _, later := range []string{"prod's canary", "prod", "the parameter"} {
		if waited := w.booted[[2]string{later, "2"}].Sub(worker); waited < bakeTime {
			t.Errorf("%s got build 2 only %s after staging", later, waited)
		}
	}

	w.build("3")
	w.until("staging runs build 3", func() bool { return w.runs(w.staging) == "3" })
	w.sweep(rigtest.Interval)
	w.EC2.SetAlarm(alarm, ec2sim.AlarmFiring)
	for range 4 {
		w.sweep(bakeTime / 2)
	}
	for _, later := range []string{"prod's canary", "prod", "the parameter"} {
		if at, got := w.booted[[2]string{later, "3"}]; got {
			t.Errorf("%s got build 3 at %s", later, at)
		}
	}
	rigtest.Equal(t, "what staging, prod and the parameter have", []string{w.runs(w.staging), w.runs(w.prod), w.parameter()}, []string{"3", "2", "2"})
	alarmed := slices.DeleteFunc(w.told, func(f finding.Finding) bool { return f.Reason != finding.AlarmDuringBake })
	rigtest.Equal(t, "the messages about the alarm", len(alarmed), 1)
	rigtest.Says(t, alarmed, "warning AlarmDuringBake", "rollback --from cis@eks-1.34-3")
}

func (w *ownImages) build(version string) image.Ref {
	return w.Release("cis-eks-1.34-"+version, func(img *ec2sim.Image) { img.Owner, img.Public, img.ENA = ec2sim.Account, false, true }).Ref
}

// version names the build of one of the member's own copies, or is "".
func (w *ownImages) version(id string) string {
	if img, seen := w.EC2.Lookup(member, image.Ref{Region: rig.Region, ID: id}); seen && img.Owner == member {
		return img.Name[len("cis-eks-1.34-"):]
	}
	return ""
}

func (w *ownImages) install(name string, source image.Ref) *cluster {
	settings, _ := w.Config.Cluster(name)
	c, ctx := startAs(w.World, settings), w.T.Context()
	c.must(c.objects.AddClass(ctx, karpentersim.Class{Name: "default", Terms: []karpentersim.Term{{ID: w.CopyOf(source, rig.Region).ID}}}))
	c.must(c.objects.AddPool(ctx, karpentersim.Pool{Name: "general", Class: "default"}))
	c.must(c.admin.Patch(ctx, karpentersim.Pools, "general", json.RawMessage(`{"spec": {"disruption": {"consolidationPolicy": "WhenEmpty"}}}`)))
	c.Scale("general", 1)
	c.Rest()
	adopt := fleet.Visit{Cluster: settings, Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"default"}, At: w.Clock.Now()}}
	rigtest.Says(w.T, w.Fleet().Run(ctx, adopt).Findings, "changed Adopted", "")
	return c
}

// runs is the build of a cluster's one working node, or "" while that is being replaced.
func (w *ownImages) runs(c *cluster) string {
	if claims := c.list(karpentersim.Claims); len(claims) == 1 && claims[0].is("Initialized") {
		return w.version(claims[0].Status.ImageID)
	}
	return ""
}

func (w *ownImages) parameter() string {
	return w.version(w.EC2.Parameter(rig.Region, "arn:aws:ssm:"+rig.Region+":"+member+":parameter/images/build/cis/x86_64"))
}

func (w *ownImages) sweep(after time.Duration) {
	w.Clock.Advance(after)
	for _, f := range w.Tick() {
		w.T.Logf("%s %s %s %s %s: %s", w.Clock.Now().Format(time.TimeOnly), f.Cluster, f.State, f.Reason, f.Object, f.Message)
	}
	for _, m := range w.TakeMessages() {
		w.told = append(w.told, m.Findings...)
	}
	w.note("the parameter", w.parameter())
	for _, c := range []*cluster{w.staging, w.prod} {
		if v := c.look(); c.owed(v) != nil || count(v.claims, func(claim object) bool { return !claim.is("Initialized") }) > 0 {
			c.Rest()
		}
		for _, claim := range c.list(karpentersim.Claims) {
			w.note(c.settings.Name+map[bool]string{true: "'s canary"}[claim.pool() == ""], w.version(claim.Status.ImageID))
		}
	}
}

func (w *ownImages) note(where, version string) {
	if key := [2]string{where, version}; w.booted[key].IsZero() {
		w.booted[key] = w.Clock.Now()
	}
}

func (w *ownImages) until(what string, holds func() bool) {
	w.T.Helper()
	for range 24 {
		if w.sweep(rigtest.Interval); holds() {
			return
		}
	}
	w.T.Fatalf("waited in vain until %s: %v", what, w.booted)
}
