package input

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxManifestSize bounds a file of manifests.
const MaxManifestSize = 32 * MiB

// Manifest is one Kubernetes-style object in a file.
type Manifest struct {
	Document
	Group, Version, Kind, Namespace, Name string
	// Wrapper is the innermost one that holds the object, or the object's own
	// kind if nothing could be read from inside it.
	Wrapper *Wrapper
}

// Place is the file and line of a path in the object, as editors link it.
func (m Manifest) Place(path string) string { return fmt.Sprintf("%s:%d", m.File, m.Line(path)) }

// Keys lists the keys of the mapping at a path.
func (m Manifest) Keys(path string) (keys []string) {
	for _, d := range m.at(path) {
		for _, e := range entries(d.node) {
			keys = append(keys, e.name())
		}
	}
	return keys
}

// at finds the values at a path such as spec.items[0].name, in which [] stands for every item.
func (d Document) at(path string) []Document {
	nodes := []*yaml.Node{d.node}
	for _, step := range steps(path) {
		var next []*yaml.Node
		for _, node := range nodes {
			if step == "]" {
				next = append(next, elements(resolve(node))...)
			} else if _, value := child(resolve(node), step); value != nil {
				next = append(next, value)
			}
		}
		nodes = next
	}
	var found []Document
	for _, node := range nodes {
		if node = resolve(node); !isNull(node) {
			found = append(found, Document{File: d.File, node: node})
		}
	}
	return found
}

// Manifests lists the objects in a file, those inside a List or a Wrapper included.
func Manifests(file string, data []byte) ([]Manifest, error) {
	text := YAML(data)
	suspect := actionLine(file, text) // first, or the text would stay in memory beside its values
	docs, err := parse(file, text)
	if err := cmp.Or(checkRendered(file, suspect, docs, err), err); err != nil {
		return nil, err
	}
	return unwrap(docs, nil)
}

func unwrap(docs []Document, outer *Wrapper) (manifests []Manifest, err error) {
	for _, doc := range docs {
		for object := range doc.objects {
			m, err := object.manifest()
			if err != nil {
				return nil, err
			}
			m.Wrapper = outer
			var inside []Manifest
			if w := wrapperOf(m); w != nil {
				m.Wrapper = w
				if inside, err = unwrap(w.objects(m), w); err != nil {
					return nil, err
				}
			}
			if len(inside) == 0 {
				inside = []Manifest{m}
			}
			manifests = append(manifests, inside...)
		}
	}
	return manifests, nil
}

func (d Document) manifest() (Manifest, error) {
	var head struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
	}
	err := d.DecodeKnown(&head)
	m := Manifest{Document: d, Version: head.APIVersion, Kind: head.Kind, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}
	if group, version, ok := strings.Cut(head.APIVersion, "/"); ok {
		m.Group, m.Version = group, version
	}
	return m, err
}

// objects unwraps a List, as kubectl prints, or a bare array, as kops does.
func (d Document) objects(yield func(Document) bool) {
	list := d.node
	if _, kind := child(list, "kind"); kind != nil && strings.HasSuffix(kind.Value, "List") {
		if _, items := child(list, "items"); items != nil {
			list = resolve(items)
		}
	}
	if list == d.node && list.Kind != yaml.SequenceNode {
		yield(d)
		return
	}
	for _, item := range elements(list) {
		if item = resolve(item); isNull(item) {
			continue
		}
		for object := range (Document{File: d.File, node: item}).objects {
			if !yield(object) {
				return
			}
		}
	}
}
