package chaos

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	fewCanaries invariant = "an image gets one canary at a time, three at most, and none with canary: false"
	canaryEnds  invariant = "no canary outlives the faults"
)

// The design's limits on canaries.
const (
	maxCanaries = 3
	// canaryTime covers one attempt, and the pause before the next.
	canaryTime = time.Hour
)

// checkCanary judges a canary that a run has just made for an object.
func (w *world) checkCanary(by *invocation, s *site, name, value string) {
	settings, _ := by.config.Cluster(s.name)
	w.note("canary made", "%s boots %s", name, value)
	w.count[string(settings.Kind)+" canary"]++
	b := s.about(value)
	b.nodes = 0 // one that has given a node needs no canary, so a failure stands
	w.checkNotFailed(by, s, b)
	d := deed{by, s.name, b.release, fmt.Sprintf("%s boots %s in %s", by, value, s.name)}
	w.checkNotDenied(d, false)
	w.checkNotFrozen(d)
	ofValue := func(list []canary) int {
		return len(slices.DeleteFunc(slices.Clone(list), func(k canary) bool { return k.value != value || w.pardoned(rejection{cluster: s.name, at: k.recorded}) }))
	}
	// A fault can keep a run from recording its claim. If that then goes with no instance, the attempt is made again under its name.
	s.canaries = slices.DeleteFunc(s.canaries, func(k canary) bool {
		return s.replaces && k.name == name && (w.calmSince.IsZero() || k.made.Before(w.calmSince))
	})
	// For Karpenter, and where no set may be marked, only the ledger counts the attempts of a canary that has gone.
	inLedger := s.replaces || settings.Mode == config.Propose || !slices.ContainsFunc(s.objects, func(o *object) bool { return !o.owned })
	counted := slices.DeleteFunc(slices.Clone(s.canaries), func(k canary) bool {
		return k.repeated || inLedger && w.wipedAt.After(k.recorded) || s.newImagesAt.After(k.recorded)
	})
	if live, ever := ofValue(s.living(s.canaries)), ofValue(counted); !settings.BootsCanary() || live > 0 || ever >= maxCanaries {
		w.violate(fewCanaries, "%s makes %s with canary: %t, after %d of which %d live", by, name, settings.BootsCanary(), ever, live)
	}
	if flaw := s.flaw(by, nil, value); flaw != "" {
		w.violate(fitImage, "%s boots %s, which %s", by, value, flaw)
	}
	s.canaries = append(s.canaries, canary{name: name, value: value, by: by, recorded: by.started, made: time.Now()})
}

func (s *site) madeCanary(name string) bool {
	return slices.ContainsFunc(slices.Concat(s.canaries, s.props), func(k canary) bool { return k.name == name })
}

func (s *site) liveCanaries() []canary { return s.living(slices.Concat(s.canaries, s.props)) }

func (s *site) living(list []canary) []canary {
	return slices.DeleteFunc(slices.Clone(list), func(k canary) bool { return !s.lives(k) })
}

func (w *world) checkNoCanary(s *site, madeBefore time.Time, when string) {
	for _, k := range s.liveCanaries() {
		if k.made.Before(madeBefore) {
			w.violate(canaryEnds, "%s still runs in %s %s", k.name, s.name, when)
		}
	}
}

// checkCanariesStop holds that a pause, or canary: false, ends a canary.
func (w *world) checkCanariesStop() {
	if slices.ContainsFunc(w.soundSites(), func(s *site) bool { return s.paused || len(s.liveCanaries()) > 0 }) {
		w.sweepFor(2 * sweepInterval)
	}
	for _, s := range w.soundSites() {
		// Once canary: true is taken from a cluster that only proposes, amiferry may delete nothing there. It must ask for a person.
		asked := w.everMailed(func(f finding.Finding) bool {
			return f.Cluster == s.name && f.Reason == finding.CanaryDeleted && f.State == finding.Attention
		})
		switch settings, _ := w.config.Cluster(s.name); {
		case !settings.Mode.Writes() && !settings.BootsCanary() && asked:
			w.toggleCanary(s.name)
		case s.paused, !settings.BootsCanary():
			w.checkNoCanary(s, time.Now(), "two sweeps after a pause or canary: false")
		}
	}
}

// canaryPrefix starts the name of every canary.
const canaryPrefix = "amiferry-canary-"

// tendsCanary reports whether a write makes or deletes a canary.
func (c *call) tendsCanary() bool {
	return strings.HasPrefix(c.action, "POST ") && bytes.Contains(c.body, []byte(canaryPrefix)) || strings.HasPrefix(c.action, "DELETE ") && strings.HasPrefix(c.object, canaryPrefix)
}
