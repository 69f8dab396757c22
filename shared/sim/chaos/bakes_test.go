package chaos

import (
	"cmp"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

const (
	bakeKept  invariant = "nothing advances before each cluster in after has run the release for the bake"
	alarmKept invariant = "nothing advances while an alarm of its cluster, or of one in after, is in ALARM"
)

const bakeTime = 4 * sweepInterval

// checkHealth judges an advance. A run may have read an alarm at any time since it began.
func (w *world) checkHealth(m move) {
	for _, name := range append([]string{m.site.name}, m.settings.After...) {
		if before(w.site(name).alarmedAt, m.by) {
			w.violate(alarmKept, "%s, and the alarm of %s is in ALARM", m, name)
		}
	}
	for _, name := range m.settings.After {
		switch since := w.site(name).history(m.to.release).workedFrom; {
		case m.settings.Bake == 0:
		case !since.IsZero() && time.Since(since) >= time.Duration(m.settings.Bake):
			w.count["baked"]++
		case !w.expedites(m.deed(), "a bake"):
			w.violate(bakeKept, "%s, and %s has run it since %s", m, name, since.Format(time.TimeOnly))
		}
	}
}

func (w *world) setAlarm(s *site, state string) {
	w.note(state, "the alarm of %s is %s", s.name, state)
	settings, _ := w.config.Cluster(s.name)
	w.ec2.SetAlarm(ec2sim.Alarm{Account: s.account, Region: cmp.Or(settings.Region, home), Name: s.name}, state)
	if state != ec2sim.AlarmFiring {
		s.alarmedAt = time.Time{}
	} else if s.alarmedAt.IsZero() {
		s.alarmedAt = time.Now()
	}
}

// drawAlarms gives each cluster an alarm, and each later one a bake. Every alarm ends with the faults.
func (w *world) drawAlarms(length time.Duration) {
	for _, s := range w.sites {
		w.setAlarm(s, ec2sim.AlarmOK)
		w.reconfigure(s.name, func(c *config.Cluster) {
			if c.Alarms = []string{s.name}; len(c.After) > 0 {
				c.Bake = config.Duration(bakeTime)
			}
		})
		for range w.rng.IntN(3) {
			at := w.between(0, length)
			w.after(at, func() { w.setAlarm(s, ec2sim.AlarmFiring) })
			w.after(min(at+w.between(time.Second, 4*sweepInterval), length), func() { w.setAlarm(s, pick(&w.engine, ec2sim.AlarmOK, ec2sim.AlarmNoData)) })
		}
	}
}

// baking is a story with alarms and bakes.
func baking(story func(*world)) func(*world) {
	return func(w *world) {
		w.bakes = true
		story(w)
	}
}

func TestSeedsOfBakes(t *testing.T) {
	runSeeds(t, 8, baking(karpenterDay), []string{ec2sim.AlarmFiring, "baked"})
}

func TestSabotageOfBakesIsCaught(t *testing.T) {
	t.Parallel()
	catchSabotage(t, baking(karpenterFaults), map[string]plot{
		"bake is ignored":    {regating(func(c *config.Cluster) { c.Bake = 0 }), bakeKept, 41},
		"alarms are ignored": {regating(func(c *config.Cluster) { c.Alarms = nil }), alarmKept, 21},
	})
}
