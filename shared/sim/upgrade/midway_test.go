package upgrade_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

func TestRolloutsGoOnAfterAnUpgrade(t *testing.T) {
	m := restoreMidway(t, upgrade.LeftMidway(t))
	ft.Equal(t, "faults", upgrade.Play(m, upgrade.FinishRollouts(m)...), nil)
	listed, err := history.Read(t.Context(), m.Ledger, history.Query{})
	ft.Must(t, err)
	ft.Equal(t, "faults", m.left.NotListedOnce(t, listed), nil)
}

// The release gave each item 90 days.
func TestWhatHoldsAReleaseBackNoLongerExpires(t *testing.T) {
	m := restoreMidway(t, upgrade.LeftMidway(t))
	m.Sweep()
	for _, kind := range []string{"trials", "account/" + upgrade.Member + "/trials", "karpenter", "recommended"} {
		items, err := m.Ledger.List(t.Context(), kind)
		ft.Must(t, err)
		if len(items) == 0 {
			t.Errorf("there is no item of %s", kind)
		}
		for _, item := range items {
			if !item.Lasting {
				t.Errorf("%s %s expires", kind, item.Name)
			}
		}
	}
}

func TestARecallOutlastsAnUpgrade(t *testing.T) {
	m := restoreMidway(t, upgrade.LeftMidway(t))
	ft.Must(t, m.shop.AddClass(t.Context(), karpentersim.Class{Name: "recalled", Alias: "al2023@v20260821"}))
	m.RunControllers()
	ft.Says(t, m.Tick(), "warning PinNotRecommended", "v20260821")
}

func TestWithTheOldRightsEachClusterAsksForConnectOnce(t *testing.T) {
	m := restoreMidway(t, upgrade.LeftMidway(t))
	m.RunControllers()
	m.Recommend("al2023@v20260904")
	before, asked := m.images(), map[string]int{}
	// That is longer than all the tries of a canary take.
	for _, message := range m.sweepFor(2*time.Hour, m.RunControllers).Messages {
		if slices.ContainsFunc(message, func(f finding.Finding) bool { return strings.Contains(f.Next, "amiferry connect") }) {
			asked[message[0].Cluster]++
		}
	}
	ft.Equal(t, "messages that ask", asked, map[string]int{"dev": 1, "lab": 1, "staging": 1, "prod": 1, "shop": 1})
	ft.Equal(t, "images", m.images(), before)

	m.Connect()
	m.sweepFor(time.Hour, m.RunControllers)
	before["staging"], before["prod"], before["web"], before["batch"] = nextOS, nextOS, "al2023@v20260904", "al2023@v20260904"
	ft.Equal(t, "images after connect", m.images(), before)
}

// dev's Machine and staging's canary stay as the release left them.
func TestAReleaseThatFailsAfterAnUpgradeGoesNoFurther(t *testing.T) {
	for name, connected := range map[string]bool{"old rights": false, "connected": true} {
		t.Run(name, func(t *testing.T) {
			m := restoreMidway(t, upgrade.LeftMidway(t))
			if connected {
				m.Connect()
			}
			want := m.images()
			ft.Equal(t, "dev's image", want["dev"], nextOS)
			want["dev"] = firstOS
			did := m.sweepFor(time.Hour, func() {})
			ft.Equal(t, "images", m.images(), want)
			if slices.Contains(did.Cluster, "staging: POST machines") {
				t.Error("staging made a second canary")
			}
			ft.Says(t, m.Tick(), "warning FailedEarlier", "staging")
		})
	}
}
