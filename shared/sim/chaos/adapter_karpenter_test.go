package chaos

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

// karpenterAdapter reports on a cluster of karpentersim. Its values are aliases.
type karpenterAdapter struct {
	p *pinned
	c *eksCluster
}

func (a karpenterAdapter) watch(call *call) (check func()) {
	if call.service != kubeService || call.place != a.c.name {
		return nil
	}
	if call.action == "PATCH ec2nodeclasses" {
		return a.watchPatch(call)
	}
	return nil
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
	return class.Alias()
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
	b := boot{
		release: e.release(), value: alias, since: e.whole.Truncate(time.Millisecond), recalled: e.recalled, // SSM's dates are in milliseconds
		launches: !a.c.upgraded || e.serial > 0, dud: e.bad,
	}
	for id, nodes := range a.c.Nodes {
		if a.p.aws.AliasOf(id) == alias {
			b.nodes += nodes
		}
	}
	return b
}

func (a karpenterAdapter) history(r release) history {
	alias := r.String()
	h := history{values: []string{alias}, booted: a.about(alias).nodes > 0, everBad: a.p.edition(alias).bad}
	h.turnedDown = (h.booted || a.c.putBack[alias]) && !slices.ContainsFunc(a.c.objects, func(o *object) bool { return a.names(o) == alias })
	claims, err := a.c.Claims(context.Background())
	a.p.must(err)
	h.showsNode = slices.ContainsFunc(claims, func(claim karpentersim.NodeClaim) bool {
		return claim.Is("Initialized") && !claim.Is("Drifted") && a.p.aws.AliasOf(claim.Status.ImageID) == alias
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

func (a karpenterAdapter) nodeKnown(*invocation, *object, string) bool { return false }

func (a karpenterAdapter) lives(canary) bool { return false }

func (a karpenterAdapter) failuresIn(inv *invocation) (aliases []string) {
	for _, pool := range inv.findings {
		if pool.Cluster != a.c.name || pool.Reason != finding.NodesNotJoining || pool.State != finding.Attention {
			continue
		}
		// The class has its pool's name, and its own finding says what the run saw it name.
		for _, f := range inv.findings {
			if f.Cluster == a.c.name && f.Object == "ec2nodeclass/"+pool.Name() && f.State == finding.OK && f.From != "" {
				aliases = append(aliases, f.From)
				a.p.giveUpOn(a.c, a.c.class(pool.Name()), f.From)
			}
		}
	}
	return aliases
}

// busy allows for a soak, and then for a node.
func (a karpenterAdapter) busy(lastWrite time.Time) bool {
	return min(time.Since(lastWrite), time.Since(a.p.calmSince)) < 4*sweepInterval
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
	pool, err := kube.Get[karpentersim.NodePool](context.Background(), a.c.Client, karpentersim.Pools, o.name)
	p.must(err)
	if on.dud && meta.IsStatusConditionFalse(pool.Status.Conditions, "NodeRegistrationHealthy") {
		told("told of a pool", "nodepool/"+o.name, finding.Attention, finding.NodesNotJoining)
	}
	return !p.head().whole.IsZero() && !p.head().bad
}
