package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	// resolveTime is two of Karpenter's own rounds. It usually answers an edit within seconds.
	resolveTime = 10 * time.Minute
	// driftTime is ample for a first replacement. One that may have to wait its turn, as under a schedule, gets slowDriftTime.
	driftTime, slowDriftTime = time.Hour, 24 * time.Hour
)

// effect adds Karpenter's side to a resolution that found no fault: whether the
// spec has taken effect, and how far the nodes have followed.
func (p *planner) effect(c Class, f finding.Finding) finding.Finding {
	ready, expected := c.amisReady(), p.pinned(c)
	launched := maps.Clone(expected)
	maps.DeleteFunc(launched, func(_ eksami.Variant, img image.Image) bool { return !slices.Contains(c.launching(), img.ID) })
	stuck := func(message string) finding.Finding {
		f.State, f.Reason, f.Next = finding.Attention, finding.ClassNotReady, "See Karpenter's log, and:\n"+describe(c.Object())
		f.Message += " " + message
		return f
	}
	waits := func(message string) finding.Finding {
		f.State, f.Reason, f.Next = finding.Waiting, finding.AwaitingKarpenter, "Nothing yet: the next run looks again."
		f.Message += " " + message
		return f
	}
	switch pinned := c.pin() != "" && len(expected) > 0; {
	case ready.isFalse() && c.observed():
		return stuck("But AMIsReady is False (" + ready.words() + "), so no node launches.")
	case !c.resolved() && p.Now.Sub(c.edited()) >= resolveTime:
		return stuck(fmt.Sprintf("But Karpenter has not resolved generation %d of the class, so no node launches.", c.Meta.Generation))
	case !c.resolved():
		return waits(fmt.Sprintf("Karpenter has yet to resolve generation %d of the class.", c.Meta.Generation))
	case c.current("Ready").isFalse():
		f = stuck("But it is not Ready (" + c.whyUnready() + "), so no node launches." + p.whyNoUndo(c))
		if c.refusal() != "" && c.movable() {
			f.Next = strings.TrimSpace(f.Next + "\n" + p.goBack(c))
		}
		return f
	case !c.ready() && p.Now.Sub(c.edited()) >= resolveTime:
		return stuck("But it is not Ready (" + c.whyUnready() + "), so no node launches.")
	case !c.ready():
		return waits("It is not Ready yet (" + c.whyUnready() + ").")
	case p.listsOthers(c):
		return waits("Its status still lists other images, as it may for some minutes after an edit or an upgrade.")
	case pinned && c.shortfall(launched) != "":
		return stuck("But its status has " + c.shortfall(launched) + ". Karpenter passes over a variant that it cannot read.")
	case f.State != finding.OK:
		return f
	}
	return p.withNodes(c, f)
}

// withNodes says how far a class's nodes have followed its images.
func (p *planner) withNodes(c Class, f finding.Finding) finding.Finding {
	on, _ := c.split(c.launching())
	joined := slices.DeleteFunc(slices.Clone(on), func(nodeClaim *NodeClaim) bool { return !nodeClaim.joined() })
	switch {
	case len(joined) > 0:
		f.Reason = finding.NodeJoined
		f.Message += fmt.Sprintf(" It has %s on that.", finding.Count(len(joined), "ready node"))
	case slices.ContainsFunc(on, (*NodeClaim).lost):
		f.State, f.Reason = finding.Waiting, finding.NodesNotJoining
		f.Message += fmt.Sprintf(" It has %s on that, and none is Ready now.", finding.Count(len(on), "node"))
	case len(on) > 0:
		f.Message += fmt.Sprintf(" It has %s starting on that, and none is ready yet.", finding.Count(len(on), "node"))
	default:
		f.Message += " It has no node on that yet."
	}
	off, alone := c.drifting(c.launching())
	if len(off) > 0 && f.State == finding.OK {
		f.Reason = finding.NodesDrifting
		f.Message += fmt.Sprintf(" Karpenter has %s still to replace: %s.", finding.Count(len(off), "node"), c.byPool(off))
	}
	f.Message += alone
	for _, pool := range c.Pools {
		if since, stalled := p.stalled(c, pool, joined, off); stalled && f.State == finding.OK {
			f.State, f.Next = finding.Warning, "Look in its events for a lack of capacity, or for what blocks disruption:\n"+describe(pool.Object())
			f.Message += fmt.Sprintf(" The nodes of pool %s have been drifted since %s, and it has no ready node like them on the new images.", pool.Meta.Name, since.UTC().Format(time.RFC3339))
		}
	}
	return f
}

// stalled reports whether a pool's drift has long given no node of some variant. A budget that is always 0 asks for that.
func (p *planner) stalled(c Class, pool Pool, joined, off []*NodeClaim) (since time.Time, _ bool) {
	limit := driftTime
	for _, b := range pool.driftBudgets() {
		if b.Schedule != "" {
			limit = slowDriftTime
		} else if b.stops() {
			return since, false
		}
	}
	replaced := map[eksami.Variant]bool{}
	for _, nodeClaim := range joined {
		if nodeClaim.pool() == pool.Meta.Name {
			replaced[c.variantOf(nodeClaim)], limit = true, slowDriftTime // the other variants may be waiting their turn
		}
	}
	for _, nodeClaim := range off {
		mark := nodeClaim.Status.Conditions.get(drifted)
		if nodeClaim.pool() == pool.Meta.Name && mark.isTrue() && !replaced[c.variantOf(nodeClaim)] && (since.IsZero() || mark.Since.Before(since)) {
			since = mark.Since
		}
	}
	return since, !since.IsZero() && p.Now.Sub(since) >= limit
}

// inEffect reports whether a class's status lists the images of its present spec.
func (s Snapshot) inEffect(c Class) bool { return c.resolved() && !s.listsOthers(c) }

// listsOthers reports whether a pin resolves, and the status has an image that is not the pin's.
func (s Snapshot) listsOthers(c Class) bool {
	expected := s.pinned(c).IDs()
	return c.pin() != "" && len(expected) > 0 && slices.ContainsFunc(c.launching(), func(id string) bool { return !slices.Contains(expected, id) })
}

// split sorts a class's NodeClaims by whether they run one of the images.
func (c Class) split(ids []string) (on, off []*NodeClaim) {
	for _, nodeClaim := range c.NodeClaims {
		if slices.Contains(ids, nodeClaim.Status.ImageID) {
			on = append(on, nodeClaim)
		} else {
			off = append(off, nodeClaim)
		}
	}
	return on, off
}

func (p *planner) imageOf(c Class) cluster.Image {
	img := cluster.Image{Object: c.Object(), Image: c.selector(), Release: c.shownRelease(), Selects: c.selects(), RolledBack: c.takenBack()}
	if c.Mirrored != nil {
		img.Image = c.value()
	}
	switch {
	case slices.ContainsFunc(c.Pools, func(pool Pool) bool { return p.Broken[pool.Object()] }), c.current("Ready").isFalse():
		img.Nodes = cluster.NodesFailed
	case len(c.NodeClaims) > 0 && (!p.inEffect(c) || c.awaitsNode()):
		img.Nodes = cluster.NodesExpected
	}
	return img
}

// awaitsNode reports whether a class is still to get a node from its images. If it has gone back to those
// that its older nodes run, they count only while no NodeClaim is starting or due to be replaced.
func (c Class) awaitsNode() bool {
	on, off := c.split(c.launching())
	changed := c.imagesChanged().Truncate(time.Second)
	isNew := func(nodeClaim *NodeClaim) bool {
		return nodeClaim.joined() && !nodeClaim.Meta.Created.Before(changed)
	}
	stays := func(nodeClaim *NodeClaim) bool { return nodeClaim.Meta.Deleted.IsZero() }
	starting := func(nodeClaim *NodeClaim) bool { return stays(nodeClaim) && !nodeClaim.initialized() }
	return !slices.ContainsFunc(on, (*NodeClaim).joined) ||
		!slices.ContainsFunc(on, isNew) && (slices.ContainsFunc(off, stays) || slices.ContainsFunc(on, starting))
}

// recordVerdicts marks what a class has booted or failed to, and tells of the first node from a release that amiferry gave it.
func (p *planner) recordVerdicts(c Class) {
	marks := p.withVerdicts(c, c.Marks)
	for key := range p.unmarked { // one class is enough to outlast the ledger
		if c.newer(releaseIn(key), c.pin()) {
			marks = marks.With(key, p.Learnt.Verdicts[key])
			delete(p.unmarked, key)
		}
	}
	if marks.Joined = appendNew(marks.Joined, c.booted()...); codec.Equal(marks, c.Marks) {
		return
	}
	step := markStep(c, marks, finding.Finding{}, "")
	i := slices.IndexFunc(c.NodeClaims, func(nodeClaim *NodeClaim) bool {
		return nodeClaim.joined() && c.applied() != "" && c.applied() == c.releaseOf(nodeClaim.Status.ImageID)
	})
	if i >= 0 && !slices.ContainsFunc(c.Marks.Joined, func(key string) bool { return c.applied() == releaseIn(key) }) {
		step.Finding.Reason = finding.NodeJoined
		step.Done = fmt.Sprintf("The first node on %s is ready: %s, in pool %s.", c.applied(), cmp.Or(c.NodeClaims[i].Status.NodeName, c.NodeClaims[i].Meta.Name), c.NodeClaims[i].pool())
	}
	p.Steps = append(p.Steps, step)
}
