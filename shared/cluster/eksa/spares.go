package eksa

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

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

// need is how many spares with a selector the group takes. Machines that a
// scale-down would free are not counted on: the controller checks beforehand.
func (g groupEdit) need(s selector) int {
	added := max(g.to-g.from, 0)
	switch {
	case !g.rolls() || g.upgradesInPlace():
		return added
	case !g.was.selects(s):
		return g.to // every machine moves to other hardware
	}
	return added + g.surge()
}

// pool is all groups' demand on one selector. EKS Anywhere counts only the last
// group's, and so starts rolls that cannot finish.
type pool struct {
	selector   selector
	need, free int
	groups     []groupEdit
}

func (e Edit) groups() []groupEdit {
	return gather(e.clusters, func(c clusterEdit) []groupEdit { return c.groups })
}

func (hosts inventory) pool(s selector, groups []groupEdit) pool {
	p := pool{selector: s, free: hosts.free(s)}
	for _, g := range groups {
		if g.selects(s) && g.need(s) > 0 {
			p.need, p.groups = p.need+g.need(s), append(p.groups, g)
		}
	}
	return p
}

func (hosts inventory) shortPools(groups []groupEdit) []pool {
	pools := collect(selectorsOf(groups), func(s selector) pool { return hosts.pool(s, groups) })
	return filter(pools, func(p pool) bool { return p.need > p.free })
}

// Rows is the table of node groups.
func (e Edit) Rows() []Row {
	var rows []Row
	groups := e.groups()
	for _, g := range groups {
		for _, s := range g.config.selectors() {
			p := e.state.hosts.pool(s, groups)
			rows = append(rows, Row{
				Cluster: g.cluster.short(), Group: g.label(), Rolls: append([]string{}, g.causes...), From: g.from, To: g.to,
				Selector: s.String(), Needed: g.need(s), Total: p.need, Free: p.free,
			})
		}
	}
	return rows
}

func (e Edit) shortage(p pool) finding.Finding {
	why := collect(p.groups, func(g groupEdit) string { return e.describe(g) + " would " + g.action() })
	return attention(finding.SpareMissing, hardwareID(p.selector.String()), e.shortageRemedies(p),
		"%s has %s and needs %d: %s", p.selector, counted(p.free, "spare"), p.need, strings.Join(why, "; "))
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
		if g.rolls() && g.was.selects(p.selector) && g.mayDropSurge() && g.surge() > 0 {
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

// Host is one physical machine.
type Host struct {
	Name   string
	Labels map[string]string
	inUse  bool
}

// selector is the labels that a group wants on its hardware.
type selector map[string]string

func (s selector) String() string { return cmp.Or(labels.Set(s).String(), "any hardware") }

func (s selector) equal(other selector) bool { return maps.Equal(s, other) }

func (s selector) matches(h Host) bool {
	return labels.ValidatedSetSelector(s).Matches(labels.Set(h.Labels))
}

func distinct(all []selector) []selector {
	var kept []selector
	for _, s := range all {
		if !slices.ContainsFunc(kept, s.equal) {
			kept = append(kept, s)
		}
	}
	return kept
}

// hardwareID is how a finding names a host, or all those of a selector.
func hardwareID(name string) id { return id{"Hardware", defaultNamespace, name} }

type inventory []Host

func (hosts inventory) free(s selector) int {
	return len(filter(hosts, func(h Host) bool { return !h.inUse && s.matches(h) }))
}

func matching(selectors []selector, h Host) []selector {
	return filter(selectors, func(s selector) bool { return s.matches(h) })
}

// Offline builds the state of a cluster from its files. The spares are the
// hosts that the current counts leave over.
func Offline(current Objects, hosts []Host) State {
	s := State{Objects: current, hosts: slices.Clone(hosts)}
	groups := current.groups()
	// The file does not say which hosts run. Handing out first those that fit
	// one selector only makes the result the same for any order of rows.
	selectors := selectorsOf(groups)
	slices.SortFunc(s.hosts, func(a, b Host) int {
		return cmp.Or(cmp.Compare(len(matching(selectors, a)), len(matching(selectors, b))), cmp.Compare(a.Name, b.Name))
	})
	for _, g := range groups {
		own := g.config.selectors()
		if got := s.hosts.claim(own, g.count); got < g.count && len(own) > 0 {
			s.notes = append(s.notes, warning(finding.InventoryShort, g.cluster,
				"List every machine in the file, those in use too, or check against the live cluster.",
				"%s runs %s, but the hardware file leaves it %s with %s, so none of those counts as a spare",
				g, counted(g.count, "machine"), counted(got, "row"), own[0]))
		}
	}
	return s
}

func (hosts inventory) claim(selectors []selector, want int) (got int) {
	for i, h := range hosts {
		if got < want && !h.inUse && len(matching(selectors, h)) > 0 {
			hosts[i].inUse = true
			got++
		}
	}
	return got
}

// AddHosts counts as spares the hosts that the cluster does not know yet, as
// eksctl anywhere upgrade does with its --hardware-csv.
func (s *State) AddHosts(hosts []Host) {
	for _, h := range hosts {
		if !slices.ContainsFunc(s.hosts, func(known Host) bool { return known.Name == h.Name }) {
			s.hosts = append(s.hosts, h)
		}
	}
}

func (hosts inventory) ambiguous(l layout) []finding.Finding {
	var found []finding.Finding
	selectors := selectorsOf(l.groups)
	for _, h := range hosts {
		if matched := matching(selectors, h); !h.inUse && len(matched) > 1 {
			found = append(found, attention(finding.SpareAmbiguous, hardwareID(h.Name), "Change its labels so that it matches one selector.",
				"this spare matches %s, and the controller refuses hardware that satisfies more than one selector of a cluster", listed(collect(matched, selector.String))))
		}
	}
	return found
}
