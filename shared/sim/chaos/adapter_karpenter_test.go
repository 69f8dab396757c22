package chaos

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

const (
	claimKept    invariant = "no NodeClaim is deleted but a canary, or one that never gave a node on a release that was left"
	canaryApart  invariant = "a canary's node takes no pod, belongs to no pool, and ends by itself"
	podsGetNodes invariant = "once a class is off a bad release, no dead claim keeps its pods waiting"
)

// verdictTime is ample for a launch to time out twice, and for a sweep to see that.
const verdictTime = 45 * time.Minute

// karpenterAdapter reports on a cluster of karpentersim. Its values are aliases, or a mirror's releases for its ids.
type karpenterAdapter struct {
	p *pinned
	c *eksCluster
}

func (a karpenterAdapter) watch(call *call) (check func()) {
	if call.service != kubeService || call.place != a.c.name {
		return nil
	}
	switch call.action {
	case "LIST ec2nodeclasses":
		return func() { a.noteClasses(call) }
	case "LIST nodeclaims":
		return func() { a.noteClaims(call) }
	case "PATCH ec2nodeclasses":
		return a.watchPatch(call)
	case "POST ec2nodeclasses":
		return func() {
			a.c.props = append(a.c.props, canary{name: classKind + replyOf[karpentersim.NodeClass](a.p.world, call).Name, made: time.Now()})
			a.p.stirKarpenter(a.c)
		}
	case "POST nodeclaims":
		return func() { a.checkClaimMade(call.by, replyOf[karpentersim.NodeClaim](a.p.world, call)) }
	case "DELETE nodeclaims":
		return func() { a.checkClaimDeleted(call.by, replyOf[karpentersim.NodeClaim](a.p.world, call)) }
	case "DELETE ec2nodeclasses":
		return func() {
			if !a.c.madeCanary(classKind + call.object) {
				a.p.violate(ownObjects, "%s sends %s", call.by, call)
			}
		}
	}
	return nil
}

const classKind = "ec2nodeclass/"

// noteClasses finds those that can give no node: they are not Ready, or their launches have long been failing.
func (a karpenterAdapter) noteClasses(list *call) {
	failing := map[string][]string{}
	for _, class := range replyOf[page[karpentersim.NodeClass]](a.p.world, list).Items {
		ready := meta.FindStatusCondition(class.Status.Conditions, "Ready")
		switch {
		case strings.HasPrefix(class.Name, canaryPrefix):
		case ready != nil && ready.Status == metav1.ConditionFalse && ready.ObservedGeneration == class.Generation:
			failing[classKind+class.Name] = nil
		case a.starves(a.c.class(class.Name), a.p.pinOf(class)):
			failing[classKind+class.Name] = []string{"nodepool/" + class.Name}
		}
	}
	list.by.views[list.place] = view{failing: failing}
}

// starves reports whether a class has needed nodes from a pin, and got none, for long enough since the faults that amiferry must know.
func (a karpenterAdapter) starves(n *nodeClass, alias string) bool {
	long := func(since time.Time) bool { return !since.IsZero() && time.Since(since) > verdictTime }
	return long(a.c.failed[alias]) && long(a.p.calmSince) && (n.patchedBy == nil || long(n.patchedBy.started)) && n.nodes > 0 && (n.clogged == "" || n.clogged == alias) && len(n.served[alias]) == 0
}

func (a karpenterAdapter) noteClaims(list *call) {
	for _, n := range a.c.classes {
		n.clogged = ""
	}
	for _, claim := range replyOf[page[karpentersim.NodeClaim]](a.p.world, list).Items {
		switch pool, alias := claim.Labels[karpentersim.LabelPool], a.p.aliasOf(claim.Status.ImageID); {
		case pool == "":
		case claim.Is("Initialized"):
			a.c.class(pool).served[alias] = append(a.c.class(pool).served[alias], list.by)
			if at := meta.FindStatusCondition(claim.Status.Conditions, "Initialized").LastTransitionTime.Time; a.c.worked[alias].IsZero() || at.Before(a.c.worked[alias]) {
				a.c.worked[alias] = at
			}
		case claim.Is("Registered"):
			a.c.class(pool).clogged = alias
		}
	}
}

func (a karpenterAdapter) checkClaimMade(by *invocation, claim karpentersim.NodeClaim) {
	p, class := a.p, claim.Spec.Class.Name
	life, err := time.ParseDuration(claim.Spec.ExpireAfter)
	if len(claim.Spec.Taints) == 0 || claim.Labels[karpentersim.LabelPool] != "" || err != nil || life > 24*time.Hour || !a.c.madeCanary(classKind+class) {
		p.violate(canaryApart, "%s makes %s with the labels %v and %+v", by, claim.Name, claim.Labels, claim.Spec)
	}
	if stored, err := a.c.Class(context.Background(), class); err == nil { // with its class gone, it launches nothing
		_, attempt, _ := rollout.ReadTicket(claim.Name, claim.Labels[rollout.MarkCanary], claim.Annotations[rollout.MarkCanary])
		a.noteRepeat(p.pinOf(stored), attempt.Number)
		p.checkCanary(by, a.c.site, claim.Name, p.pinOf(stored))
		a.c.canaries[len(a.c.canaries)-1].number = attempt.Number
	} else {
		a.c.props = append(a.c.props, canary{name: claim.Name, made: time.Now()})
	}
	p.stirKarpenter(a.c)
	if p.family != ownMirror {
		p.disturbCanary(a.c.site, func() { p.disturb(a.c) })
	}
}

// noteRepeat allows for a claim that a fault kept a run from recording, and that went with no instance. Nothing
// shows that it was ever made, so once its copy has gone too, the same attempt is made under another name.
func (a karpenterAdapter) noteRepeat(alias string, number int) {
	for i, k := range a.c.canaries {
		if k.value == alias && k.number == number && k.by.faulted && !a.c.Booted[k.name] {
			a.c.canaries[i].repeated = true
		}
	}
}

func (a karpenterAdapter) checkClaimDeleted(by *invocation, claim karpentersim.NodeClaim) {
	switch pool := claim.Labels[karpentersim.LabelPool]; {
	case a.c.madeCanary(claim.Name):
		a.p.count["canary deleted"]++
	case pool == "" || claim.Is("Initialized") || !claim.Is("Drifted") && a.p.aliasOf(claim.Status.ImageID) == a.names(&a.c.class(pool).object):
		a.p.violate(claimKept, "%s deletes %s: %+v", by, claim.Name, claim.Status)
	default:
		a.p.count["dead claim deleted"]++
	}
	a.p.stirKarpenter(a.c)
}

func (a karpenterAdapter) watchPatch(patch *call) (check func()) {
	p, n := a.p, a.c.class(patch.object)
	p.meddleWith(a.c, n)
	before, judge := a.names(&n.object), p.watchWrite(patch, &n.object, true)
	return func() {
		judge()
		p.afterPatch(a.c, n, before)
	}
}

func (a karpenterAdapter) names(o *object) string {
	class, err := a.c.Class(context.Background(), o.name)
	a.p.must(err)
	return a.p.pinOf(class)
}

func (a karpenterAdapter) wanted(*object) release { return a.p.head().release() }

func (e *edition) release() release {
	line, version, _ := strings.Cut(e.alias, "@")
	return release{line, version, e.serial, image.X86}
}

func (a karpenterAdapter) about(alias string) boot {
	e := a.p.edition(alias)
	if e == nil {
		return boot{value: alias, floats: true}
	}
	alias = e.alias
	b := boot{
		release: e.release(), value: alias, since: e.whole.Truncate(time.Millisecond), recalled: e.recalled, // SSM's dates are in milliseconds
		launches: !a.c.upgraded || e.serial > 0, dud: e.fate != karpentersim.Joins, failed: !a.c.failed[alias].IsZero(),
	}
	// A launch that EC2 refuses says nothing of the image, and a person's rollback may be all that helps.
	b.shownDead = a.p.fateIn(a.c, alias) != karpentersim.LaunchFails && !slices.ContainsFunc(a.c.classes, func(n *nodeClass) bool {
		return a.names(&n.object) == alias && !a.starves(n, alias)
	})
	// A lost node can stop all drift. Only a policy's refusal shows without a launch.
	launched := a.p.fateIn(a.c, alias) == karpentersim.Denied
	for id, n := range a.c.Launches {
		launched = launched || n > 0 && a.p.aliasOf(id) == alias
	}
	b.shownDead = b.shownDead && launched
	for id, nodes := range a.c.Nodes {
		if a.p.aliasOf(id) == alias {
			b.nodes += nodes
		}
	}
	return b
}

func (a karpenterAdapter) history(r release) history {
	alias := r.String()
	h := history{values: []string{alias}, booted: a.about(alias).nodes > 0, everBad: a.p.fateIn(a.c, alias) != karpentersim.Joins}
	h.turnedDown = (h.booted || a.c.putBack[alias]) && !slices.ContainsFunc(a.c.objects, func(o *object) bool { return a.names(o) == alias })
	if e := a.p.edition(alias); e != nil && e.source != "" {
		h.values = append(h.values, a.p.made[route{e.source, place{a.c.account, home}}]...)
	}
	h.workedFrom = a.c.worked[alias]
	for _, o := range a.c.objects {
		fleet, err := a.c.Fleet(context.Background(), o.name)
		a.p.must(err)
		h.works = h.works || a.names(o) == alias && strings.Contains(fleet, alias+":")
	}
	h.showsNode = slices.ContainsFunc(a.p.claims(a.c), func(claim karpentersim.NodeClaim) bool {
		return claim.Is("Initialized") && !claim.Is("Drifted") && a.p.aliasOf(claim.Status.ImageID) == alias
	})
	return h
}

func (karpenterAdapter) denial(l config.Lifecycle, r release) denial {
	if slices.Contains(l.Deny, r.String()) || slices.Contains(l.Deny, r.version) {
		return denied
	}
	return allowed
}

func (a karpenterAdapter) flaw(_ *invocation, _ *object, alias string) string {
	if e := a.p.edition(alias); e == nil || e.whole.IsZero() {
		return "is no whole release"
	}
	return ""
}

// nodeKnown counts the class's own nodes, which this run or one with a sound ledger was shown.
func (a karpenterAdapter) nodeKnown(by *invocation, o *object, alias string) bool {
	return slices.ContainsFunc(a.c.class(o.name).served[alias], func(inv *invocation) bool {
		return inv == by || before(inv.ended, by) && inv.function == reconcileFunction && inv.err == nil && !a.p.forgot(inv) && !a.c.releasedSince(inv.started)
	})
}

func (a karpenterAdapter) lives(k canary) bool {
	if name, isClass := strings.CutPrefix(k.name, classKind); isClass {
		_, err := a.c.Class(context.Background(), name)
		return err == nil
	}
	return slices.ContainsFunc(a.p.claims(a.c), func(claim karpentersim.NodeClaim) bool { return claim.Name == k.name })
}

func (a karpenterAdapter) failuresIn(inv *invocation) (aliases []string) {
	for _, f := range inv.findings {
		if alias, _, _ := strings.Cut(f.Message, " "); f.Cluster == a.c.name && f.Reason == finding.ImageFailed && a.p.edition(alias) != nil {
			aliases = append(aliases, alias) // no field names it
		}
		// A claim on an earlier image is no verdict on the present one.
		if f.Cluster != a.c.name || f.Reason != finding.NodesNotJoining || f.State != finding.Attention || strings.Contains(f.Message, "on an earlier image") {
			continue
		}
		// The class has its pool's name, and its own finding says what the run saw it name.
		for _, class := range inv.findings {
			if class.Cluster == a.c.name && class.Object == classKind+f.Name() && class.State == finding.OK && class.From != "" {
				// Nor is one on a release that the class has left, though a person may take it so.
				if !strings.Contains(f.Message, "which Karpenter does not replace") {
					aliases = append(aliases, class.From)
				}
				a.p.giveUpOn(a.c, a.c.class(f.Name()), class.From)
			}
		}
	}
	return aliases
}

// busy allows for a soak and a node, and for the hour after which drift that gives no node is told.
func (a karpenterAdapter) busy(lastWrite time.Time) bool {
	still := min(time.Since(lastWrite), time.Since(a.p.calmSince))
	stuck := slices.ContainsFunc(a.p.claims(a.c), func(claim karpentersim.NodeClaim) bool { return claim.Is("Drifted") || !claim.Is("Initialized") }) ||
		slices.ContainsFunc(a.c.objects, func(o *object) bool {
			return a.p.edition(a.names(o)) == nil || a.p.fateIn(a.c, a.names(o)) != karpentersim.Joins
		})
	const untilTold = time.Hour + 2*sweepInterval
	// A move, and the drift that it began, may have come after the faults and before lastWrite was kept.
	moved := slices.ContainsFunc(a.c.objects, func(o *object) bool { return time.Since(o.changedAt) < 3*sweepInterval })
	drifts := slices.ContainsFunc(a.p.claims(a.c), func(claim karpentersim.NodeClaim) bool {
		return claim.Is("Drifted") && time.Since(meta.FindStatusCondition(claim.Status.Conditions, "Drifted").LastTransitionTime.Time) < untilTold
	})
	return still < 4*sweepInterval || stuck && still < untilTold || moved || drifts
}

// checkSettled holds that a person has heard of what is wrong with a class, or with its pool.
func (a karpenterAdapter) checkSettled(o *object) (follows bool) {
	p, on := a.p, a.about(a.names(o))
	if on.floats {
		return false
	}
	told := func(what, ref string, state finding.State, reason finding.Reason) {
		p.count[what]++
		if !p.believes(ref, state, reason) {
			p.violate(converges, "%s is on %s, and the last word on %s lacks %s", o.name, on.value, ref, reason)
		}
	}
	if !on.launches {
		told("told of a dead pin", o.ref, finding.Attention, finding.PinUnresolved)
	}
	if on.serial > p.head().serial {
		told("told of a recall", o.ref, finding.Warning, finding.PinNotRecommended)
	}
	if o.undone {
		told("told of an undo", o.ref, finding.Attention, finding.PatchUndone)
	}
	if a.starves(a.c.class(o.name), on.value) {
		p.count["told of a pool"]++
		if !p.heard("nodepool/"+o.name, "") && !p.heard(o.ref, "") {
			p.violate(converges, "%s gets no node from %s, and no one was told", o.name, on.value)
		}
	}
	for _, claim := range p.claims(a.c) {
		alias := p.aliasOf(claim.Status.ImageID)
		left := alias == o.undoneFrom || o.left != nil && alias == o.left.String()
		if claim.Labels[karpentersim.LabelPool] == o.name && !claim.Is("Initialized") && alias != "" && alias != on.value && left && !p.heard("nodepool/"+o.name, "") && !p.heard(o.ref, "") {
			p.violate(podsGetNodes, "%s has left %s, and %s is still there", o.name, alias, claim.Name)
		}
	}
	if p.fateIn(a.c, on.value) == karpentersim.Denied && p.heard(o.ref, finding.ClassNotReady) {
		p.count["held by a class that is not Ready"]++
		return false
	}
	return p.hasImages(p.head())
}
