package eksa

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/input"
)

// Edit is a proposed change, worked out for each cluster that it reaches.
type Edit struct {
	state    State
	clusters []clusterEdit
	// direct is set when amiferry itself would write the change.
	direct bool
}

type clusterEdit struct {
	before, after layout
	// named is false for a cluster that only shares a config with one that is meant.
	named  bool
	groups []groupEdit
}

// groupEdit is what becomes of one group. A new group has from 0, a removed one to 0.
type groupEdit struct {
	group
	was      group
	from, to int
	// causes lists the changes that make it roll.
	causes []string
}

// Propose works out what applying the objects would do to the state.
func Propose(s State, proposed Objects) (Edit, error) {
	for _, c := range proposed.clusters {
		if !c.bareMetal() {
			return Edit{}, fmt.Errorf("%s uses a %s; amiferry checks bare metal clusters only", c.id(), c.Spec.Datacenter.Kind)
		}
		if was, ok := find(s.clusters, c.id()); !ok || !was.bareMetal() {
			return Edit{}, s.unknownCluster(c.id().short())
		}
	}
	return propose(s, proposed, collect(proposed.clusters, cluster.id))
}

func (s State) unknownCluster(name string) error {
	names := s.clusterNames()
	if len(names) == 0 {
		return errors.New("the current files hold no bare metal Cluster; give --current the file that the cluster was last applied from")
	}
	return fmt.Errorf("there is no bare metal cluster %s to compare with; check the name and namespace: %s", name, input.Suggest(name, names))
}

func propose(s State, proposed Objects, named []id) (Edit, error) {
	e := Edit{state: s}
	for _, after := range s.with(proposed).layouts() {
		isNamed := slices.Contains(named, after.id())
		if !isNamed && !slices.ContainsFunc(after.children, func(o object) bool { return has(proposed.configs, o.id()) }) {
			continue
		}
		was, _ := find(s.clusters, after.id())
		c := clusterEdit{before: s.layout(was), after: after, named: isNamed}
		if missing, ok := c.before.missingConfig(); ok && !s.live {
			return Edit{}, fmt.Errorf("the current files lack %s, which %s uses; add it to --current", missing, after.id())
		}
		c.compare(s)
		e.clusters = append(e.clusters, c)
	}
	if len(e.clusters) == 0 {
		return Edit{}, errors.New("no current cluster uses the configs in these files; check their names and namespaces, or add the Cluster")
	} else if len(e.clusters) == 1 {
		e.clusters[0].named = true
	}
	e.clusters = slices.DeleteFunc(e.clusters, func(c clusterEdit) bool { return len(named) > 0 && !c.named && !c.rolls() && !c.changesURL() })
	return e, nil
}

func (c *clusterEdit) compare(s State) {
	for _, g := range c.after.groups {
		change := groupEdit{group: g, to: g.count}
		if was, ok := c.before.counterpart(g); ok {
			change.was, change.from = was, s.size(was)
			if a := g.Autoscaling; a != nil && g.count == was.count {
				change.to = max(min(change.from, a.Max), a.Min)
			}
			if change.from > 0 && change.to > 0 && g.config.Kind != "" {
				change.causes = c.causes(was, g)
			}
		}
		c.groups = append(c.groups, change)
	}
	for _, was := range c.before.groups {
		if _, kept := c.after.counterpart(was); !kept {
			c.groups = append(c.groups, groupEdit{group: was, was: was, from: s.size(was)})
		}
	}
}

// causes lists the differences that give a group a new machine or bootstrap template.
func (c clusterEdit) causes(was, g group) []string {
	// EKS Anywhere fills these in, so a file that omits one does not change it.
	bothSet := func(a, b string) bool { return a != "" && b != "" && a != b }
	before, after := c.before.Spec, c.after.Spec
	var causes []string
	for _, field := range []struct {
		name    string
		differs bool
	}{
		{"image URL", was.image != g.image},
		{"Kubernetes version", was.version != g.version},
		{"EKS Anywhere version", bothSet(before.EksaVersion, after.EksaVersion) || bothSet(before.Bundles.Name, after.Bundles.Name)},
		{"hardware selector", !slices.EqualFunc(was.config.selectors(), g.config.selectors(), selector.equal)},
		{"template", was.config.Spec.Template.Name != g.config.Spec.Template.Name},
		{"OS family", bothSet(was.config.Spec.OSFamily, g.config.Spec.OSFamily)},
		{"SSH keys", bothSet(was.config.logins(), g.config.logins())},
		{"node labels", !maps.Equal(was.Labels, g.Labels)},
		{"taints", !slices.Equal(was.Taints, g.Taints)},
	} {
		if field.differs {
			causes = append(causes, field.name)
		}
	}
	return causes
}

func (c clusterEdit) rolls() bool { return slices.ContainsFunc(c.groups, groupEdit.rolls) }

func (c clusterEdit) scales() bool { return slices.ContainsFunc(c.groups, groupEdit.scales) }

func (c clusterEdit) changesURL() bool { return slices.ContainsFunc(c.groups, groupEdit.changesURL) }

func (g groupEdit) rolls() bool { return len(g.causes) > 0 }

func (g groupEdit) scales() bool { return g.from != g.to }

func (g groupEdit) isNew() bool { return g.was.path == "" }

func (g groupEdit) changesURL() bool { return !g.isNew() && g.was.url != g.url }

// upgradesInPlace reports the one roll for which the controller wants no spare.
func (g groupEdit) upgradesInPlace() bool { return g.inPlace() && g.was.version != g.version }

// installs reports whether some machine of the group would download the image.
func (g groupEdit) installs() bool { return g.rolls() || g.to > g.from }

// URLs lists the image URLs that Judge wants answers for, and those among them
// that take part in a change.
func (e Edit) URLs() (all, changed []string) {
	for _, g := range e.groups() {
		if g.installs() {
			all = appendNew(all, g.image)
		}
		if g.rolls() && g.was.image != g.image {
			changed = appendNew(changed, g.was.image, g.image)
		}
	}
	return appendNew(all, changed...), changed
}

// describe names a group, and its cluster when the edit reaches several.
func (e Edit) describe(g groupEdit) string {
	if len(e.clusters) == 1 {
		return g.String()
	}
	return g.String() + " of " + g.cluster.short()
}
