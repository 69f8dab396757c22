package gitops

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// replace blocks the sets whose image a replacement in holder overwrites. Kustomize runs
// replacements and transformers after all patches, so an edit below them would have no effect.
func (b *builder) replace(f *file, dir string, holder *yaml.Node, sets []set) {
	for _, n := range items(get(holder, "replacements")) {
		source, replacements := f, []*yaml.Node{n}
		if other := b.include(path.Join(dir, scalar(n, "path"))); other != nil {
			source, replacements = other, objects(other.docs)
		}
		for _, replacement := range replacements {
			for _, target := range items(get(replacement, "targets")) {
				blockTarget(source, target, sets)
			}
		}
	}
}

var itemSelector = regexp.MustCompile(`\[[^\]]*\]|\*`)

func blockTarget(f *file, target *yaml.Node, sets []set) {
	selector := patch{target: get(target, "select")}
	for i, s := range sets {
		writesImage := func(field *yaml.Node) bool {
			// A list's item may be picked by * or [key=value], and a class has only one.
			return s.dependsOn(strings.Split(itemSelector.ReplaceAllString(scalar(field), "0"), "."), s.site)
		}
		if selector.selects(nil, s) && slices.ContainsFunc(items(get(target, "fieldPaths")), writesImage) {
			sets[i].site = site{file: f, value: target, obstacle: "a replacement sets the image, so the value belongs in its source"}
		}
	}
}

// transform blocks the sets whose image a transformer's patch or replacement may overwrite.
func (b *builder) transform(k *file, sets []set) {
	dir := path.Dir(k.path)
	for _, n := range items(get(k.docs[0], "transformers")) {
		f := b.include(path.Join(dir, scalar(n)))
		if f == nil {
			continue
		}
		for _, transformer := range objects(f.docs) {
			b.replace(f, dir, transformer, sets)
			p, text := patch{target: get(transformer, "target")}, scalar(transformer, "patch")+scalar(transformer, "jsonOp")
			for i, s := range sets {
				if p.selects(nil, s) && shapes[s.kind].markedIn([]byte(text)) && strings.Contains(text, "ami") {
					sets[i].site = site{file: f, value: transformer, obstacle: "a transformer may set the image, and amiferry does not run it"}
				}
			}
		}
	}
}
