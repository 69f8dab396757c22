package chaos

import (
	"slices"
	"time"
)

const (
	provenOnly  invariant = "behind a canary or after, nothing advances to a release that cannot give a node"
	canaryFirst invariant = "nothing advances before its canary has passed"
	earlierKept invariant = "nothing advances to a release that has failed in an earlier cluster"
)

// checkHeadline holds amiferry's main promise: no working object advances to a release that is denied or
// recalled for it, that failed there or in an earlier cluster, or whose canary has not passed. A parameter,
// a first node group and --skip-gates need no canary, and the last also skips the earlier clusters.
// checkMove has judged denials and recalls by now, since they bind repairs too.
func (w *world) checkHeadline(m move) {
	w.checkNotFailed(m.by, m.site, m.to)
	if m.by.skipsGates() {
		w.count["skipped the gates"]++
		return
	}
	// A parameter's settings boot no canary. Of node groups the smallest is one, which checkUpdate judges.
	canary := m.settings.BootsCanary() && !m.noSpare
	if m.to.dud && (canary || len(m.settings.After) > 0) {
		w.violate(provenOnly, "%s", m)
	}
	if canary {
		if w.count["passed a canary"]++; m.to.nodes == 0 {
			w.violate(canaryFirst, "%s", m)
		}
	}
	for _, earlier := range m.by.config.Earlier(m.settings) {
		w.checkNotFailedIn(w.site(earlier.Name), m)
	}
}

// checkNotFailedIn also covers a cluster that is earlier only through another, which a repair may have taken to the release.
func (w *world) checkNotFailedIn(earlier *site, m move) {
	there := earlier.history(m.to.release)
	for _, r := range w.failed {
		known := m.by.started.Sub(r.by.ended) > recordLife+commandTime && !w.forgot(r.by) && !w.pardoned(r)
		if r.cluster == earlier.name && slices.Contains(there.values, r.release) && !there.booted && known {
			w.violate(earlierKept, "%s, which %s reported as failed in %s at %s", m, r.by, r.cluster, r.at.Format(time.TimeOnly))
			return
		}
	}
}
