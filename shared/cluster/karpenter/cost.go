package karpenter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/finding"
)

// drifting lists the NodeClaims that Karpenter replaces once a class has some images. alone is a sentence on those that it leaves, or "".
func (c Class) drifting(ids []string) (nodeClaims []*NodeClaim, alone string) {
	_, off := c.split(ids)
	all := len(off)
	if nodeClaims = slices.DeleteFunc(off, func(nodeClaim *NodeClaim) bool { return nodeClaim.pool() == "" }); len(nodeClaims) < all {
		alone = fmt.Sprintf(" A node with no pool never drifts, which leaves %d on another image.", all-len(nodeClaims))
	}
	return nodeClaims, alone
}

// driftTo says what giving a class a release would cost.
func (p *planner) driftTo(c Class, release eksami.Alias) string {
	off, alone := c.drifting(p.imagesOf(c, release).IDs())
	if c.newer(c.pin(), release) { // on the way back, those that were never Ready are deleted and not replaced
		off = slices.DeleteFunc(off, func(nodeClaim *NodeClaim) bool { return !nodeClaim.everReady() })
	}
	if len(off) == 0 {
		return "no node will drift." + alone
	}
	return fmt.Sprintf("%s will drift: %s.%s", finding.Count(len(off), "node"), c.byPool(off), alone)
}

// byPool counts NodeClaims by pool, each with the budgets that bound its drift.
func (c Class) byPool(nodeClaims []*NodeClaim) string {
	counts := map[string]int{}
	for _, nodeClaim := range nodeClaims {
		counts[nodeClaim.pool()]++
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		part := fmt.Sprintf("%d in no pool of this class", counts[name])
		if pool := c.poolNamed(name); pool.Meta.Name != "" {
			part = fmt.Sprintf("%d in pool %s (%s)", counts[name], name, pool.pace())
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func (b budget) stops() bool { return b.Nodes == "0" || b.Nodes == "0%" }

func (p Pool) driftBudgets() []budget {
	return slices.DeleteFunc(slices.Clone(p.Spec.Disruption.Budgets), func(b budget) bool { return len(b.Reasons) > 0 && !slices.Contains(b.Reasons, "Drifted") })
}

// pace words a pool's budgets. One with a schedule limits nothing outside it.
func (p Pool) pace() string {
	var parts []string
	budgets := p.driftBudgets()
	for _, b := range budgets {
		switch {
		case b.Schedule != "":
			parts = append(parts, fmt.Sprintf("budget %s for %s from %q", b.Nodes, b.Duration, b.Schedule))
		case b.stops():
			parts = append(parts, "budget 0, so only new nodes get the image")
		default:
			parts = append(parts, "budget "+b.Nodes)
		}
	}
	switch {
	case len(budgets) == 0:
		return "no budget limits drift"
	case !slices.ContainsFunc(budgets, func(b budget) bool { return b.Schedule == "" }):
		parts = append(parts, "at other times no budget, so all may go at once")
	}
	return strings.Join(parts, "; ")
}
