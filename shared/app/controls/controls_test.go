package controls_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/prune"
	"github.com/amiferry/amiferry/shared/sim/demo"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const (
	good, bad       = demo.GoodCoreOS, demo.BadCoreOS
	goodPin, badPin = "v20260818", "v20260828"
)

// The releases of staging, prod, shop and the mirror's parameter.
var (
	allGood = []string{good, good, goodPin, good}
	allBad  = []string{bad, bad, badPin, bad}
)

type company struct {
	*demo.Company
	t *testing.T
}

// newCompany has upstream publish the bad releases, which no sweep has seen yet. each is more settings for every cluster and the mirror.
func newCompany(t *testing.T, top, each string) company {
	cfg, err := config.Parse("test", fmt.Appendf(nil, `
region: eu-west-1
%s
clusters:
- {name: staging, kubeconfigSecret: staging, %[2]s}
- {name: prod, kubeconfigSecret: prod, after: [staging], %[2]s}
- {name: shop, kind: karpenter, eksCluster: shop, mode: follow, %[2]s}
mirrors:
- {name: scos, source: {owner: "531415883065", name: scos-*, region: us-east-1, architectures: [x86_64]}, regions: [eu-west-1], publish: /images/scos, prune: {keep: 1}, %[2]s}
`, top, each))
	ft.Must(t, err)
	c, err := demo.NewCompany(t.Context(), cfg)
	ft.Must(t, errors.Join(err, c.Release(t.Context())))
	c.TakeMessages()
	return company{c, t}
}

func (c company) give(kind control.Kind, target, cluster string, lasts time.Duration) control.Control {
	c.t.Helper()
	given, err := c.Give(c.t.Context(), control.Control{Kind: kind, Target: target, Cluster: cluster, Comment: "because of " + string(kind)}, lasts)
	ft.Must(c.t, err)
	return given.Control
}

func (c company) undo(given control.Control) {
	c.t.Helper()
	_, _, err := c.Book().Undo(c.t.Context(), control.Control{Kind: given.Kind, Cluster: given.Cluster}, func(other control.Control) bool { return other.Target == given.Target })
	ft.Must(c.t, err)
}

func (c company) deliver() []finding.Finding {
	c.t.Helper()
	findings, err := c.Deliver(c.t.Context())
	ft.Must(c.t, err)
	return findings
}

// after lets time pass, and requires the releases.
func (c company) after(d time.Duration, want ...string) {
	c.t.Helper()
	ft.Must(c.t, c.Pass(c.t.Context(), d))
	var got []string
	for _, row := range c.Boots(c.t.Context()) {
		got = append(got, row[2])
	}
	ft.Equal(c.t, "releases", got, want)
}

// told lists the reasons of the messages about controls.
func (c company) told() (reasons []finding.Reason) {
	for _, m := range c.TakeMessages() {
		if f := m.Findings[0]; slices.Contains([]string{"deny", "freeze", "expedite", "silence"}, f.Kind()) {
			if reasons = append(reasons, f.Reason); len(m.Findings) > 1 || !strings.Contains(f.Message, rig.OnCall) || !strings.Contains(f.Message, "because of") {
				c.t.Errorf("a message must have one control, with who and why: %s", m.Text)
			}
		}
	}
	return reasons
}

func TestEveryNameOfAReleaseMeansTheSame(t *testing.T) {
	c := newCompany(t, "", "")
	c.after(2*time.Hour, allBad...)
	copies := c.EC2.Copies(rig.Region)
	last := copies[len(copies)-1]
	for want, names := range map[string][]string{
		"coreos@" + bad: {bad, "coreos@" + bad, "scos@" + bad, "scos@" + last.Name, last.ID, strings.ToUpper(last.CopiedFrom)},
		demo.BadPin:     {demo.BadPin, badPin, "20260828", c.Shop.AWS.Image(demo.BadPin, "1.34", karpentersim.X86Nvidia).ID},
	} {
		for _, name := range names {
			got, err := c.Resolver().Resolve(t.Context(), name)
			ft.Must(t, err)
			ft.Equal(t, name, got.Name, want)
		}
	}
	for name, want := range map[string]string{
		"al2023@v20260829": "nearest are " + demo.BadPin, "9.0.20250911-0": "nearest are coreos@" + bad, "bottlerocket@v20260828": "names no release",
		"al2032@v20260828": `"al2023"`, "ami-0123456789abcdef0": "no image", "*": "names no release", "scos@*": "names no release",
	} {
		if _, err := c.Resolver().Resolve(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestADenyKeepsAReleaseOutUntilItIsUndone(t *testing.T) {
	c := newCompany(t, "", "")
	denials := []control.Control{c.give(control.Deny, bad, "", 0), c.give(control.Deny, badPin, "", 0)}
	c.after(2*time.Hour, allGood...)
	c.Clock.Advance(100 * 24 * time.Hour)
	c.after(time.Hour, allGood...)
	item, err := c.Ledger.Get(t.Context(), "controls", "all")
	ft.Equal(t, "it outlasts the time to live", item.Lasting && err == nil, true)
	ft.Equal(t, "messages", c.told(), []finding.Reason{finding.ControlGiven, finding.ControlGiven})
	c.undo(denials[0])
	c.undo(denials[1])
	c.after(2*time.Hour, allBad...)
	ft.Equal(t, "messages", c.told(), []finding.Reason{finding.ControlUndone, finding.ControlUndone})
}

func TestDenyInTheConfigTakesNamesOnEveryKind(t *testing.T) {
	list := "deny: [scos@" + bad + ", " + demo.BadPin + "]"
	newCompany(t, list, "").after(2*time.Hour, allGood...)
	newCompany(t, "", list).after(2*time.Hour, allGood...)
}

func TestAnIDInTheConfigCoversItsOwnArchitecture(t *testing.T) {
	for variant, want := range map[karpentersim.Variant]string{karpentersim.X86Nvidia: goodPin, karpentersim.Arm: badPin} {
		c := newCompany(t, "", "")
		c.Config.Deny = []string{c.Shop.AWS.Image(demo.BadPin, "1.34", variant).ID}
		c.after(2*time.Hour, bad, bad, want, bad)
	}
}

func TestADenyTakesBackWhatReplacesNoNode(t *testing.T) {
	c := newCompany(t, "", "")
	c.after(2*time.Hour, allBad...)
	for name, want := range map[string][]string{
		bad:    {"planned machineset/worker", "planned machineset/worker", "planned parameter/eu-west-1/images/scos/x86_64"},
		badPin: {"warning ec2nodeclass/default", "staying"},
	} {
		users, staying := c.Resolver().Users(t.Context(), c.give(control.Deny, name, "", 0))
		var got []string
		for _, f := range users {
			if got = append(got, string(f.State)+" "+f.Object); f.Cluster != "" && !strings.Contains(f.Message, "because of deny") {
				t.Errorf("it does not quote the comment: %v", f)
			}
		}
		ft.Equal(t, name, append(got, slices.Repeat([]string{"staying"}, staying)...), want)
	}
	c.deliver()
	c.after(0, good, good, badPin, good)
}

func TestADenyInOneClusterHoldsThoseAfterIt(t *testing.T) {
	c := newCompany(t, "", "")
	frozen := c.give(control.Freeze, "", "prod", 0)
	c.after(2*time.Hour, bad, good, badPin, bad)
	c.give(control.Deny, bad, "staging", 0)
	c.undo(frozen)
	c.TakeEvents()
	// prod's run comes before staging's, whose record still vouches.
	out := fleet.New(c.Organization("reconcile"), c.Connect, nil).Run(t.Context(), fleet.Visit{Cluster: c.Config.Clusters[1]})
	ft.Equal(t, "canaries", out.Canary, false)
	c.after(time.Hour, good, good, badPin, bad)
}

func TestRollbackFromTakesBackOnlyWhatIsOnTheRelease(t *testing.T) {
	c := newCompany(t, "", "")
	c.give(control.Freeze, "", "prod", 0)
	c.after(2*time.Hour, bad, good, badPin, bad)
	for _, name := range []string{bad, badPin} {
		rel, err := c.Resolver().Resolve(t.Context(), name)
		ft.Must(t, err)
		visits, left := controls.Rollbacks(rel, c.Resolver().Uses(t.Context(), rel))
		ft.Equal(t, "visits, and what is left", []int{len(visits), len(left)}, []int{1, 0})
		c.Fleet().RunAll(t.Context(), visits)
		if again := c.Fleet().RunAll(t.Context(), visits)[0]; finding.Any(again.Findings, finding.Changed, finding.Attention) {
			t.Errorf("an object that has left since the preview was not passed over: %v", again.Findings)
		}
	}
	c.after(time.Hour, good, good, goodPin, bad)
}

func TestAFreezeHoldsAllUntilItExpires(t *testing.T) {
	c := newCompany(t, "", "")
	c.give(control.Freeze, "", "", 3*time.Hour)
	c.after(2*time.Hour, allGood...)
	ft.Equal(t, "canaries", len(c.OKD[0].Standalone), 0)
	ft.Equal(t, "messages", c.told(), []finding.Reason{finding.ControlGiven})
	findings, err := c.Sweep(t.Context())
	ft.Must(t, err)
	held := slices.DeleteFunc(findings, func(f finding.Finding) bool {
		return f.Reason != finding.Frozen || !strings.Contains(f.Message, "because of freeze")
	})
	ft.Equal(t, "findings that quote it", len(held), 4)
	c.after(3*time.Hour, allBad...)
	ft.Equal(t, "messages", c.told(), []finding.Reason{finding.ControlExpired})
}

func TestAFreezeWithNoEndIsRemindedOfWeekly(t *testing.T) {
	c := newCompany(t, "", "")
	c.give(control.Freeze, "", "", 0)
	for range 15 {
		c.Clock.Advance(24 * time.Hour)
		c.after(event.SweepInterval, allGood...)
	}
	ft.Equal(t, "messages", c.told(), []finding.Reason{finding.ControlGiven, finding.Frozen, finding.Frozen})
}

func TestExpediteSkipsSoakAndAFreeze(t *testing.T) {
	c := newCompany(t, "", "")
	for i := range c.Config.Clusters {
		c.Config.Clusters[i].Soak = config.Duration(30 * 24 * time.Hour)
	}
	c.Config.Mirrors[0].Soak = config.Duration(30 * 24 * time.Hour)
	c.give(control.Freeze, "", "", 0)
	c.give(control.Expedite, bad, "", 0)
	c.after(2*time.Hour, bad, bad, goodPin, bad)
	c.give(control.Expedite, badPin, "shop", 0)
	c.after(time.Hour, allBad...)
}

func TestNothingMovesWhileTheControlsCannotBeRead(t *testing.T) {
	c := newCompany(t, "", "")
	ft.Must(t, c.Ledger.Put(t.Context(), ledger.Item{Kind: "controls", Name: "all", Body: []byte(`{"controls": 7}`), Version: 1, Lasting: true}))
	c.after(2*time.Hour, allGood...)
	ft.Equal(t, "canaries", len(c.OKD[0].Standalone), 0)
	ft.Equal(t, "pruning", ft.Gist(c.prune())[0], "attention PruneBlocked")
	if _, err := c.Book().Give(t.Context(), control.Control{Kind: control.Freeze}, 0); !finding.Is(err, finding.LedgerUnreadable) {
		t.Errorf("a damaged record was replaced: %v", err)
	}
}

func (c company) prune() []finding.Finding {
	return c.Fleet().Prune(c.t.Context(), c.Jobs(), prune.Request{Regions: []string{rig.Region}})
}

func TestAFreezeHoldsPruning(t *testing.T) {
	c := newCompany(t, "", "")
	c.give(control.Freeze, "", "", time.Hour)
	ft.Equal(t, "pruning", ft.Gist(c.prune()), []string{"waiting Frozen"})
}

func TestARunInFlightLooksAgainBeforeItAdvances(t *testing.T) {
	c := newCompany(t, "", "")
	c.Config.Clusters[0].Canary = new(false)
	ft.Must(t, c.Pass(t.Context(), event.SweepInterval))
	c.Clock.Advance(c.EC2.CopyTime)
	var once sync.Once
	c.OKD[0].API.Before = func(kubesim.Request) error {
		once.Do(func() {
			_, err := c.Book().Give(context.Background(), control.Control{Kind: control.Deny, Target: "coreos@" + bad}, 0)
			ft.Must(t, err)
		})
		return nil
	}
	out := c.Fleet().Run(t.Context(), fleet.Visit{Cluster: c.Config.Clusters[0]})
	ft.Equal(t, "release, and whether the run saw all", []any{out.Images[0].Release, out.Partial}, []any{good, false})
}

func TestControlsThatAreGivenAtOnceAllStand(t *testing.T) {
	r := rig.New(config.Config{})
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			_, err := r.Book().Give(t.Context(), control.Control{Kind: control.Freeze, Comment: fmt.Sprint("reason ", i)}, time.Duration(i)*time.Hour)
			ft.Must(t, err)
		})
	}
	wg.Wait()
	set := r.Book().InForce(t.Context())
	longest, _ := set.Frozen()
	ft.Equal(t, "controls, and the one that counts", fmt.Sprint(len(set.List), longest.Comment), "8reason 0")
}

func TestASilencedIncidentIsSentWhenTheSilenceEnds(t *testing.T) {
	for _, sentBefore := range []bool{false, true} {
		c := newCompany(t, "", "")
		c.after(2*time.Hour, allBad...)
		alerts := func() (n int) {
			for _, m := range c.TakeMessages() {
				for _, f := range m.Findings {
					if f.Object == "ec2nodeclass/default" && f.Reason == finding.ImageDenied {
						n++
					}
				}
			}
			return n
		}
		c.give(control.Deny, badPin, "", 0)
		if sentBefore {
			c.deliver()
			ft.Equal(t, "alerts before", alerts(), 1)
		}
		c.give(control.Silence, "cluster/shop/*", "", time.Hour)
		silenced := slices.DeleteFunc(c.deliver(), func(f finding.Finding) bool { return !f.Silenced })
		ft.Equal(t, "silenced findings", slices.Compact(ft.Gist(silenced)), []string{"warning ImageDenied"})
		c.after(50*time.Minute, allBad...)
		ft.Equal(t, "alerts during", alerts(), 0)
		c.after(time.Hour, allBad...)
		ft.Equal(t, "alerts after", alerts(), 1)
	}
}

func TestOnOKDABakeWaitsForAWorkerOfItsOwn(t *testing.T) {
	c := newCompany(t, "", "")
	c.Config.Clusters[1].Bake = config.Duration(2 * time.Hour)
	c.after(4*time.Hour, bad, good, badPin, bad)
	findings, err := c.Sweep(t.Context())
	ft.Must(t, err)
	ft.Says(t, findings, "waiting GateStuck", "canary does not count")
	ft.Must(t, c.OKD[0].Scale(t.Context(), "worker", 2))
	c.after(110*time.Minute, bad, good, badPin, bad)
	c.after(time.Hour, allBad...)
}
