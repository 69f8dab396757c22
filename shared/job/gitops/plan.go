package gitops

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/finding"
)

// Want is a change to one of the cluster's sets, spelled as in a finding.
type Want struct {
	Object, From, To string
	// Alike lists the cluster's other objects that have the same From.
	Alike []string
}

// Result is what becomes of a Want.
type Result struct {
	// Path and Line are where the image is, and Was what stands there. They are set unless Err is.
	Path string
	Line int
	Was  string
	// Err is a finding.Problem that says why a person must make the edit.
	Err error
}

// Plan holds a Result for each Want, by object, and the files to write.
type Plan struct {
	Results map[string]Result
	Writes  []Write
}

// Plan decides the edits, and writes nothing. live lists all the cluster's objects.
func (t *Tree) Plan(wants []Want, live []string) (Plan, error) {
	sets, err := t.sets(live)
	if err != nil {
		return Plan{}, err
	}
	p := planner{Tree: t, byObject: map[string][]set{}, bySite: map[*yaml.Node][]set{}, wants: map[string]Want{}, uses: map[*yaml.Node]int{}}
	for _, s := range sets {
		p.byObject[s.object()] = append(p.byObject[s.object()], s)
		p.bySite[s.site.value] = append(p.bySite[s.site.value], s)
	}
	for _, w := range wants {
		p.wants[w.Object] = w
	}
	for _, f := range t.files {
		p.countUses(f)
	}

	plan, changes := Plan{Results: map[string]Result{}}, map[string][]change{}
	for _, w := range wants {
		sites, err := p.locateAll(w)
		if err != nil {
			plan.Results[w.Object] = Result{Err: err}
			continue
		}
		name := sites[0].file.path
		plan.Results[w.Object] = Result{Path: name, Line: sites[0].value.Line, Was: sites[0].image()}
		for _, at := range sites {
			if c := (change{at, w.To}); at.image() != w.To && !slices.Contains(changes[name], c) {
				changes[name] = append(changes[name], c)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		f := t.files[name]
		body, err := f.rewrite(changes[name])
		if err != nil {
			plan.Fail(name, err)
			continue
		}
		plan.Writes = append(plan.Writes, Write{Path: name, Before: f.data, After: f.text.encode(body), Diff: unified(name, f.text.body, body)})
	}
	return plan, nil
}

// Fail records that a file was left as it is.
func (p Plan) Fail(name string, err error) {
	for object, r := range p.Results {
		if r.Path == name {
			p.Results[object] = Result{Err: byHand("%s:%d was left as it is: %w", name, r.Line, err)}
		}
	}
}

type planner struct {
	*Tree
	byObject map[string][]set
	bySite   map[*yaml.Node][]set
	wants    map[string]Want
	// uses counts where a site appears once aliases are written out. All sets together count as one.
	uses map[*yaml.Node]int
}

func (p planner) countUses(f *file) {
	f.walk(f.docs, 0, func(n *yaml.Node, _ int) bool {
		if p.bySite[n] != nil {
			p.uses[n]++
		}
		return true
	})
	asImage := map[*yaml.Node]int{}
	for _, s := range f.sets() {
		asImage[s.site.value]++
	}
	for n, count := range asImage {
		p.uses[n] -= count - 1
	}
}

func byHand(format string, args ...any) error {
	return finding.Problemf(finding.EditByHand, "", format, args...)
}

// checkShared refuses an edit that would reach further than the sets that need it.
func (p planner) checkShared(at site, w Want) error {
	for _, s := range p.bySite[at.value] {
		if other := p.wants[s.object()]; other.To != w.To || other.From != w.From || len(definitions(p.byObject[s.object()])) > 1 {
			return byHand("%s also gives %s its image, by way of %s, and that is not to get this change", at, s.object(), s.place())
		}
	}
	if p.uses[at.value] > 1 {
		return byHand("%s is repeated elsewhere in the file by a YAML alias", at)
	}
	return p.checkLinks(at)
}

func (p planner) checkLinks(at site) error {
	for _, link := range slices.Sorted(maps.Keys(p.links)) {
		if target := path.Join(path.Dir(link), p.links[link]); strings.HasPrefix(at.file.path+"/", target+"/") {
			return finding.Problemf(finding.ManifestAmbiguous, "", "%s is also reached through the link %s, which may serve another cluster", at, link)
		}
	}
	return nil
}

// hints names what might define a set that was not found.
func (p planner) hints() string {
	var hints []string
	for _, o := range p.opaque {
		hints = append(hints, o.what)
	}
	for _, link := range slices.Sorted(maps.Keys(p.links)) {
		hints = append(hints, link+" is a link, which is not followed")
	}
	if len(hints) == 0 {
		return ""
	}
	return ", but " + list(hints)
}

func list(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:most], "; "), len(items)-most)
	}
	return strings.Join(items, "; ")
}
