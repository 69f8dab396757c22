package gitops

import (
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/finding"
)

// values lists what a file gives to Helm charts: all of a values file, or the values in a Flux or Argo CD object.
func (f *file) values() (roots []*yaml.Node) {
	for _, object := range objects(f.docs) {
		switch scalar(object, "kind") {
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
	}
	return slices.DeleteFunc(roots, func(n *yaml.Node) bool { return n == nil })
}

// inValues finds where Helm's values hold a text, and counts the sets of values that do.
func (p planner) inValues(text string) (sites []site, holders int) {
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		f := p.files[name]
		for _, root := range f.values() {
			before := len(sites)
			f.walk([]*yaml.Node{root}, 0, func(n *yaml.Node, _ int) bool {
				if at := (site{file: f, value: n}); n.Kind == yaml.ScalarNode && n.Value == text && !slices.Contains(sites, at) {
					sites = append(sites, at)
				}
				return true
			})
			holders += min(1, len(sites)-before)
		}
	}
	return sites, holders
}

// locateInValues finds the alias of a class that a chart makes. No template is
// run, so it goes by the alias itself, and only where that leaves no doubt.
func (p planner) locateInValues(w Want) ([]site, error) {
	sites, holders := p.inValues(w.From)
	edited := len(sites) == 0
	if edited {
		sites, holders = p.inValues(w.To)
	}
	var places []string
	for _, at := range sites {
		places = append(places, at.String())
	}
	switch {
	case len(sites) == 0:
		return nil, byHand("no manifest or patch in the folder defines it, and no Helm values hold %s%s", w.From, p.hints())
	case holders > 1, !edited && len(sites) > 1+len(w.Alike):
		return nil, finding.Problemf(finding.ManifestAmbiguous, "", "Helm values hold %s in more than one place, and amiferry does not guess which is this class's: %s", sites[0].image(), list(places))
	case edited:
		return sites, nil
	}
	for _, object := range w.Alike {
		if p.wants[object].To != w.To {
			return nil, byHand("%s may also give %s its image, and that is not to get this change", list(places), object)
		}
	}
	return sites, p.checkLinks(sites[0])
}
