package fleet_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/rig"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const first, second, third = "v20260818", "v20260825", "v20260901"

// bakery is staging, with an alarm, and prod, with a bake of four hours.
type bakery struct {
	ft.World
	t        *testing.T
	aws      *karpentersim.AWS
	clusters []rig.EKS
	alarm    ec2sim.Alarm
}

func newBakery(t *testing.T, composite bool) *bakery {
	w := ft.New(t, `clusters:
- {name: staging, kind: karpenter, region: eu-west-1, eksCluster: staging, mode: follow, alarms: [errors]}
- {name: prod, kind: karpenter, region: eu-west-1, eksCluster: prod, mode: follow, after: [staging], bake: 4h}`)
	b := &bakery{World: w, t: t, aws: &karpentersim.AWS{EC2: w.EC2, Region: rig.Region}}
	b.alarm = ec2sim.Alarm{Account: ec2sim.Account, Region: rig.Region, Name: "errors", Composite: composite}
	b.set(ec2sim.AlarmOK)
	b.aws.Release("al2023@"+first, "1.34")
	for _, settings := range w.Config.Clusters {
		c, err := w.InstallKarpenter(t.Context(), settings.Name, b.aws)
		ft.Must(t, errors.Join(err, c.AddClass(t.Context(), karpentersim.Class{Name: "default", Alias: "al2023@" + first}),
			c.AddPool(t.Context(), karpentersim.Pool{Name: "general", Class: "default", Nodes: 1}), c.Run(t.Context())))
		w.Fleet().Run(t.Context(), fleet.Visit{Cluster: settings, Command: rollout.Command{Verb: rollout.Adopt, Names: []string{"default"}, At: w.Clock.Now()}})
		b.clusters = append(b.clusters, c)
	}
	b.after(20*time.Minute, first, first)
	b.aws.Release("al2023@"+second, "1.34")
	b.after(2*time.Hour, second, first)
	b.TakeMessages()
	return b
}

func (b *bakery) set(state string) { b.EC2.SetAlarm(b.alarm, state) }

// after sweeps every ten minutes, and requires the pins of staging and prod.
func (b *bakery) after(d time.Duration, want ...string) {
	b.t.Helper()
	for range d / (2 * event.SweepInterval) {
		b.Pass(2 * event.SweepInterval)
		for _, c := range b.clusters {
			ft.Must(b.t, c.Run(b.t.Context()))
		}
	}
	var got []string
	for _, out := range b.Fleet().RunAll(b.t.Context(), fleet.Visits(b.Config.Clusters, true)) {
		got = append(got, out.Images[0].Release)
	}
	ft.Equal(b.t, "the pins", got, want)
}

func (b *bakery) told(reason finding.Reason) (findings []finding.Finding) {
	for _, m := range b.TakeMessages() {
		if m.Findings[0].Reason == reason {
			findings = append(findings, m.Findings[0])
		}
	}
	return findings
}

func TestFrequentReleasesDoNotStarveABake(t *testing.T) {
	b := newBakery(t, false)
	b.aws.Release("al2023@"+third, "1.34")
	b.set(ec2sim.AlarmNoData)
	b.after(time.Hour, second, first)
	b.set(ec2sim.AlarmOK)
	b.after(3*time.Hour, third, second)
	ft.Equal(t, "messages about the alarm", len(b.told(finding.AlarmDuringBake)), 0)
	b.after(5*time.Hour, third, third)
}

func TestAnAlarmStartsTheBakeAgain(t *testing.T) {
	for _, seen := range []bool{true, false} {
		b := newBakery(t, seen)
		b.set(ec2sim.AlarmFiring)
		if b.Clock.Advance(time.Minute); seen {
			b.after(5*time.Hour, second, first)
		}
		b.set(ec2sim.AlarmOK)
		b.after(230*time.Minute, second, first)
		told := b.told(finding.AlarmDuringBake)
		ft.Equal(t, "messages", len(told), 1)
		ft.Equal(t, "next", told[0].Next, "If the release is the cause:\namiferry deny al2023@"+second+" --comment 'set off an alarm in staging'\namiferry rollback --from al2023@"+second)
		b.after(90*time.Minute, second, second)
	}
}

func TestAnAlarmThatIsMissingOrUnreadHolds(t *testing.T) {
	b := newBakery(t, false)
	b.EC2.Fail("DescribeAlarms", "", -1, ec2sim.ErrDenied)
	b.after(4*time.Hour, second, first)
	ft.Equal(t, "messages", len(b.told(finding.AWSAccessDenied)), 1)
	b.EC2.Heal()
	b.set("")
	b.after(time.Hour, second, first)
	ft.Equal(t, "messages", len(b.told(finding.AlarmMissing)), 1)
}

func TestAnAlarmsEventWakesItsCluster(t *testing.T) {
	b := newBakery(t, false)
	b.set(ec2sim.AlarmFiring)
	for name, want := range map[string]bool{"errors": true, "other": false} {
		b.Emit(b.Events.Envelope(rig.Region, "aws.cloudwatch", event.TypeAlarmState, []byte(`{"alarmName": "`+name+`"}`)))
		findings, err := b.Deliver(t.Context())
		ft.Must(t, err)
		ft.Equal(t, name, slices.Contains(ft.Gist(findings), "warning AlarmDuringBake"), want)
	}
}

func TestWithNoStackALaterClustersRunsKeepTheBake(t *testing.T) {
	b := newBakery(t, false)
	b.Ledger.Wipe()
	prod := fleet.Visit{Cluster: b.Config.Clusters[1]}
	stage := func() rollout.Stage {
		out := b.Fleet().With(fleet.NewDirectory(t.Context(), b.Config.Clusters, b.Connect)).Run(t.Context(), prod)
		return rollout.Report{Releases: out.Releases}.Find(func(p rollout.Progress) bool { return p.Wanted }).Stage
	}
	ft.Equal(t, "at first", stage(), rollout.Baking)
	b.Clock.Advance(4 * time.Hour)
	ft.Equal(t, "after the bake", stage(), rollout.Canary)
}
