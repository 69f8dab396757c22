package eksa

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/amiferry/amiferry/shared/finding"
)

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

// hardwareName is how a finding names a host, or all those of a selector.
type hardwareName string

func (n hardwareName) String() string { return "Hardware/" + string(n) }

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
			found = append(found, attention(finding.SpareAmbiguous, hardwareName(h.Name), "Change its labels so that it matches one selector.",
				"this spare matches %s, and the controller refuses hardware that satisfies more than one selector of a cluster", listed(collect(matched, selector.String))))
		}
	}
	return found
}
