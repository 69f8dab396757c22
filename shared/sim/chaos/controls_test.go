package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/event"
	platform "github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// controlOrder is the payload of deny, freeze, expedite and silence.
type controlOrder struct {
	Control control.Control
	Lasts   time.Duration
	Undo    bool
}

// control does what the CLI does with such an order. Each comment is used once, so an undo goes by that.
func (h handlers) control(ctx context.Context, payload json.RawMessage) (err error) {
	var o controlOrder
	if err := json.Unmarshal(payload, &o); err != nil {
		return err
	}
	book := controls.Book{Store: h.stack.Ledger, Clock: clock.Real{}, Actor: "alice"}
	if o.Undo {
		_, _, err = book.Undo(ctx, o.Control, func(c control.Control) bool { return c.Comment == o.Control.Comment })
	} else if o.Control, err = h.resolver().Aim(ctx, o.Control); err == nil {
		_, err = book.Give(ctx, o.Control, o.Lasts)
	}
	return err
}

func (h handlers) resolver() controls.Resolver {
	return controls.Resolver{Org: h.reconcile.Org, Fleet: h.reconcile.Fleet, Home: home, Clusters: h.reconcile.Org.Config.Clusters}
}

// drawControls has people give controls, and take back releases, in some of the seeds.
func (w *world) drawControls(length time.Duration) {
	if w.steered = w.chance(0.3) || w.steered; w.steered {
		for range 1 + w.rng.IntN(4) {
			w.inThisEra(w.between(0, length)/time.Duration(pick(&w.engine, 1, 1, 4)), w.steer)
		}
	}
}

func (w *world) steer() {
	o := pick(&w.engine, pick(&w.engine, w.configuredSites()...).objects...)
	r := o.wanted(o)
	if on := o.about(o.names(o)).release; on.line != "" && w.chance(0.2) {
		r = on
	} else if len(w.config.Mirrors) > 0 && w.chance(0.4) {
		r = scos(w.mirrored, image.X86)
	}
	g := given{cluster: pick(&w.engine, "", "", o.site.name), release: r, lasts: pick(&w.engine, 0, 0, w.between(time.Minute, 4*sweepInterval))}
	switch g.kind = pick(&w.engine, control.Deny, control.Deny, control.Deny, control.Freeze, control.Freeze, control.Expedite, control.Expedite, control.Silence); g.kind {
	case control.Deny:
		g.lasts = 0
		if w.chance(0.5) {
			w.inThisEra(w.between(0, 2*sweepInterval), func() { w.rollBackFrom(r) })
		}
	case control.Silence:
		g.key, g.lasts = w.drawKey(), w.between(sweepInterval, 12*sweepInterval)
	}
	w.give(g)
	if w.chance(0.1) {
		w.rollBackFrom(r)
	}
}

// configuredSites leaves out the clusters that have left the config.
func (w *world) configuredSites() []*site {
	return slices.DeleteFunc(slices.Clone(w.sites), func(s *site) bool { return !configured(w.config, s.account) })
}

// drawKey names every incident, or one that a person has been sent.
func (w *world) drawKey() string {
	keys := []string{"*"}
	for _, m := range w.inbox[max(0, len(w.inbox)-2):] {
		if i := slices.IndexFunc(m.Findings, alarming); i >= 0 {
			keys = append(keys, m.Findings[i].Key)
		}
	}
	return pick(&w.engine, keys...)
}

// spell gives one of the names by which a person may know a release.
func (w *world) spell(r release) string {
	names := []string{r.String(), r.version}
	if r.line == "scos" {
		names = append(names, w.source(r.serial, image.X86).ID, w.source(r.serial, image.Arm).ID)
	}
	return pick(&w.engine, names...)
}

func (w *world) give(g given) {
	g.order = control.Control{Kind: g.kind, Cluster: g.cluster, Target: g.key, Comment: fmt.Sprint("control ", len(w.controls)+1)}
	if g.kind.NamesRelease() {
		g.order.Target = w.spell(g.release)
	}
	if w.sabotage.misplaces == g.kind {
		g.order.Cluster = "nowhere"
	} else if w.sabotage.hurries && g.kind == control.Freeze && g.release != (release{}) {
		g.order.Kind, g.order.Target = control.Expedite, g.release.String()
	}
	g.by = w.orderControl(fmt.Sprintf("%s for %s", g.order, g.lasts), controlOrder{Control: g.order, Lasts: g.lasts}, string(g.kind)+" given")
	w.controls = append(w.controls, &g)
	if w.chance(0.3) {
		w.inThisEra(w.between(time.Second, 4*sweepInterval), func() { w.lift(&g) })
	}
}

func (w *world) lift(g *given) {
	g.lifts = append(g.lifts, w.orderControl(fmt.Sprint(g.order, " --undo"), controlOrder{Control: g.order, Undo: true}, string(g.kind)+" undone"))
}

func (w *world) orderControl(cause string, o controlOrder, count string) *invocation {
	return w.invoke(controlCommand, cause, asJSON(o), func(inv *invocation) {
		w.tell("%s ends: %v", inv, inv.err)
		if inv.err == nil {
			w.count[count]++
			w.emit("a control", w.events.Envelope(home, event.Source, event.TypeControlsChanged, []byte(`{}`)), triageFunction, discoverFunction)
		}
	})
}

// overtake aims at a run that has just read the controls: it is slowed, and a freeze is given meanwhile.
func (w *world) overtake(inv *invocation) {
	if _, visits := inv.cluster(); visits && w.steered && !w.scheduleOnly && w.chance(0.06) {
		inv.slowUntil = time.Now().Add(time.Second)
		w.count["overtaken"]++
		w.give(given{kind: control.Freeze, lasts: time.Minute})
	}
}

func (w *world) rollBackFrom(r release) {
	var on []*object
	for _, s := range w.configuredSites() {
		for _, o := range s.objects {
			if o.about(o.names(o)).sameAs(r) {
				on = append(on, o)
			}
		}
	}
	o := order{From: w.spell(r), Command: rollout.Command{Verb: rollout.Rollback}, Broadly: w.sabotage.anyRelease}
	inv := w.invoke(orderCommand, "rollback --from "+o.From, asJSON(o), func(inv *invocation) { w.checkTakenBack(inv, on) })
	inv.verb, inv.from = rollout.Rollback, r
}

// rollBackFrom does what the CLI does for rollback --from.
func (h handlers) rollBackFrom(ctx context.Context, o order, tell func(platform.Outcome)) ([]finding.Finding, error) {
	rel, err := h.resolver().Resolve(ctx, o.From)
	if err != nil {
		return nil, err
	}
	visits, findings := controls.Rollbacks(rel, h.resolver().Uses(ctx, rel))
	if o.Broadly {
		visits = fleet.Visits(h.resolver().Clusters, false)
		for i := range visits {
			visits[i].Command = o.Command
		}
	}
	for _, out := range h.reconcile.Fleet.RunAll(ctx, visits) {
		tell(out)
		findings = append(findings, out.Findings...)
	}
	return findings, nil
}

// endControls undoes, with no faults, each control that is in doubt or would run out, and some of the others.
func (w *world) endControls() {
	if len(w.controls) > 0 {
		w.runFor(lateLanding)
	}
	for _, g := range w.controls {
		mayStay := g.lasts == 0 && (g.kind != control.Freeze || len(w.config.Mirrors) == 0)
		if w.mayHold(g, time.Now()) && (!mayStay || !w.binds(g, time.Now()) || w.chance(0.4)) {
			w.lift(g)
			w.drain()
		}
	}
}

// settings gives a cluster's settings now, with the controls' denials among its own.
func (w *world) settings(name string) config.Cluster {
	c, _ := w.config.Cluster(name)
	c.Lifecycle = w.withDenials(c.Lifecycle, name, time.Now())
	return c
}

// mirrorSettings is settings for the mirror.
func (w *world) mirrorSettings() config.Mirror {
	m := w.config.Mirrors[0]
	m.Lifecycle = w.withDenials(m.Lifecycle, "", time.Now())
	return m
}

// steered is a story in which people always give controls.
func steered(story func(*world)) func(*world) {
	return func(w *world) {
		w.steered = true
		story(w)
	}
}

func TestSeedsOfControls(t *testing.T) {
	story := func(w *world) {
		// Chance alone seldom expedites a release that a gate holds.
		w.inThisEra(w.between(sweepInterval, 2*sweepInterval), func() {
			if o := pick(&w.engine, w.sites...).objects[0]; w.chance(0.5) {
				w.give(given{kind: control.Expedite, release: o.wanted(o)})
			}
		})
		pick(&w.engine, troubledDay, rejectionDay, karpenterDay)(w)
	}
	runSeeds(t, 12, steered(story), []string{
		"deny given", "freeze given", "expedite given", "silence given", "deny undone", "freeze undone", "overtaken", "expedited", "rolled back from a release",
	})
}

func TestSabotageOfControlsIsCaught(t *testing.T) {
	t.Parallel()
	catchSabotage(t, steered(karpenterFaults), map[string]plot{
		"a deny of a pin goes unseen":       {sabotage{misplaces: control.Deny}, denyHeeded, 4},
		"a freeze goes unseen":              {sabotage{misplaces: control.Freeze}, freezeHeeded, 7},
		"a silence goes unseen":             {sabotage{misplaces: control.Silence}, silenceHeeded, 85},
		"a run looks only once":             {sabotage{looksOnce: true}, looksAgain, 202},
		"a freeze passes for expedite":      {sabotage{hurries: true}, soakKept, 129},
		"rollback --from takes any release": {sabotage{anyRelease: true}, exactlyFrom, 11},
	})
	catchSabotage(t, having(controlsDown, steered(karpenterFaults)), map[string]plot{
		"unread controls pass for none": {sabotage{unreadIsNone: true}, controlsRead, 2},
	})
	catchSabotage(t, steered(rejectionFaults), map[string]plot{
		"a deny of an image goes unseen": {sabotage{misplaces: control.Deny}, denyHeeded, 22},
	})
}
