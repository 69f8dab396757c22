package chaos

import (
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

// trials is the test's own account of what came of launches.
type trials struct {
	// fates says, by release, what its images do in this cluster. It may change.
	fates map[int]okdsim.Fate
	// everBad holds the releases that have ever had another fate than to join.
	everBad map[int]bool
	// badLaunches holds the images that the simulator has launched to die or never join.
	badLaunches map[string]bool
	// shownDead holds those of which a sweep after the faults was shown a Machine whose instance had died.
	shownDead map[string]bool
	// worked holds when the first worker of each release was Ready.
	worked  map[release]time.Time
	rest    rest
	ticking bool
	// grows says that a set is still to be scaled up after an advance, which alone launches nothing.
	grows bool
	// lastWithoutNode is when a Machine was last seen that may yet join, or be removed for not joining.
	lastWithoutNode time.Time
}

// drawTrials gives a cluster images that die or never join, and the controllers that hide it.
func (w *world) drawTrials(c *cluster) {
	c.JoinTime = pick(&w.engine, 0, w.between(time.Minute, 6*time.Minute))
	c.HealthCheck, c.Autoscaler, c.SlowMCO = w.chance(0.3), w.chance(0.15), w.chance(0.6)
	if c.JoinTime > 5*time.Minute && !c.HealthCheck {
		c.JoinTime *= 2 // slow enough for a sweep to take a good Machine for a lost one
	}
	c.badLaunches, c.shownDead, c.grows = map[string]bool{}, map[string]bool{}, true
	for release := range w.releases {
		if w.chance(0.3) {
			w.drawFate(c, release)
		}
	}
	c.Fate = func(img image.Image) okdsim.Fate {
		if p, known := w.trusted[img.ID]; known {
			fate := w.fateOf(c, p)
			c.badLaunches[img.ID] = c.badLaunches[img.ID] || slices.Contains([]okdsim.Fate{okdsim.KeyUnusable, okdsim.NeverJoins, okdsim.NeverReady}, fate)
			return fate
		}
		return okdsim.Joins
	}
	w.tell("%s: nodes join in %s; health check %t, autoscaler %t, slow MCO %t", c.name, c.JoinTime, c.HealthCheck, c.Autoscaler, c.SlowMCO)
}

func (w *world) drawFate(c *cluster, release int) {
	c.fates[release] = pick(&w.engine, okdsim.KeyUnusable, okdsim.KeyUnusable, okdsim.NeverJoins, okdsim.NeverJoins, okdsim.SpotReclaimed, okdsim.OverQuota, okdsim.NoCapacity)
	c.everBad[release] = true
	w.tell("in %s, release %d has fate %d", c.name, release, c.fates[release])
}

// tick runs the controllers again while time alone may change something.
func (w *world) tick(c *cluster) {
	if i := slices.IndexFunc(c.sets, func(s *set) bool { return s.advanced }); i >= 0 && c.grows {
		c.grows, c.lastWithoutNode = false, time.Now()
		w.scaleUp(c, c.sets[i])
	}
	for _, m := range w.machines(c) {
		if r := w.workerOf(c, m); c.worked[r].IsZero() {
			c.worked[r] = time.Now().Truncate(time.Second)
		}
	}
	unsettled := slices.ContainsFunc(w.machines(c), func(m okdsim.Machine) bool {
		return !c.Ready(m.Name) && (c.HealthCheck || c.Autoscaler || m.Status.Phase != "Failed")
	})
	if unsettled {
		c.lastWithoutNode = time.Now()
	}
	if c.MCOBusy() {
		w.after(okdsim.MCOPace, func() { w.runControllers(c) })
	} else if unsettled && !c.ticking {
		c.ticking = true
		w.after(2*time.Minute, func() {
			c.ticking = false
			if w.atRest(&c.rest, c.api.Version()) {
				w.tick(c)
			} else {
				w.runControllers(c)
			}
		})
	}
}

// rest is since when a cluster has been at a version.
type rest struct {
	version int
	since   time.Time
}

// atRest reports whether a cluster's controllers need not run. Once the faults are over they act only on
// a change in the cluster, or on a time limit, and this is longer than all of those that a story reaches.
func (w *world) atRest(r *rest, version int) bool {
	const longestLimit = 21 * time.Minute
	if version != r.version || !w.scheduleOnly {
		*r = rest{version, time.Now()}
	}
	return time.Since(r.since) > longestLimit
}

// workerOf is the release of a set's Machine that has a Ready node, or else none.
func (w *world) workerOf(c *cluster, m okdsim.Machine) release {
	if m.Labels["set"] == "" || !c.Ready(m.Name) {
		return release{}
	}
	return w.releaseOf(m.Spec.ProviderSpec.Value.AMI.ID)
}

func (w *world) onTrial(c *cluster) bool { return time.Since(c.lastWithoutNode) < 2*sweepInterval }

func (w *world) churns(c *cluster) bool { return c != nil && c.HealthCheck && w.onTrial(c) }
