package chaos

import (
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	givenUpKept invariant = "a release that was given up opens no gate"
	failedKept  invariant = "a failed release is not offered again"
)

// recordLife is how long a cluster's last record may still speak for it.
const recordLife = 3*sweepInterval + time.Second

// rejections is the test's own account of what each cluster has turned down. A release
// is its version.
type rejections struct {
	givenUp []rejection
	// failed holds what amiferry has itself reported as failed, by image id or alias.
	failed []rejection
	// reverted holds the releases that every object went back from by hand.
	reverted, everReverted []rejection
	// pardons holds, by cluster, the commands after which a release may be tried again.
	pardons map[string][]*invocation
	// amnesia is a sabotage: records of this kind are not stored.
	amnesia string
}

type rejection struct {
	cluster, release string
	// by is the run that made or reported it.
	by *invocation
	at time.Time
}

func (w *world) pardoned(r rejection) bool {
	return slices.ContainsFunc(w.pardons[r.cluster], func(inv *invocation) bool { return inv.running() || !inv.ended.Before(r.at) })
}

// command runs a person's command on an object. Every one but rollback may lift a rejection.
func (w *world) command(cluster, object string, verb rollout.Verb) {
	w.count[string(verb)+" ordered"]++
	payload := asJSON(order{Cluster: cluster, Command: rollout.Command{Verb: verb, Names: []string{object}, At: time.Now()}})
	inv := w.invoke(orderCommand, string(verb)+" "+object, payload, func(*invocation) {})
	inv.verb, inv.object = verb, object
	if verb != rollout.Rollback {
		w.pardon(cluster)
	}
}

func (w *world) pardon(cluster string) {
	if w.pardons == nil {
		w.pardons = map[string][]*invocation{}
	}
	w.pardons[cluster] = append(w.pardons[cluster], w.invocations[len(w.invocations)-1])
}

func (inv *invocation) orders(verb rollout.Verb) bool { return inv.verb == verb }

// forgetReverts is for when an object of a cluster gets another image.
func (w *world) forgetReverts(cluster string) {
	w.reverted = slices.DeleteFunc(w.reverted, func(r rejection) bool { return r.cluster == cluster })
}

// checkNotGivenUp judges an advance by what the earlier clusters have done. A command that
// ends well binds at once. Otherwise the cluster's last record must first go silent.
func (w *world) checkNotGivenUp(m move) {
	by, settings, release := m.by, m.settings, m.to.version
	for _, r := range w.givenUp { // in its own cluster, the marks of a rollback bind every run that starts later
		if r.cluster == settings.Name && r.release == release && !w.pardoned(r) && by.started.After(r.at) {
			w.violate(givenUpKept, "%s advances %s to %s, which %s rolled back there", by, settings.Name, release, r.by)
		}
	}
	if by.skipsGates() {
		return
	}
	for _, earlier := range by.config.Earlier(settings) {
		if w.site(earlier.Name).denial(earlier.Lifecycle, m.to.release) != allowed {
			w.violate(givenUpKept, "%s advances %s to %s, which %s denies", by, settings.Name, release, earlier.Name)
		}
		for _, r := range w.givenUp {
			told := !r.by.running() && r.by.err == nil && !w.forgot(r.by) && !finding.Any(r.by.findings, finding.Waiting, finding.Attention) && by.started.After(r.by.ended)
			if r.cluster == earlier.Name && r.release == release && !w.pardoned(r) && (told || by.started.Sub(r.at) > recordLife+commandTime) {
				w.violate(givenUpKept, "%s advances %s to %s, which %s rolled back in %s", by, settings.Name, release, r.by, r.cluster)
			}
		}
	}
	for _, r := range w.reverted {
		if slices.Contains(settings.After, r.cluster) && r.release == release && !w.pardoned(r) && by.started.Sub(r.at) > recordLife+commandTime && !w.deniedWhenSeen(r, m.to.release) {
			w.violate(givenUpKept, "%s advances %s to %s, which was reverted in %s", by, settings.Name, release, r.cluster)
		}
	}
}

// deniedWhenSeen reports whether a release may have been denied between its revert and the first sweep
// that surely saw that. No run can then tell the revert from a move off a denied release, which rejects nothing.
func (w *world) deniedWhenSeen(revert rejection, r release) bool {
	for _, inv := range w.invocations {
		if !inv.running() && inv.ended.Before(revert.at) {
			continue
		}
		if c, configured := inv.config.Cluster(revert.cluster); configured && w.site(c.Name).denial(c.Lifecycle, r) != allowed {
			return true
		}
		c, _ := inv.cluster()
		if inv.function == reconcileFunction && c.Name == revert.cluster && inv.started.After(revert.at) && inv.succeededBefore(time.Now()) && !inv.faulted {
			return slices.ContainsFunc(w.controls, func(g *given) bool {
				return g.covers(control.Deny, revert.cluster, r) && g.by.started.Before(inv.ended) && w.mayHold(g, revert.at)
			})
		}
	}
	return w.perhaps(control.Deny, revert.cluster, r, revert.at)
}

// everGaveUp reports whether a person has ever taken a cluster off a release.
func (w *world) everGaveUp(cluster, release string) bool {
	return slices.ContainsFunc(slices.Concat(w.givenUp, w.everReverted), func(r rejection) bool { return r.cluster == cluster && r.release == release })
}

// checkNotFailed judges a write, a canary or a proposal.
func (w *world) checkNotFailed(by *invocation, s *site, b boot) {
	for _, r := range w.failed {
		if r.cluster == s.name && r.release == b.value && b.nodes == 0 && by.started.After(r.by.ended) && !w.forgot(r.by) && !w.pardoned(r) {
			w.violate(failedKept, "%s offers %s %s, which %s reported as failed", by, s.name, b.value, r.by)
			return
		}
	}
}

// readVerdicts judges a finished run's proposals, and notes the failures that it reports.
func (w *world) readVerdicts(inv *invocation) {
	for _, f := range inv.findings {
		// A repair that replaces no node may fall back on a failed image.
		if s := w.site(f.Cluster); s != nil && f.Reason == finding.EditProposed && f.To != "" && (f.State == finding.Warning || s.replaces) {
			w.checkNotFailed(inv, s, s.about(f.To))
			w.checkNotDenied(deed{inv, s.name, s.about(f.To).release, fmt.Sprintf("%s proposes %s for %s", inv, f.To, f.Object)}, true)
		}
	}
	for _, s := range w.sites {
		for _, value := range s.failuresIn(inv) {
			w.noteFailure(inv, s.name, value)
		}
	}
}

func (w *world) noteFailure(by *invocation, cluster, value string) {
	w.count["failure reported"]++
	w.failed = append(slices.DeleteFunc(w.failed, func(r rejection) bool {
		return r.cluster == cluster && r.release == value && (w.forgot(r.by) || w.pardoned(r))
	}), rejection{cluster, value, by, by.started})
}
