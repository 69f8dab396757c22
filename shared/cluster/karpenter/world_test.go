package karpenter_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

const (
	day = 24 * time.Hour
	// defaultCanary stands in a cluster's settings for the absence of the key.
	defaultCanary = "canary: default"

	r0, r1, r2, r3, r4 = "al2023@v20260801", "al2023@v20260825", "al2023@v20260901", "al2023@v20260908", "al2023@v20260915"
)

// world is an account with the cluster shop. Its class default is on r1, and has a pool general of four nodes.
type world struct {
	rigtest.World
	aws  *ks.AWS
	shop rig.EKS
	all  []rig.EKS
}

// entry has no canary unless the settings speak of one, so that a test of something else sees a pin move in one sweep.
func entry(name, settings string) string {
	if !strings.Contains(settings, "canary") {
		settings = "canary: false, " + settings
	}
	settings = strings.Replace(settings, defaultCanary, "", 1)
	return "{name: " + name + ", kind: karpenter, region: eu-west-1, eksCluster: " + name + ", " + settings + "}"
}

func newWorld(t *testing.T, settings string, others ...string) *world {
	w := &world{World: rigtest.New(t, "clusters: [%s]", strings.Join(append([]string{entry("shop", settings)}, others...), ", "))}
	w.aws = &ks.AWS{EC2: w.EC2, Region: rig.Region}
	w.aws.Release(r0, "1.34")
	w.aws.Release(r1, "1.34")
	for _, c := range w.Config.Clusters {
		eks, err := w.InstallKarpenter(t.Context(), c.Name, w.aws)
		w.must(err)
		w.must(eks.AddClass(t.Context(), ks.Class{Name: "default", Alias: r1}))
		w.must(eks.AddPool(t.Context(), ks.Pool{Name: "general", Class: "default", Nodes: 4, Budgets: []ks.Budget{{Nodes: "50%"}}}))
		w.all = append(w.all, eks)
	}
	w.shop = w.all[0]
	w.karpenter()
	return w
}

// following is newWorld in follow mode, with every class adopted.
func following(t *testing.T, settings string, others ...string) *world {
	w := newWorld(t, "mode: follow, "+settings, others...)
	for _, c := range w.Config.Clusters {
		w.Fleet().Run(t.Context(), fleet.Visit{Cluster: c, Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"default"}, At: w.Clock.Now()}})
	}
	w.step(time.Minute)
	w.TakeMessages()
	return w
}

func (w *world) must(err error) {
	w.T.Helper()
	rigtest.Must(w.T, err)
}

func (w *world) karpenter() {
	for _, eks := range w.all {
		w.must(eks.Run(w.T.Context()))
	}
}

// step lets time pass, with Karpenter at work before the sweep and after it. It returns shop's findings.
func (w *world) step(d time.Duration) []finding.Finding {
	w.T.Helper()
	w.Clock.Advance(d)
	w.karpenter()
	findings := w.Tick()
	w.karpenter()
	return slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.Cluster != "shop" })
}

func (w *world) sweeps(n int) (last []finding.Finding) {
	w.T.Helper()
	for range n {
		last = w.step(rigtest.Interval)
	}
	return last
}

// release has AWS recommend a release, and sweeps.
func (w *world) release(alias string) []finding.Finding {
	w.T.Helper()
	w.aws.Release(alias, "1.34")
	return w.step(time.Minute)
}

func (w *world) visit(v fleet.Visit) []finding.Finding {
	v.Cluster = w.Config.Clusters[0]
	return w.Fleet().Run(w.T.Context(), v).Findings
}

func (w *world) command(verb rollout.Verb, to string, names ...string) []finding.Finding {
	w.Clock.Advance(time.Second)
	return w.visit(fleet.Visit{Command: rollout.Command{Verb: verb, To: to, Names: names, At: w.Clock.Now()}})
}

func (w *world) class(name string) ks.NodeClass {
	class, err := w.shop.Class(w.T.Context(), name)
	w.must(err)
	return class
}

func (w *world) add(class ks.Class, pools ...ks.Pool) {
	w.must(w.shop.AddClass(w.T.Context(), class))
	for _, pool := range pools {
		pool.Class = class.Name
		w.must(w.shop.AddPool(w.T.Context(), pool))
	}
}

func (w *world) pin(alias string) { w.must(w.shop.SetAlias(w.T.Context(), "default", alias)) }

func (w *world) isOn(alias string) {
	w.T.Helper()
	rigtest.Equal(w.T, "the pin", w.class("default").Alias(), alias)
}

func (w *world) says(findings []finding.Finding, gist string, texts ...string) {
	w.T.Helper()
	for _, text := range append(texts, "") {
		rigtest.Says(w.T, findings, gist, text)
	}
}

func (w *world) saysOnly(findings []finding.Finding, gists ...string) {
	w.T.Helper()
	if !slices.Equal(rigtest.Gist(findings), gists) {
		w.T.Errorf("want %q, got %+v", gists, findings)
	}
}

func (w *world) writes() int {
	return len(slices.DeleteFunc(w.shop.API.TakeRequests(), func(r kubesim.Request) bool { return !r.Writes() }))
}

func (w *world) loseLedger() {
	w.Ledger = &ledger.Memory{}
	w.Notifier.Ledger = w.Ledger
}
