package gitops

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// The formats of the refusals that manifests and Helm's values have in common.
const (
	mayServeOther   = "%s may also serve cluster %s"
	othersMarker    = "%s has a marker that does not name it"
	repeatedByAlias = "%s is repeated elsewhere in the file by a YAML alias"
	notSynced       = "%s; it may be a change that has not been synced, or one that was made only in the cluster"
)

// located is the sites that give an object its image, or why they are not certain.
type located struct {
	sites []site
	err   error
}

// locate finds the sites of an object that has no marker. They are all in one file.
func (p *planner) locate(o Object) located {
	if o.kind() == nodeGroup {
		return located{err: byHand("no line has its marker%s", p.standsAt(o.From))}
	}
	found := p.definitionsOf(o.Name)
	if len(found) == 0 && shapeOf(o.Name).inValues {
		move := spelling{o.From, o.To}
		if _, done := p.inValues[move]; !done {
			p.inValues[move] = p.locateInValues(o)
		}
		return p.inValues[move]
	}
	if len(found) == 0 {
		return located{err: byHand("no manifest or patch in the folder defines it%s", p.hints(o.From))}
	}
	if err := p.checkDefinition(o, found); err != nil {
		return located{err: err}
	}
	return located{sites: found[0].site.parts()}
}

// checkDefinition requires one site that gives a set its image, and nothing else one.
func (p *planner) checkDefinition(o Object, found []*set) error {
	if rivals := p.rivals(o); len(found)+len(rivals) > 1 {
		var places []string
		for _, s := range found {
			places = append(places, s.place())
		}
		return ambiguous("an object of that name is in more than one place, and amiferry does not guess which is this cluster's: %s%s",
			p.every(append(places, rivals...)), p.standsAt(o.From))
	}
	at := found[0].site
	if !at.exists() {
		return byHand("%s defines it with no image%s", found[0].source, p.standsAt(o.From))
	}
	if err := p.checkOwner(o, found[0]); err != nil {
		return err
	}
	switch {
	case at.obstacle != "":
		return byHand("%s: %s%s", at, at.obstacle, p.standsAt(o.From))
	case at.second != nil && at.secondIn != at.file:
		return byHand("%s and %s each have one of its ids; put both in one file", at, at.parts()[1])
	case at.image() != o.To && at.image() != o.From && !isOwnInstallerFilter(at.image(), o.name()):
		return byHand("%s has %s, and the cluster has %s; it may be a variable, another cluster's set, or a change that has not been synced%s", at, at.image(), o.From, p.standsAt(o.From))
	}
	if err := p.checkElsewhere(o, found[0]); err != nil || at.image() == o.To {
		return err
	}
	if other := p.sharing(found[0].root.path); other != "" && shapeOf(o.Name).inValues {
		return ambiguous(mayServeOther, at, other)
	}
	if _, done := p.shared[at]; !done {
		p.shared[at] = p.checkShared(at, o)
	}
	return p.shared[at]
}

// rivals names the templates and wrappers that may define an object.
func (p *planner) rivals(o Object) (rivals []string) {
	for _, other := range slices.Concat(p.naming[o.name()], p.patching[identity(o.From)]) {
		if len(other.keywords) == 0 || slices.Contains(other.keywords, shapeOf(o.Name).keyword) {
			rivals = append(rivals, other.what)
		}
	}
	slices.Sort(rivals)
	return slices.Compact(rivals)
}

// checkOwner refuses a definition that shows a sign of not being this cluster's.
func (p *planner) checkOwner(o Object, s *set) error {
	switch other := p.clusterOf(s.root.path); {
	case p.hasMarker[s.site.place()]:
		return byHand(othersMarker, s.site)
	case p.unlisted(s.root):
		return byHand("%s defines it, but no kustomization lists that file, so a change may never reach the cluster%s", s.root.path, p.standsAt(o.From))
	case other != "" && other != p.cluster.Name && shapeOf(o.Name).inValues:
		// A MachineSet's path may have such a word by chance, as with a cluster named infra.
		return ambiguous("%s defines it, but has the name of cluster %s in its path%s", s.place(), other, p.standsAt(o.From))
	}
	return nil
}

// checkElsewhere refuses a manifest that may be another cluster's, since this
// one's image also stands where amiferry cannot follow it.
func (p *planner) checkElsewhere(o Object, s *set) error {
	// Most clusters have a class of the same name. A MachineSet's name usually has its cluster's id.
	isClass, several, found := shapeOf(o.Name).inValues, len(p.cluster.Others) > 0, p.elsewhereOf(o.From)
	doubtful := isClass && several && found.inParsed
	if s.site.image() == o.To {
		doubtful = (isClass || several) && found.inAny
	}
	if doubtful && p.clusterOf(s.root.path) != p.cluster.Name {
		return ambiguous("%s has %s, but may be another cluster's%s", s.site, s.site.image(), p.standsAt(o.From))
	}
	return nil
}

// elsewhere says in which files an image stands outside any set, patch, comment or marked line.
type elsewhere struct{ inAny, inParsed bool }

func (p *planner) elsewhereOf(image string) elsewhere {
	found, done := p.elsewhere[image]
	if done {
		return found
	}
	for _, s := range p.sightings[identity(image)] {
		if f := p.files[s.Path]; p.mayDecide(s) && (f == nil || !f.definesSets()) {
			found = elsewhere{true, found.inParsed || f != nil || p.unknown[s.Place]}
		}
	}
	p.elsewhere[image] = found
	return found
}

// mayDecide reports whether a sighting may be what gives an object with no marker its image.
// A marker for a cluster that is not in the config may be this cluster's, under a wrong name.
func (p *planner) mayDecide(s sighting) bool {
	return s.mayCount() && (!p.hasMarker[s.Place] || p.unknown[s.Place])
}

// checkShared refuses an edit that would reach further than the sets that need it.
func (p *planner) checkShared(at site, o Object) error {
	for _, s := range p.bySite[at.value] {
		other, _ := p.cluster.object(s.object())
		if other.To != o.To || other.From != o.From || p.hasMarkers[other.Name] || len(p.definitionsOf(other.Name))+len(p.rivals(other)) > 1 {
			return byHand("%s also gives %s its image, by way of %s, and that is not to get this change", at, s.object(), s.place())
		}
	}
	if at.file.repeated[at.value] || at.file.repeated[at.second] {
		return byHand(repeatedByAlias, at)
	}
	return p.checkLinks(at)
}

func (p *planner) checkLinks(at site) error {
	for name := at.file.path; name != "."; name = path.Dir(name) {
		if link, ok := p.linked[name]; ok {
			return ambiguous("%s is also reached through the link %s, which may serve another cluster", at, link)
		}
	}
	return p.checkRepository(at)
}

// compare judges an object that is to keep its image. It objects only if each of its manifests would give it another.
func (p *planner) compare(o Object) (r Result) {
	found := p.definitionsOf(o.Name)
	switch {
	case o.Ignored:
		return r
	case len(found) == 0 && isPin(o.From):
		return Result{Err: p.compareValues(o)}
	}
	var differing []string
	unknown := identity(o.From) == "" || len(p.rivals(o)) > 0
	for _, s := range found {
		switch {
		case !s.site.exists() || s.site.obstacle != "":
			unknown = true
		case p.checkOwner(o, s) != nil:
		case s.site.image() == o.From, identity(s.site.image()) == identity(o.From) && identity(o.From) != "":
			r.Already = append(r.Already, s.site.place())
		case identity(s.site.image()) == "": // a variable, or a filter
			unknown = true
		default:
			differing = append(differing, fmt.Sprintf("%s has %s", s.site, s.site.image()))
		}
	}
	if len(differing) > 0 && len(r.Already) == 0 && !unknown {
		r.Err = byHand(notSynced, p.every(differing))
	}
	return r
}

var installerFilter = regexp.MustCompile(`^tag:Name=(\S+-)ami-[a-z0-9-]+$`)

// isOwnInstallerFilter recognizes what the installer wrote for a set, by the cluster's
// id in both names. Git keeps that filter when the MCO puts an id in the cluster.
func isOwnInstallerFilter(image, setName string) bool {
	m := installerFilter.FindStringSubmatch(image)
	return m != nil && strings.HasPrefix(setName, m[1])
}

// definitionsOf keeps one set for each definition. A base that was not read
// counts only if some kustomization patches the set on top of that base.
func (d definitions) definitionsOf(object string) (found []*set) {
	roots, patched := map[*file]bool{}, []*set{}
	for _, s := range d.byObject[object] {
		if !s.unread {
			found, roots[s.root] = append(found, s), true
		} else if s.site.exists() {
			patched = append(patched, s)
		}
	}
	add := func(s *set) {
		if !roots[s.root] {
			found, roots[s.root] = append(found, s), true
		}
	}
	for _, s := range patched {
		add(s)
	}
	bases := map[string]bool{}
	for _, s := range patched {
		if bases[s.source] {
			continue
		}
		bases[s.source] = true
		for _, root := range d.onBase[s.source] {
			add(&set{kind: s.kind, names: s.names, source: s.source, unread: true, root: root})
		}
	}
	return found
}

func (s set) place() string {
	if s.root.kustomization != nil {
		return s.root.path
	}
	return s.source
}
