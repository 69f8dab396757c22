package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	denyHeeded    invariant = "no run that starts after a deny writes or publishes that release"
	freezeHeeded  invariant = "under a freeze nothing advances, boots a canary, is newly published or is pruned"
	controlsRead  invariant = "nothing advances, is published or is pruned by a run that could not read the controls"
	looksAgain    invariant = "a run in flight looks at the controls again before it advances anything"
	silenceHeeded invariant = "a silenced incident sends nothing"
	exactlyFrom   invariant = "rollback --from takes back exactly the objects that are on the release"
	controlTold   invariant = "each control that was given is told"
)

// lateLanding is how long after its command has ended a request may still land.
const lateLanding = 5 * time.Second

// given is the test's own account of one control.
type given struct {
	kind control.Kind
	// cluster is "" for all. key is that of a silence.
	cluster, key string
	release      release
	lasts        time.Duration
	order        control.Control
	// by is the command that gave it, and lifts are those that set out to undo it.
	by    *invocation
	lifts []*invocation
}

func (inv *invocation) succeededBefore(at time.Time) bool {
	return !inv.running() && inv.err == nil && inv.ended.Before(at)
}

// binds reports whether a control has surely been in force from a time until now.
func (w *world) binds(g *given, since time.Time) bool {
	return g.by.succeededBefore(since) && len(g.lifts) == 0 && !w.wipedAt.After(g.by.started) && (g.lasts == 0 || time.Since(g.by.started) < g.lasts)
}

// mayHold reports whether a control can have been in force at any moment from a time until now.
func (w *world) mayHold(g *given, since time.Time) bool {
	if g.by.running() {
		return true
	}
	stored := g.by.ended.Add(lateLanding)
	if g.by.err == nil {
		stored = g.by.ended
	}
	lifted := slices.ContainsFunc(g.lifts, func(inv *invocation) bool {
		// With no faults, an undo fails only where there is nothing to undo.
		return !inv.started.Before(stored) && (inv.succeededBefore(since) || inv.calm && !inv.running() && inv.ended.Before(since))
	})
	return !lifted && (g.lasts == 0 || since.Before(stored.Add(g.lasts))) && (w.wipedAt.Before(stored) || w.wipedAt.After(since))
}

func (r release) sameAs(other release) bool {
	return r.line == other.line && r.version == other.version
}

// covers goes by "" for a mirror.
func (g *given) covers(kind control.Kind, cluster string, r release) bool {
	return g.kind == kind && (g.cluster == "" || g.cluster == cluster) && (!kind.NamesRelease() || g.release.sameAs(r))
}

func (w *world) surely(kind control.Kind, cluster string, r release, since time.Time) bool {
	return slices.ContainsFunc(w.controls, func(g *given) bool { return g.covers(kind, cluster, r) && w.binds(g, since) })
}

func (w *world) perhaps(kind control.Kind, cluster string, r release, since time.Time) bool {
	return slices.ContainsFunc(w.controls, func(g *given) bool { return g.covers(kind, cluster, r) && w.mayHold(g, since) })
}

// withDenials adds to deny what the controls may have denied since a time.
func (w *world) withDenials(l config.Lifecycle, cluster string, since time.Time) config.Lifecycle {
	for _, g := range w.controls {
		if g.covers(control.Deny, cluster, g.release) && w.mayHold(g, since) {
			l.Deny = append(slices.Clip(l.Deny), g.release.String())
		}
	}
	return l
}

// deed is something that the controls govern.
type deed struct {
	by *invocation
	// cluster is "" for a mirror.
	cluster string
	release release
	what    string
}

// checkNotDenied allows for one thing: a repair goes on while the controls cannot be read.
func (w *world) checkNotDenied(d deed, repairs bool) {
	switch {
	case !w.surely(control.Deny, d.cluster, d.release, d.by.started):
		if slices.ContainsFunc(w.controls, func(g *given) bool { return g.covers(control.Deny, d.cluster, g.release) && w.binds(g, d.by.started) }) {
			w.count["stayed off a release that a control denies"]++
		}
	case repairs && d.by.controlsFailed.Load():
		w.count["repaired with the controls unread"]++
	default:
		w.violate(denyHeeded, "%s", d.what)
	}
}

// checkNotFrozen judges what is no repair, rollback or retreat.
func (w *world) checkNotFrozen(d deed) {
	if !d.by.controlsRead.Load() {
		w.violate(controlsRead, "%s", d.what)
	}
	if w.frozenSince(d, d.by.started) {
		w.violate(freezeHeeded, "%s", d.what)
	}
}

func (w *world) frozenSince(d deed, since time.Time) bool {
	return w.surely(control.Freeze, d.cluster, release{}, since) && !w.expedites(d, "a freeze")
}

// expedites is asked of a deed that a gate would hold.
func (w *world) expedites(d deed, gate string) bool {
	skips := w.perhaps(control.Expedite, d.cluster, d.release, d.by.started)
	if skips {
		w.count["expedited past "+gate]++
		w.count["expedited"]++
	}
	return skips
}

func (m move) deed() deed { return deed{m.by, m.site.name, m.to.release, m.String()} }

func (w *world) checkControls(m move) {
	d := m.deed()
	w.checkNotDenied(d, m.kind == repair)
	if m.by.from != (release{}) {
		w.count["rolled back from a release"]++
		if !m.from.sameAs(m.by.from) || m.to.sameAs(m.by.from) {
			w.violate(exactlyFrom, "%s, for %s", m, m.by.cause)
		}
	}
	if m.kind != advance || m.by.skipsGates() {
		return
	}
	w.checkNotFrozen(d)
	if looked := m.by.lookedAt[m.site.name]; w.frozenSince(d, looked) || w.surely(control.Deny, d.cluster, d.release, looked) {
		w.violate(looksAgain, "%s", m)
	}
	for _, earlier := range m.by.config.Earlier(m.settings) {
		if w.surely(control.Deny, earlier.Name, d.release, m.by.started) {
			w.violate(denyHeeded, "%s, which is denied in %s", m, earlier.Name)
		}
	}
}

// releaseOf is for an image that a mirror publishes or shares. Only the stories of a stream give controls.
func (w *world) releaseOf(id string) release {
	if p, trusted := w.trusted[id]; p.built {
		return w.builds.editions[p.release].release()
	} else if trusted && len(w.releases) > 0 {
		return scos(p.release, p.arch)
	}
	return release{}
}

// watchPublish judges the write of a mirror's parameter. One that holds an image which must go is repaired.
func (w *world) watchPublish(put *call) (check func()) {
	by, id, old := put.by, field(put.body, `"Value":"`, `"`), w.published(put.at())
	l := by.config.Mirrors[0].Lifecycle
	repairs := old != "" && (!w.available(put.place, old) || w.denies(w.withDenials(l, "", by.started), old))
	return func() {
		w.count["published"]++
		d := deed{by, "", w.releaseOf(id), fmt.Sprintf("%s publishes %s in %s, over %q", by, id, put.at(), old)}
		if flaw := w.flawOf(by, put.place, id, image.X86, nil); flaw != "" {
			w.violate(fitImage, "%s, which %s", d.what, flaw)
		}
		w.checkCopy(by, put.at(), id)
		w.checkDeny(by, l, id)
		w.checkSoak(d, l, w.image(put.place, id).Created)
		w.checkNotDenied(d, repairs)
		if !repairs && id != old && w.steered {
			w.checkNotFrozen(d)
		}
	}
}

// checkPruneNotFrozen holds that a freeze of one cluster keeps its images too.
func (w *world) checkPruneNotFrozen(by *invocation, img image.Image) {
	d := deed{by: by, what: fmt.Sprintf("%s prunes %s", by, img.ID)}
	w.checkNotFrozen(d)
	for _, c := range w.clusters {
		if d.cluster = c.name; img.Tags[string(image.ClusterClaim(c.InfraID))] != "" {
			w.checkNotFrozen(d)
		}
	}
}

func (w *world) checkNotSilenced(by *invocation, f finding.Finding) {
	for _, g := range w.controls {
		start, open := strings.CutSuffix(g.key, "*")
		matches := g.covers(control.Silence, f.Cluster, release{}) && (f.Key == g.key || open && strings.HasPrefix(f.Key, start))
		if matches && alarming(f) && w.binds(g, by.started) && !by.controlsFailed.Load() {
			w.violate(silenceHeeded, "%s sends %s, in spite of %s", by, f.Key, g.order)
		}
	}
}

// checkTakenBack holds that rollback --from passes over no object in silence. on has those that were on the release at its start.
func (w *world) checkTakenBack(inv *invocation, on []*object) {
	for _, o := range on {
		spoken := slices.ContainsFunc(inv.findings, func(f finding.Finding) bool {
			return f.Cluster == o.site.name && f.State != finding.OK && (f.Object == o.ref || w.objectOf(f) == nil)
		})
		if inv.err == nil && !spoken && o.about(o.names(o)).sameAs(inv.from) && !o.changedAt.After(inv.started) {
			w.violate(exactlyFrom, "%s leaves %s on %s, and does not say so", inv, o.name, inv.from)
		}
	}
}

// checkControlsTold leaves out a control whose only record was lost.
func (w *world) checkControlsTold() {
	for _, g := range w.controls {
		told := slices.ContainsFunc(w.controlNews, func(f finding.Finding) bool {
			return f.Reason == finding.ControlGiven && strings.Contains(f.Message, `"`+g.order.Comment+`"`)
		})
		if !told && g.by.err == nil && !w.wipedAt.After(g.by.started) {
			w.violate(controlTold, "no message tells of %s", g.order)
		}
	}
}

func (w *world) frozenNow(cluster string, r release) bool {
	return w.surely(control.Freeze, cluster, r, time.Now()) && !w.surely(control.Expedite, cluster, r, time.Now())
}
