package eksa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// Row is what an edit asks of one node group and one hardware selector.
type Row struct {
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	// Rolls lists the changes that make the group roll.
	Rolls    []string `json:"rolls"`
	From     int      `json:"from"`
	To       int      `json:"to"`
	Selector string   `json:"selector"`
	Needed   int      `json:"needed"`
	// Total adds up what all groups with this selector need.
	Total int `json:"totalNeeded"`
	Free  int `json:"free"`
}

func (g groupEdit) added() int { return max(g.to-g.from, 0) }

// replaces reports a roll that takes spares.
func (g groupEdit) replaces() bool { return g.rolls() && !g.upgradesInPlace }

// need is how many spares the group takes. Machines that a scale-down would
// free are not counted on: the controller checks beforehand.
func (g groupEdit) need() int {
	switch {
	case !g.replaces():
		return g.added()
	case g.stranded == g.from:
		return g.to // every machine moves to other hardware
	}
	return g.added() + g.stranded + g.surge()
}

// pool is the demand on the spares of one selector.
type pool struct {
	selector   selector
	need, free int
	groups     []groupEdit
	// perTerm marks a demand that is only EKS Anywhere's way of counting.
	perTerm bool
}

func (e Edit) groups() []groupEdit {
	return gather(e.clusters, func(c clusterEdit) []groupEdit { return c.groups })
}

// pool adds up what all groups may take of a selector's spares. EKS Anywhere
// counts only the last group's need, and so starts rolls that cannot finish.
func (hosts inventory) pool(s selector, groups []groupEdit) pool {
	spares := inventory(filter(hosts, s.matches))
	p := pool{selector: s, free: spares.free(s)}
	for _, g := range groups {
		takes := g.need()
		if !g.selector().equal(s) {
			takes = min(takes, spares.free(g.selector()))
		}
		if takes > 0 {
			p.need, p.groups = p.need+takes, append(p.groups, g)
		}
	}
	return p
}

// pools are those that a group draws on. Where it has several required terms,
// any of them will do for a machine, but EKS Anywhere wants the full number for each.
func (hosts inventory) pools(g groupEdit, groups []groupEdit) []pool {
	own := g.selector()
	if len(own.terms) == 0 {
		return nil
	}
	pools := []pool{hosts.pool(own, groups)}
	if len(own.terms) == 1 {
		return pools
	}
	need := g.added()
	if g.replaces() && g.guarded() {
		need = max(need, g.surge())
	}
	for _, s := range g.checkedSelectors() {
		pools = append(pools, pool{selector: s, need: need, free: hosts.free(s), groups: []groupEdit{g}, perTerm: true})
	}
	return pools
}

func (hosts inventory) shortPools(groups []groupEdit) []pool {
	pools := gather(groups, func(g groupEdit) []pool { return hosts.pools(g, groups) })
	return filter(pools, func(p pool) bool { return p.need > p.free && slices.ContainsFunc(p.groups, p.isNeededBy) })
}

// isNeededBy is false for a group that may take from the pool, but has other hosts to choose from.
func (p pool) isNeededBy(g groupEdit) bool { return p.perTerm || g.selector().equal(p.selector) }

// Rows is the table of node groups.
func (e Edit) Rows() []Row {
	var rows []Row
	groups := e.groups()
	for _, g := range groups {
		for _, p := range e.state.hosts.pools(g, groups) {
			row := Row{
				Cluster: g.cluster.short(), Group: g.label(), Rolls: g.causeNames(), From: g.from, To: g.to,
				Selector: p.selector.String(), Needed: g.need(), Total: p.need, Free: p.free,
			}
			if p.perTerm {
				row.Needed = p.need
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (e Edit) shortage(p pool) finding.Finding {
	why := collect(p.groups, func(g groupEdit) string { return e.describe(g) + " would " + g.action() })
	if p.perTerm {
		why = append(why, "EKS Anywhere wants the full number for each required term")
	} else if slices.ContainsFunc(p.groups, func(g groupEdit) bool { return g.replaces() && !g.guarded() }) {
		why = append(why, "EKS Anywhere counts no spares for this roll, so a new machine would wait for hardware")
	}
	return attention(finding.SpareMissing, hardwareID(p.selector.String()), e.shortageRemedies(p),
		"%s has %s and needs %d: %s", p.selector, finding.Count(p.free, "spare"), p.need, strings.Join(why, "; "))
}

func (g groupEdit) action() string {
	var verbs []string
	if g.rolls() {
		verbs = append(verbs, "roll")
	}
	if g.scales() {
		verbs = append(verbs, fmt.Sprintf("scale from %d to %d", g.from, g.to))
	}
	return listed(verbs)
}

// shortageRemedies offers maxSurge 0 only where it is legal and would be enough.
func (e Edit) shortageRemedies(p pool) string {
	remedies := []string{fmt.Sprintf("Register %d more with the labels %s.", p.need-p.free, p.selector)}
	saved := 0
	for _, g := range p.groups {
		if g.replaces() && g.stranded < g.from && p.isNeededBy(g) && g.mayDropSurge() && g.surge() > 0 {
			saved += g.surge()
			settings := "maxSurge: 0"
			if g.role == worker {
				settings += ", maxUnavailable: 1"
			}
			remedies = append(remedies, fmt.Sprintf("upgradeRolloutStrategy: {type: RollingUpdate, rollingUpdate: {%s}}  # for %s", settings, e.describe(g)))
		}
	}
	if p.need-saved > p.free {
		return remedies[0]
	}
	return lines(slices.Insert(remedies, 1, "Or roll with no spare, one machine short at a time"+untried+":")...)
}
