package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/finding"
)

// Error is a fault at a place in a file.
type Error struct {
	File    string
	Line    int    // 0 if unknown
	Path    string // such as clusters[0].region; "" for the whole file
	Message string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Path != "" {
		place += ": " + e.Path
	}
	return finding.Plain(place + ": " + e.Message) // keys come from the file
}

// Document is one YAML or JSON value in a file.
type Document struct {
	File string
	node *yaml.Node
}

// Documents parses a YAML or JSON file, leaving out empty documents.
func Documents(file string, data []byte) ([]Document, error) { return parse(file, YAML(data)) }

func parse(file string, text []byte) ([]Document, error) {
	var docs []Document
	size := newExpansion(file, MaxValues)
	if err := CheckCount(file, text, MaxValues); err != nil {
		return nil, err
	}
	// The text goes as it is parsed, so what explains a fault is set aside first.
	clues := cluesIn(text)
	for dec := yaml.NewDecoder(inPieces(text)); ; {
		var root yaml.Node
		if err := dec.Decode(&root); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, cmp.Or(CheckText(file, clues), syntaxError(file, clues, err))
		}
		if err := size.add(&root); err != nil {
			return nil, err
		}
		if err := checkKeys(file, &root); err != nil {
			return nil, err
		}
		if len(root.Content) > 0 && !isNull(root.Content[0]) {
			docs = append(docs, Document{File: file, node: resolve(root.Content[0])})
		}
	}
}

// inPieces reads a copy of a text, and lets go of what has been read.
func inPieces(text []byte) io.Reader {
	var pieces []io.Reader
	for piece := range slices.Chunk(text, MiB) {
		pieces = append(pieces, bytes.NewReader(bytes.Clone(piece)))
	}
	return io.MultiReader(pieces...)
}

// Single parses a file that holds one document. An empty file is an empty mapping.
func Single(file string, data []byte) (Document, error) {
	docs, err := Documents(file, data)
	switch {
	case err != nil:
		return Document{}, err
	case len(docs) > 1:
		return Document{}, docs[1].Errorf("", "a second document starts here; join them into one")
	case len(docs) == 0:
		return Document{File: file, node: &yaml.Node{Kind: yaml.MappingNode}}, nil
	}
	return docs[0], nil
}

// Node is the parsed value, for a caller that must know where each part of it stands.
func (d Document) Node() *yaml.Node { return d.node }

// Line returns the line of the value at a path such as spec.groups[0].image,
// or of the nearest ancestor that is there.
func (d Document) Line(path string) int {
	node, line := d.node, d.node.Line
	steps := steps(path)
	for i, step := range steps {
		// The last key may have dots of its own, as tags and labels do.
		if key, _ := child(node, strings.Join(steps[i:], ".")); key != nil {
			return key.Line
		}
		key, next := child(node, step)
		if next == nil {
			break
		}
		node, line = resolve(next), key.Line
	}
	return line
}

// Blank reports whether the key at a path is written with no value, as an unset
// template variable leaves it. An empty list is a value.
func (d Document) Blank(path string) bool {
	node := d.node
	for _, step := range steps(path) {
		if step == "0]" && node.Kind != yaml.SequenceNode {
			continue // a lone value is a list of one
		}
		_, next := child(node, step)
		if next == nil {
			return false
		}
		node = resolve(next)
	}
	return isNull(node) || node.Kind == yaml.ScalarNode && strings.TrimSpace(node.Value) == ""
}

func steps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' })
}

// Errorf makes an Error at a path in the document.
func (d Document) Errorf(path, format string, args ...any) error {
	return &Error{File: d.File, Line: d.Line(path), Path: path, Message: fmt.Sprintf(format, args...)}
}

func child(node *yaml.Node, step string) (key, value *yaml.Node) {
	if index, ok := strings.CutSuffix(step, "]"); ok && node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
	}
	for _, e := range entries(node) {
		if e.name() == step {
			return e.key, e.value
		}
	}
	return nil, nil
}

type entry struct{ key, value *yaml.Node }

func (e entry) name() string { return strings.TrimSpace(resolve(e.key).Value) }

// entries lists a mapping's own keys, then those that it merges in with <<.
func entries(node *yaml.Node) []entry {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	var own, merged []entry
	seen := map[string]bool{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		e := entry{node.Content[i], node.Content[i+1]}
		if !isMerge(e.key) {
			own, seen[e.name()] = append(own, e), true
			continue
		}
		for _, source := range elements(resolve(e.value)) {
			merged = append(merged, entries(resolve(source))...)
		}
	}
	for _, e := range merged {
		if !seen[e.name()] {
			own, seen[e.name()] = append(own, e), true
		}
	}
	return own
}

// elements treats a lone value as a list of one.
func elements(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func resolve(node *yaml.Node) *yaml.Node {
	for node.Alias != nil {
		node = node.Alias
	}
	return node
}

func isMerge(key *yaml.Node) bool { return key.ShortTag() == "!!merge" }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// checkKeys refuses what would otherwise drop a value in silence.
func checkKeys(file string, node *yaml.Node) error {
	lines := map[string]int{}
	for i, c := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && c.Kind == yaml.ScalarNode {
			name := entry{key: c}.name()
			if first, ok := lines[name]; ok && holdsTwoObjects(node) {
				return &Error{File: file, Line: c.Line, Message: fmt.Sprintf("a second object starts here, inside that of line %d: a --- is missing; put it on a line of its own between them", first)}
			} else if ok {
				return &Error{File: file, Line: c.Line, Message: fmt.Sprintf("the key %q is already on line %d; keep one of them", name, first)}
			}
			lines[name] = c.Line
			if isMerge(c) && slices.ContainsFunc(elements(resolve(node.Content[i+1])), func(n *yaml.Node) bool { return resolve(n).Kind != yaml.MappingNode }) {
				return &Error{File: file, Line: c.Line, Message: "<< merges only keys and values; write it like <<: *defaults"}
			}
		}
		if err := checkKeys(file, c); err != nil {
			return err
		}
	}
	return nil
}

// holdsTwoObjects recognizes manifests that were joined with cat.
func holdsTwoObjects(mapping *yaml.Node) bool {
	versions := slices.DeleteFunc(entries(mapping), func(e entry) bool { return e.name() != "apiVersion" })
	return len(versions) > 1
}
