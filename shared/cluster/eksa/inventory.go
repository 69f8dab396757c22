package eksa

import (
	"cmp"
	"slices"

	"github.com/amiferry/amiferry/shared/finding"
)

// Host is one physical machine.
type Host struct {
	Name   string
	Labels map[string]string
	inUse  bool
	// bareBMC marks a row with a BMC address and no credentials.
	bareBMC bool
}

// hardwareID is how a finding names a host, or all those of a selector.
func hardwareID(name string) id { return id{"Hardware", defaultNamespace, name} }

type inventory []Host

func (hosts inventory) free(s selector) int {
	return len(filter(hosts, func(h Host) bool { return !h.inUse && s.matches(h) }))
}

// stranded is how many of a group's machines may run on hosts that its new
// selector rules out. Nothing says which hosts are the group's, so it takes the worst.
func (hosts inventory) stranded(was, now selector, machines int) int {
	if was.equal(now) {
		return 0
	}
	candidates := filter(hosts, func(h Host) bool { return h.inUse && was.matches(h) })
	still := len(filter(candidates, now.matches))
	return min(max(len(candidates), machines)-still, machines)
}

func matching(selectors []selector, h Host) []selector {
	return filter(selectors, func(s selector) bool { return s.matches(h) })
}

// Offline builds the state of a cluster from its files. The spares are the
// hosts that the current counts leave over.
func Offline(current Objects, hosts []Host) State {
	s := State{Objects: current, hosts: slices.Clone(hosts), notes: bareBMCs(hosts)}
	groups := current.groups()
	// The file does not say which hosts run. Handing out first those that fit
	// one selector only makes the result the same for any order of rows.
	selectors := distinct(collect(groups, group.selector))
	slices.SortFunc(s.hosts, func(a, b Host) int {
		return cmp.Or(cmp.Compare(len(matching(selectors, a)), len(matching(selectors, b))), cmp.Compare(a.Name, b.Name))
	})
	for _, g := range groups {
		own := g.selector()
		if got := s.hosts.claim(own, g.count); got < g.count && len(own.terms) > 0 {
			s.notes = append(s.notes, warning(finding.InventoryShort, g.cluster,
				"List every machine in the file, those in use too, or check against the live cluster.",
				"%s runs %s, but the hardware file leaves it %s with %s, so none of those counts as a spare",
				g, finding.Count(g.count, "machine"), finding.Count(got, "row"), own))
		}
	}
	return s
}

func (hosts inventory) claim(s selector, want int) (got int) {
	for i, h := range hosts {
		if got < want && !h.inUse && s.matches(h) {
			hosts[i].inUse = true
			got++
		}
	}
	return got
}

// AddHosts counts as spares the hosts that the cluster does not know yet, as
// eksctl anywhere upgrade does with its --hardware-csv.
func (s *State) AddHosts(hosts []Host) {
	s.notes = append(s.notes, bareBMCs(hosts)...)
	for _, h := range hosts {
		if !slices.ContainsFunc(s.hosts, func(known Host) bool { return known.Name == h.Name }) {
			s.hosts = append(s.hosts, h)
		}
	}
}

// bareBMCs can only warn: an RPC provider is chosen by eksctl anywhere's flags or environment.
func bareBMCs(hosts []Host) []finding.Finding {
	names := collect(filter(hosts, func(h Host) bool { return h.bareBMC }), func(h Host) string { return h.Name })
	if len(names) == 0 {
		return nil
	}
	return []finding.Finding{warning(finding.BMCCredentialsMissing, hardwareID(names[0]), "Add bmc_username and bmc_password, unless an RPC provider is in use.",
		"the hardware file has a bmc_ip and no credentials for %s; without an RPC provider, eksctl anywhere refuses the whole file", listed(names))}
}

func (hosts inventory) ambiguous(l layout) []finding.Finding {
	var found []finding.Finding
	selectors := distinct(gather(l.groups, group.checkedSelectors))
	for _, h := range hosts {
		if matched := matching(selectors, h); !h.inUse && len(matched) > 1 {
			found = append(found, attention(finding.SpareAmbiguous, hardwareID(h.Name), "Change its labels so that it matches one selector.",
				"the spare %s matches %s, and the controller refuses hardware that satisfies more than one selector of a cluster", h.Name, listed(collect(matched, selector.String))))
		}
	}
	return found
}
