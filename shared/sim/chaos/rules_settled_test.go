package chaos

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

const (
	okMeansOK  invariant = "no object whose nodes all fail is ok"
	rolledBack invariant = "an advance that gives no node ends in a rollback"
)

// checkNotOK holds that a run calls no object ok that it saw get no node, unless it says what it does about each failure.
func (w *world) checkNotOK(inv *invocation) {
	for _, f := range inv.findings {
		failures, failing := inv.views[f.Cluster].failing[f.Object]
		if o := w.objectOf(f); !failing || o == nil || o.ignored {
			continue
		}
		w.count["all nodes failed"]++
		unspoken := len(failures) == 0 || slices.ContainsFunc(failures, func(ref string) bool {
			return !slices.ContainsFunc(inv.findings, func(g finding.Finding) bool { return g.Object == ref })
		})
		if f.State == finding.OK && unspoken {
			w.violate(okMeansOK, "%s calls %s ok, and it gets no node: %v", inv, f.Object, failures)
		}
	}
}

func (w *world) soundSites() []*site {
	return slices.DeleteFunc(slices.Clone(w.sites), func(s *site) bool { return !w.sound(s.account) })
}

// checkSites judges every cluster once the time to converge is over.
func (w *world) checkSites() {
	for _, s := range w.soundSites() {
		settings := w.settings(s.name)
		w.checkNoCanary(s, time.Now(), "at the end")
		for _, o := range s.objects {
			if s.checkSettled(o) {
				w.checkFollows(settings, o)
			}
			w.checkUndone(o)
		}
	}
}

// checkFollows holds that an object has the release that its source names, unless something truly holds it.
func (w *world) checkFollows(settings config.Cluster, o *object) {
	on, wanted := o.about(o.names(o)), o.wanted(o)
	if on.serial >= wanted.serial || settings.Mode != config.Follow && settings.Mode != config.Propose {
		return
	}
	switch hold := w.holdOn(settings, o, wanted); {
	case hold != "":
		w.count["held by "+hold]++
	case o.needsPerson(settings.Mode):
		w.count["proposed"]++
		if !w.believes(o.ref, finding.Warning, finding.EditProposed) {
			w.violate(converges, "%s names %s, and the last word on it proposes no %s", o.name, on.value, wanted)
		}
	case w.shutOut(settings.Name, wanted):
		w.count["held by a window"]++
	default:
		w.violate(converges, "%s names %s, and nothing holds %s", o.name, on.value, wanted)
	}
}

// shutOut reports whether a cluster's window keeps a release out now.
func (w *world) shutOut(cluster string, r release) bool {
	window, has := w.windows[cluster]
	return has && !window.overlaps(time.Now(), time.Now()) && !w.surely(control.Expedite, cluster, r, time.Now())
}

// holdOn says what rightly keeps a settled object off a release, or is "".
func (w *world) holdOn(settings config.Cluster, o *object, r release) string {
	here := o.history(r)
	switch {
	case w.siteDenies(o.site, r):
		return "deny"
	case w.frozenNow(settings.Name, r):
		return "a freeze"
	case here.turnedDown, w.everGaveUp(settings.Name, r.version), o.left != nil && o.left.serial >= r.serial:
		return "a person"
	}
	for _, earlier := range w.config.Earlier(settings) {
		if hold := w.holdOfEarlier(earlier, slices.Contains(settings.After, earlier.Name), o, r); hold != "" {
			return hold
		}
	}
	toldFailed := w.toldOf(o.site, here, finding.ImageFailed)
	switch {
	case settings.BootsCanary() && (here.everBad && toldFailed || w.toldBlocked(o.site, here)): // faults can use the attempts up too
		return "a canary"
	case here.everBad && (toldFailed || slices.Contains(here.values, o.undoneFrom)):
		return "a failure"
	}
	return ""
}

// toldOf reports whether an alert about a release stands in a cluster.
func (w *world) toldOf(s *site, h history, reason finding.Reason) bool {
	return w.holds(func(f finding.Finding) bool {
		return f.Cluster == s.name && f.Reason == reason && alarming(f) && slices.ContainsFunc(h.values, func(v string) bool { return concerns(f, v) })
	})
}

// toldBlocked is toldOf for a canary, which goes by its value, or by the object that it copies.
func (w *world) toldBlocked(s *site, h history) bool {
	return w.toldOf(s, h, finding.CanaryBlocked) || w.holds(func(f finding.Finding) bool {
		return f.Reason == finding.CanaryBlocked && f.State == finding.Attention && strings.HasPrefix(f.Object, "canary/"+s.name+"-")
	})
}

// concerns reports whether a finding is about a value.
func concerns(f finding.Finding, value string) bool {
	return path.Base(f.Object) == value || strings.Contains(f.Message, value)
}

// holdOfEarlier is holdOn for one earlier cluster. direct says that after names it.
func (w *world) holdOfEarlier(earlier config.Cluster, direct bool, o *object, r release) string {
	e := w.site(earlier.Name)
	if !w.sound(e.account) {
		return "a sick member"
	}
	there, toldFailed := e.history(r), w.believes(o.ref, finding.Warning, finding.FailedEarlier)
	tried := slices.ContainsFunc(e.canaries, func(k canary) bool { return slices.Contains(there.values, k.value) })
	undone := func(other *object) bool {
		return slices.Contains(there.values, other.undoneFrom) && !slices.Contains(there.values, other.names(other))
	}
	switch {
	case w.everGaveUp(e.name, r.version), w.siteDenies(e, r), there.turnedDown && toldFailed:
		return "a rejection"
	case direct && !slices.ContainsFunc(e.objects, func(o *object) bool { return !o.ignored && o.chosen == "" }):
		return "an earlier cluster that follows no source"
	case !there.showsNode && w.everTold(o.ref, finding.GateStuck): // its one node may have come and gone unseen
		return "an earlier cluster that will boot it no more"
	case direct && tried && there.booted && !there.showsNode && w.toldBlocked(e, there): // as may its canary's
		return "an earlier cluster whose canaries of it are spent"
	case direct && w.settings(o.site.name).Bake > 0 && !there.works && w.everTold(o.ref, finding.GateStuck):
		return "a bake with no worker"
	case direct && w.settings(o.site.name).Bake > 0 && !there.works && (w.shutOut(e.name, r) || w.frozenNow(e.name, r)):
		return "a bake that an earlier window or freeze delays"
	case there.everBad && toldFailed && !there.works: // its canary may have passed before its workers failed
		return "a failure in an earlier cluster"
	case toldFailed && slices.ContainsFunc(e.objects, undone):
		return "an undo in an earlier cluster" // though another object there may work on it
	case !there.booted && (direct || there.everBad && toldFailed):
		return "an earlier cluster"
	}
	return ""
}

// checkUndone holds that a failed advance is taken back, given the sight of the failure and a sound value to go back to.
func (w *world) checkUndone(o *object) {
	if !o.advanced || o.patchedBy == nil || o.releasedSince(o.patchedBy.started) {
		return
	}
	on, back := o.about(o.names(o)), o.about(o.previous)
	if on.value == o.undoneFrom { // a person has had it tried again, and a release is taken back only once
		return
	}
	if on.shownDead && back.launches && !back.failed && back.recalled.IsZero() && !w.siteDenies(o.site, back.release) {
		w.violate(rolledBack, "%s stays on %s, and could go back to %s", o.name, on.value, back.value)
	}
}

// sweepThroughGates gives gated clusters the time that they use, up to that of
// all their canaries in a row. It decides only how long to wait, not what is right.
func (w *world) sweepThroughGates() {
	limit, lastWrite := time.Now().Add(time.Duration(len(w.sites))*maxCanaries*canaryTime), time.Time{}
	if !slices.ContainsFunc(w.config.Clusters, func(c config.Cluster) bool { return c.Gated() || c.BootsCanary() }) && len(w.config.Members()) == 0 && w.pins == nil {
		return
	}
	var latest []finding.Finding
	waits := func(match func(finding.Finding) bool) bool {
		return slices.ContainsFunc(latest, func(f finding.Finding) bool { return f.State == finding.Waiting && match(f) })
	}
	for busy := true; busy && time.Now().Before(limit); {
		w.writes = nil
		first, start := len(w.invocations), time.Now()
		w.sweepFor(2 * sweepInterval)
		if slices.ContainsFunc(w.writes, func(c *call) bool { return c.service == kubeService }) {
			lastWrite = time.Now()
		}
		busy = len(slices.DeleteFunc(w.writes, w.isChurn)) > 0 || slices.ContainsFunc(w.soundSites(), func(s *site) bool { return s.busy(lastWrite) })
		for _, window := range w.windows {
			busy = busy || window.from.After(start) || window.to.After(start) && time.Until(window.to) < time.Hour
		}
		latest = nil
		for _, inv := range w.invocations[first:] {
			latest = append(latest, inv.findings...)
		}
		// An update may have ended since the last sweep, and the next group needs a sweep of its own.
		busy = busy || waits(func(f finding.Finding) bool {
			return f.Kind() == "canary" || f.Reason == finding.Baking || f.Reason == finding.GroupUpdating
		})
	}
	// A gate that is stuck is announced after an hour.
	if waits(func(f finding.Finding) bool { return w.objectOf(f) != nil || strings.HasPrefix(f.Object, "deny") }) {
		w.runFor(time.Hour)
		w.sweepFor(sweepInterval)
	}
}

// siteDenies reports whether a release is denied in a cluster now.
func (w *world) siteDenies(s *site, r release) bool {
	settings := w.settings(s.name)
	return s.denial(settings.Lifecycle, r) != allowed
}
