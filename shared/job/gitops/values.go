package gitops

import (
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// values is the aliases in one set of Helm's values.
type values struct {
	sites []site
	// inObject is set for those of a Flux or Argo CD object, which must itself reach a cluster.
	inObject bool
}

// valueSite is a site, and the values that hold it.
type valueSite struct {
	site
	holder *values
}

// valuesOf reads all of a values file, or the values in a Flux or Argo CD object.
func valuesOf(f *file, p *parsed, object *yaml.Node) (list []values) {
	var roots []*yaml.Node
	kind := scalar(object, "kind")
	switch kind {
	case "":
		if strings.Contains(strings.ToLower(path.Base(f.path)), "values") {
			roots = append(roots, object)
		}
	case "HelmRelease":
		roots = append(roots, get(object, "spec", "values"))
	case "Application":
		for _, source := range slices.Concat(items(get(object, "spec", "source")), items(get(object, "spec", "sources"))) {
			roots = append(roots, get(source, "helm", "valuesObject"), get(source, "helm", "parameters"))
		}
	}
	for _, root := range slices.DeleteFunc(roots, func(n *yaml.Node) bool { return n == nil }) {
		v, seen := values{inObject: kind != ""}, map[*yaml.Node]bool{}
		p.walk([]*yaml.Node{root}, 0, func(n *yaml.Node, _ int) bool {
			if n.Kind == yaml.ScalarNode && isPin(n.Value) && !seen[n] {
				v.sites, seen[n] = append(v.sites, site{file: f, value: n}), true
			}
			return true
		})
		if len(v.sites) > 0 {
			list = append(list, v)
		}
	}
	return list
}

func (t *tree) pinsInValues() map[string][]valueSite {
	pins := map[string][]valueSite{}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		for i := range t.files[name].values {
			holder := &t.files[name].values[i]
			for _, at := range holder.sites {
				pins[at.image()] = append(pins[at.image()], valueSite{at, holder})
			}
		}
	}
	return pins
}

// locateInValues finds the alias of a class that a chart makes. No template is
// run, so it goes by the alias itself, and only where that leaves no doubt.
func (p *planner) locateInValues(o Object) located {
	found, check := p.pins[o.From], p.checkValues
	if len(found) == 0 {
		found, check = p.editedValues(o), p.checkEditedValues
	}
	if len(found) == 0 {
		return located{err: byHand("no manifest or patch in the folder defines it, and no Helm values that amiferry can read hold %s%s", o.From, p.hints(o.From))}
	}
	if err := check(o, found); err != nil {
		return located{err: err}
	}
	var sites []site
	for _, at := range found {
		sites = append(sites, at.site)
	}
	return located{sites: sites}
}

func (p *planner) checkValues(o Object, found []valueSite) error {
	alike, first := p.onImage[o.From], found[0]
	if len(found) > len(alike) || !standsOnlyAt(p.sightings[identity(o.From)], found) {
		return ambiguous("%s stands in more than one place, and amiferry does not guess which is this class's: %s", o.From, p.every(p.placesOf(o.From)))
	}
	if err := p.checkValuesOwner(found); err != nil {
		return err
	}
	if other := p.sharing(first.file.path); other != "" {
		return ambiguous(mayServeOther, first.site, other)
	}
	if places := p.overriding(o); len(places) > 0 {
		return ambiguous("%s holds %s, but this cluster's own files may win over it: %s", first.site, o.From, p.every(places))
	}
	if p.outward != "" {
		return ambiguous("%s holds %s, and so may %s, which is a link that leaves the folder", first.site, o.From, p.outward)
	}
	for _, other := range alike {
		if other.To != o.To || p.hasMarkers[other.Name] {
			return byHand("%s may also give %s its image, and that is not to get this change", p.every(p.placesOf(o.From)), other.Name)
		}
	}
	if first.holder.inObject && slices.ContainsFunc(found, func(at valueSite) bool { return at.file.repeated[at.value] }) {
		return byHand(repeatedByAlias, first.site)
	}
	return p.checkLinks(first.site)
}

// standsOnlyAt reports whether the sites are in one set of values, and the sightings on no other line. Comments in their own file aside.
func standsOnlyAt(sightings []sighting, found []valueSite) bool {
	places := map[Place]bool{}
	for _, at := range found {
		if places[at.place()] = true; at.holder != found[0].holder {
			return false
		}
	}
	return !slices.ContainsFunc(sightings, func(s sighting) bool {
		return s.more || !places[s.Place] && (s.Path != found[0].file.path || !s.inComment)
	})
}

func (p *planner) checkValuesOwner(found []valueSite) error {
	first := found[0]
	marked := slices.IndexFunc(found, func(at valueSite) bool { return p.hasMarker[at.place()] })
	switch other := p.clusterOf(first.file.path); {
	case marked >= 0:
		return byHand(othersMarker, found[marked].site)
	case len(p.cluster.Others) > 0 && p.isChartDefault(first.file.path):
		return ambiguous("%s is a chart's default, which may also serve cluster %s", first.site, p.cluster.Others[0])
	case other != "" && other != p.cluster.Name:
		return ambiguous("%s holds %s, but has the name of cluster %s in its path", first.site, first.image(), other)
	case first.holder.inObject && p.unlisted(first.file):
		return byHand("%s holds %s, but no kustomization lists that file, so a change may never reach the cluster", first.site, first.image())
	}
	return nil
}

// editedValues finds the values that have the new alias already: this cluster's, if their paths tell.
func (p *planner) editedValues(o Object) []valueSite {
	if own := slices.DeleteFunc(slices.Clone(p.pins[o.To]), func(at valueSite) bool { return p.clusterOf(at.file.path) != p.cluster.Name }); len(own) > 0 {
		return own
	}
	if rest := slices.DeleteFunc(slices.Clone(p.pins[o.To]), func(at valueSite) bool { return p.isOthers(at.place()) }); len(rest) > 0 {
		return rest
	}
	return p.pins[o.To]
}

// checkEditedValues wants evidence that the values are this cluster's. Another that moved first has the same alias.
func (p *planner) checkEditedValues(o Object, found []valueSite) error {
	// Values with no cluster's name are this one's if each other cluster has its alias elsewhere.
	othersPinned := !slices.ContainsFunc(p.cluster.Others, func(other string) bool { return !p.hasPin(other, familyOf(o.To)) })
	ours := slices.DeleteFunc(slices.Clone(p.sightings[identity(o.To)]), func(s sighting) bool { return p.isOthers(s.Place) && !p.unknown[s.Place] })
	alone := othersPinned && len(ours) > 0 && standsOnlyAt(ours, found) && p.sharing(found[0].file.path) == ""
	certain := alone || p.clusterOf(found[0].file.path) == p.cluster.Name
	oldStands := slices.ContainsFunc(p.sightings[identity(o.From)], p.mayDecide)
	if !certain || oldStands && identity(o.From) != identity(o.To) {
		return ambiguous("the values that have %s may be another cluster's: %s%s", o.To, p.every(p.placesOf(o.To)), p.standsAt(o.From))
	}
	if places := p.unused(familyOf(o.To)).unwanted; len(places) > 0 && !slices.ContainsFunc(found, func(at valueSite) bool { return p.isOwn(at.file.path) }) {
		return ambiguous("%s holds %s, but this cluster's own files may win over it: %s", found[0].site, o.To, p.every(places))
	}
	return p.checkValuesOwner(found)
}

// compareValues finds a class that values would give another alias.
func (p *planner) compareValues(o Object) error {
	places := p.overriding(o)
	if !slices.ContainsFunc(p.sightings[identity(o.From)], sighting.mayCount) {
		places = p.unused(familyOf(o.From)).anywhere
	}
	if len(places) == 0 {
		return nil
	}
	return byHand(notSynced, p.every(places))
}

// overriding lists the other aliases in files with this cluster's name, unless one of those files has the class's own.
func (p *planner) overriding(o Object) []string {
	own := p.unused(familyOf(o.From)).own
	if len(own) == 0 || slices.ContainsFunc(p.sightings[identity(o.From)], func(s sighting) bool { return s.mayCount() && p.isOwn(s.Path) }) {
		return nil
	}
	return own
}

// unusedPins names the aliases that no class has. Those in own are in files with this cluster's name,
// and unwanted are those of them that no class is to get either.
type unusedPins struct{ anywhere, own, unwanted []string }

func (p *planner) unused(family string) unusedPins {
	found, done := p.unusedPins[family]
	if done {
		return found
	}
	inUse, wanted := map[string]bool{}, map[string]bool{}
	for _, o := range p.cluster.Objects {
		inUse[identity(o.From)], wanted[identity(o.To)] = true, true
	}
	add := func(at Place, alias string) {
		if familyOf(alias) != family || inUse[identity(alias)] {
			return
		}
		place := at.String() + " has " + alias
		if found.anywhere = append(found.anywhere, place); p.isOwn(at.Path) {
			if found.own = append(found.own, place); !wanted[identity(alias)] {
				found.unwanted = append(found.unwanted, place)
			}
		}
	}
	for _, alias := range slices.Sorted(maps.Keys(p.pins)) {
		for _, at := range p.pins[alias] {
			if p.checkValuesOwner([]valueSite{at}) == nil {
				add(at.place(), alias)
			}
		}
	}
	// Values may also be in a file that is not known to hold any, such as envs/shop.yaml.
	for _, name := range slices.Sorted(maps.Keys(p.aliases)) {
		f, owner := p.files[name], p.clusterOf(name)
		if f != nil && (f.definesSets() || len(f.values) > 0) || owner != p.cluster.Name && len(p.cluster.Others) > 0 {
			continue
		}
		for _, at := range p.aliases[name] {
			if !p.hasMarker[at.Place] {
				add(at.Place, at.alias)
			}
		}
	}
	p.unusedPins[family] = found
	return found
}
