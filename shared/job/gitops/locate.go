package gitops

import (
	"regexp"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// locateAll finds the sites to change, which are all in one file.
func (p planner) locateAll(w Want) ([]site, error) {
	if shapeOf(w.Object).inValues && len(definitions(p.byObject[w.Object])) == 0 {
		return p.locateInValues(w)
	}
	at, err := p.locate(w)
	return []site{at}, err
}

// locate finds the one site that gives a set its image, and nothing else one.
func (p planner) locate(w Want) (site, error) {
	found := definitions(p.byObject[w.Object])
	if len(found) == 0 {
		return site{}, byHand("no manifest or patch in the folder defines it%s", p.hints())
	}
	var places []string
	for _, s := range found {
		places = append(places, s.place())
	}
	_, name, _ := strings.Cut(w.Object, "/")
	mention := regexp.MustCompile(`(?m)(^|[^\w.-])` + regexp.QuoteMeta(name) + `($|[^\w.-])`)
	for _, o := range p.opaque {
		if (shapeOf(w.Object).markedIn(o.text) || !marked(o.text)) && mention.Match(o.text) {
			places = append(places, o.what)
		}
	}
	if len(places) > 1 {
		return site{}, finding.Problemf(finding.ManifestAmbiguous, "", "an object of that name is in more than one place, and amiferry does not guess which is this cluster's: %s", list(places))
	}
	at := found[0].site
	switch {
	case !at.exists():
		return at, byHand("%s defines it with no image", found[0].source)
	case at.obstacle != "":
		return at, byHand("%s: %s", at, at.obstacle)
	case at.image() == w.To:
		return at, nil
	case at.image() != w.From && !isOwnInstallerFilter(at.image(), name):
		return at, byHand("%s has %s, and the cluster has %s; it may be a variable, another cluster's set, or a change that has not been synced", at, at.image(), w.From)
	}
	return at, p.checkShared(at, w)
}

var installerFilter = regexp.MustCompile(`^tag:Name=(\S+-)ami-[a-z0-9-]+$`)

// isOwnInstallerFilter recognizes what the installer wrote for a set, by the cluster's
// id in both names. Git keeps that filter when the MCO puts an id in the cluster.
func isOwnInstallerFilter(image, setName string) bool {
	m := installerFilter.FindStringSubmatch(image)
	return m != nil && strings.HasPrefix(setName, m[1])
}

// definitions keeps one set for each definition. A base that was not read
// counts only if some kustomization patches the set on top of that base.
func definitions(sets []set) (found []set) {
	patched, roots := map[string]bool{}, map[string]bool{}
	for _, s := range sets {
		if !s.unread {
			found, roots[s.root] = append(found, s), true
		}
	}
	for _, hasSite := range []bool{true, false} {
		for _, s := range sets {
			if s.unread && s.site.exists() == hasSite && (hasSite || patched[s.source]) {
				patched[s.source] = true
				if !roots[s.root] {
					found, roots[s.root] = append(found, s), true
				}
			}
		}
	}
	return found
}

func (s set) place() string {
	if isKustomization(s.root) {
		return s.root
	}
	return s.source
}
