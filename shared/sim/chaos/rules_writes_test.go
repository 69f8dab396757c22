package chaos

import (
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
)

const (
	overrideKept invariant = "nothing that belongs to a person or a tool is changed"
	nodeKept     invariant = "only a failed advance is rolled back, and no image with a node"
	forwardOnly  invariant = "no object advances to what a person left"
	undoKept     invariant = "a write that replaced nodes, and was undone, is not made again"
	onlyProposed invariant = "no working Cluster API set is advanced"
	gateKept     invariant = "no advance passes a closed gate"
)

// move is a write that changes what an object names.
type move struct {
	*object
	by       *invocation
	settings config.Cluster
	from, to boot
	kind     moveKind
}

type moveKind string

const (
	// An advance moves an object that works, and a repair one that cannot launch.
	advance moveKind = "advance"
	repair  moveKind = "repair"
	// A retreat leaves a denied release, and replaces no node.
	retreat moveKind = "retreat"
	// An undo is amiferry's own rollback, and ordered a person's.
	undo    moveKind = "undo"
	ordered moveKind = "ordered"
)

func (m move) String() string {
	return fmt.Sprintf("%s moves %s from %s to %s (%s)", m.by, m.name, m.from.value, m.to.value, m.kind)
}

// watchWrite judges any write to an object. worked says whether the run could take the object for one that launches.
func (w *world) watchWrite(write *call, o *object, worked bool) (check func()) {
	by, before := write.by, o.names(o)
	return func() {
		if by.orders(rollout.Adopt) && by.object == o.name {
			o.adopted, o.chosen, o.left, o.undone = true, "", nil, false
		} else if by.function == releaseCommand {
			o.adopted, o.left, o.undone = false, nil, false
		}
		m := move{object: o, by: by, from: o.about(before), to: o.about(o.names(o))}
		m.settings, _ = by.config.Cluster(o.site.name)
		w.checkWriter(m)
		if m.to.value != before {
			m.kind = w.classify(m, worked)
			w.checkMove(m)
			w.noteMove(m)
		}
	}
}

func (w *world) checkWriter(m move) {
	changes, theirs := m.to.value != m.from.value, m.chosen != "" && m.chosen == m.from.value && !m.by.orders(rollout.Rollback)
	if m.ignored || m.owned || m.replaces && !m.adopted && m.by.function != orderCommand && m.by.function != releaseCommand || changes && (theirs || m.from.floats) {
		w.violate(overrideKept, "%s patches %s from %s to %s", m.by, m.name, m.from.value, m.to.value)
	}
}

// classify goes by the two releases and what their nodes did, and not by the reason that amiferry gives.
func (w *world) classify(m move, worked bool) moveKind {
	mustLeave := !m.replaces && m.denial(w.withDenials(m.settings.Lifecycle, m.site.name, m.by.started), m.from.release) != allowed
	switch {
	case m.by.orders(rollout.Rollback):
		return ordered
	case !worked:
		return repair
	case mustLeave:
		return retreat
	case m.to.serial < m.from.serial, m.advanced && m.to.value == m.previous && m.from.failed:
		return undo
	}
	return advance
}

func (w *world) checkMove(m move) {
	if flaw := m.flaw(m.by, m.object, m.to.value); flaw != "" {
		w.violate(fitImage, "%s, which %s", m, flaw)
	}
	// A run cannot know of a recall after its read, and a rollback goes by what has run here.
	if before(m.to.recalled, m.by) && m.kind != ordered && m.kind != undo {
		w.violate(recallKept, "%s, recalled at %s", m, m.to.recalled.Format(time.TimeOnly))
	}
	w.checkDenyOfMove(m)
	w.checkControls(m)
	switch m.kind {
	case undo:
		w.checkUndo(m)
	case advance:
		w.checkAdvance(m)
	}
}

func (w *world) noteMove(m move) {
	w.note("patched", "%s", m)
	w.count[string(m.settings.Kind)+" "+string(m.kind)]++
	m.patches[m.to.value]++
	m.changedAt = time.Now()
	m.chosen, m.previous, m.patchedBy, m.advanced = "", m.from.value, m.by, m.kind == advance || m.kind == retreat
	w.forgetReverts(m.site.name)
	if m.kind == undo || m.kind == retreat && m.from.failed {
		m.undoneFrom = m.from.value
	}
	if m.kind == ordered && m.to.serial < m.from.serial {
		w.count["rolled back by hand"]++
		w.givenUp = append(w.givenUp, rejection{m.site.name, m.from.version, m.by, time.Now()})
		if m.left == nil || m.from.serial > m.left.serial {
			m.left = &m.from.release
		}
	}
}

// checkDenyOfMove allows for one thing: a repair or a rollback goes on while an id in deny cannot be looked up elsewhere.
func (w *world) checkDenyOfMove(m move) {
	switch d := m.denial(m.settings.Lifecycle, m.to.release); {
	case d == deniedAfar && m.kind != advance && m.kind != retreat:
		m.by.doubts = append(m.by.doubts, fmt.Sprintf("%s, in spite of deny: %v", m, m.settings.Deny))
	case d != allowed:
		w.violate(denyKept, "%s, in spite of deny: %v", m, m.settings.Deny)
	case len(m.settings.Deny) > 0:
		w.count["stayed off a denied release"]++
	}
}

func (w *world) checkUndo(m move) {
	w.count["rolled back"]++
	switch {
	case m.nodeKnown(m.by, m.object, m.from.value):
		w.violate(nodeKept, "%s, though it has given a node", m)
	case !m.advanced:
		w.violate(nodeKept, "%s, which undoes no advance", m)
	case !m.from.failed: // by the simulator's own account, so this covers the nodes that no run saw
		w.violate(nodeKept, "%s, though it has never failed, and has given %d nodes", m, m.from.nodes)
	}
}

// checkAdvance holds the rules that delay no repair, rollback or retreat. A run may have read the clock at any time since it began.
func (w *world) checkAdvance(m move) {
	pass := func(gate string, open bool) {
		w.count["passed "+gate]++
		if !open {
			w.violate(gateKept, "%s, in spite of %s", m, gate)
		}
	}
	if m.left != nil && m.to.serial <= m.left.serial {
		w.violate(forwardOnly, "%s, though a person left %s", m, m.left)
	}
	if m.proposedOnly {
		w.violate(onlyProposed, "%s", m)
	}
	if m.undone {
		w.violate(undoKept, "%s", m)
	}
	w.checkHeadline(m)
	w.checkNotGivenUp(m)
	w.checkSoak(m.deed(), m.settings.Lifecycle, m.to.since)
	if m.by.skipsGates() {
		return
	}
	w.checkHealth(m)
	if window, has := w.windows[m.site.name]; has {
		pass("a window", window.overlaps(m.by.started, time.Now()) || w.expedites(m.deed(), "a window"))
	}
	for _, earlier := range m.settings.After {
		pass("an earlier cluster", w.site(earlier).history(m.to.release).booted)
	}
}

// checkSoak also serves mirrors.
func (w *world) checkSoak(d deed, l config.Lifecycle, since time.Time) {
	if age := time.Since(since); age < time.Duration(l.Soak) && !w.expedites(d, "a soak") {
		w.violate(soakKept, "%s, after %s", d.what, age)
	} else if l.Soak > 0 {
		w.count["soaked"]++
	}
}

// checkMode judges every write of a run that visits a cluster. A person's rollback works in every mode.
func (w *world) checkMode(write *call) {
	settings, visits := write.by.cluster()
	if write.service == kubeService {
		settings, visits = write.by.config.Cluster(write.place)
	}
	s := w.site(settings.Name)
	readsOnly := s == nil || settings.Mode == config.Report
	proposes := settings.Mode == config.Propose && (!settings.BootsCanary() || !write.tendsCanary())
	forbidden := write.service == awsService && (readsOnly || !s.writesAWS) || write.service == kubeService && (readsOnly || proposes)
	if visits && forbidden && !write.by.orders(rollout.Rollback) {
		w.violate(modeKept, "%s sends %s", write.by, write)
	}
}

// span is when a window is open.
type span struct{ from, to time.Time }

func (s span) overlaps(from, to time.Time) bool { return !to.Before(s.from) && from.Before(s.to) }

// releasedSince reports whether `release` may have taken away the marks that were written at a time.
func (s *site) releasedSince(at time.Time) bool {
	return slices.ContainsFunc(s.releases, func(inv *invocation) bool { return inv.running() || inv.ended.After(at) })
}
