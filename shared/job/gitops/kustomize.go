package gitops

import (
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func isKustomization(file string) bool { return slices.Contains(kustomizationNames, path.Base(file)) }

// patch is an entry of a kustomization, with either a path or its text.
type patch struct {
	path           string
	inline, target *yaml.Node
	// late is set for a patch that Kustomize applies after the prefix and suffix.
	late bool
}

// patchesOf lists patches in the order in which Kustomize applies them.
func patchesOf(kustomization *yaml.Node) (patches []patch) {
	for _, n := range items(get(kustomization, "patchesStrategicMerge")) {
		if n = resolve(n); strings.Contains(n.Value, "\n") {
			patches = append(patches, patch{inline: n})
		} else {
			patches = append(patches, patch{path: n.Value})
		}
	}
	for _, field := range []string{"patches", "patchesJson6902"} {
		for _, n := range items(get(kustomization, field)) {
			patches = append(patches, patch{path: scalar(n, "path"), inline: get(n, "patch"), target: get(n, "target"), late: field != "patches"})
		}
	}
	return patches
}

// selects reports whether a patch's document may apply to a set.
func (p patch) selects(doc *yaml.Node, s set) bool {
	if p.target == nil {
		return kindOf(doc) == s.kind && slices.Contains(s.names, scalar(doc, "metadata", "name"))
	}
	matches := func(field string, values ...string) bool {
		pattern := scalar(p.target, field)
		if field == "kind" {
			pattern = strings.ToLower(pattern)
		}
		if pattern == regexp.QuoteMeta(pattern) {
			return pattern == "" || slices.Contains(values, pattern)
		}
		re, err := regexp.Compile("^(?:" + pattern + ")$")
		return err == nil && slices.ContainsFunc(values, re.MatchString)
	}
	return matches("group", shapes[s.kind].group) && matches("kind", s.kind) && matches("name", s.names...)
}

// maxBuilds stops kustomizations that include each other, or one another many times over.
const maxBuilds = 20_000

// builder follows kustomizations as far as is needed to tell which site decides each image.
type builder struct {
	*Tree
	// live lists the cluster's objects, any of which a base outside the folder may define.
	live     []string
	included map[string]bool
	builds   int
}

// sets lists what each kustomization and plain file yields that no other includes.
func (t *Tree) sets(live []string) (all []set, err error) {
	b := &builder{Tree: t, live: live, included: map[string]bool{}}
	paths, yields := slices.Sorted(maps.Keys(t.files)), map[string][]set{}
	for _, p := range paths {
		if isKustomization(p) {
			yields[p] = b.build(t.files[p], nil)
		} else {
			yields[p] = t.files[p].sets()
		}
		if b.builds > maxBuilds {
			return nil, errors.New(p + " leads to too many kustomizations; check that none includes itself")
		}
	}
	for _, p := range paths {
		for _, s := range yields[p] {
			s.root = p
			if !b.included[p] {
				all = append(all, s)
			}
		}
	}
	return all, nil
}

// build adds a kustomization's sets to those given, which only a component gets, and patches them all.
func (b *builder) build(k *file, sets []set) []set {
	b.builds++
	if b.builds > maxBuilds || len(k.docs) == 0 {
		return sets
	}
	doc, dir := k.docs[0], path.Dir(k.path)
	prefix, suffix := scalar(doc, "namePrefix"), scalar(doc, "nameSuffix")
	for _, n := range slices.Concat(items(get(doc, "resources")), items(get(doc, "bases"))) {
		switch name := path.Join(dir, scalar(n)); {
		case b.include(name) != nil:
			sets = append(sets, b.files[name].sets()...)
		case b.kustomizationIn(name) != nil:
			sets = append(sets, b.build(b.kustomizationIn(name), nil)...)
		case !b.seen[name]:
			sets = append(sets, b.assumed(name, prefix, suffix)...)
		}
	}
	for _, n := range items(get(doc, "components")) {
		if component := b.kustomizationIn(path.Join(dir, scalar(n))); component != nil {
			sets = b.build(component, sets)
		}
	}
	b.patch(k, sets, false)
	for i, s := range sets {
		if !s.unread && prefix+suffix != "" {
			sets[i].names = slices.Concat(s.names, []string{prefix + s.name() + suffix})
		}
	}
	b.patch(k, sets, true)
	b.replace(k, dir, doc, sets)
	b.transform(k, sets)
	return sets
}

func (b *builder) patch(k *file, sets []set, late bool) {
	for _, p := range patchesOf(k.docs[0]) {
		if p.late != late {
			continue
		}
		if p.inline != nil {
			p.apply(k, k.inline[p.inline], sets)
		} else if f := b.include(path.Join(path.Dir(k.path), p.path)); f != nil {
			p.apply(f, f.docs, sets)
		}
	}
}

func (p patch) apply(f *file, docs []*yaml.Node, sets []set) {
	bySelector := scalar(p.target, "labelSelector")+scalar(p.target, "annotationSelector") != ""
	for _, doc := range docs {
		for i, s := range sets {
			if !p.selects(doc, s) {
				continue
			}
			if next := s.patched(f, resolve(doc)); next != s.site {
				if bySelector {
					next.obstacle = "this patch picks its sets by a selector, which amiferry does not evaluate"
				}
				sets[i].site = next
			}
		}
	}
}

// assumed stands for the sets of a base that is not read: a remote one, or one outside the folder.
func (b *builder) assumed(base, prefix, suffix string) (sets []set) {
	for _, object := range b.live {
		if kind, name, _ := strings.Cut(object, "/"); shapes[kind].path != nil {
			original := strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix)
			sets = append(sets, set{kind: kind, names: []string{original, name}, source: base, unread: true})
		}
	}
	return sets
}

func (b *builder) include(name string) *file {
	b.included[name] = true
	return b.files[name]
}

func (b *builder) kustomizationIn(dir string) *file {
	for _, name := range kustomizationNames {
		if f := b.include(path.Join(dir, name)); f != nil {
			return f
		}
	}
	return nil
}
