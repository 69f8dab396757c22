package input

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxValues keeps a parsed file within 256 MB: the parser takes about 200
	// bytes for a value. A thousand MachineSets have about 200,000.
	MaxValues = 600_000
	// valueBytes is how much of a long text counts as one value, so that aliases
	// cannot multiply it without bound.
	valueBytes = 64
)

// CheckCount refuses YAML or JSON that may hold more than limit values, without
// parsing it. The parser cannot be stopped part-way through a document, so this
// counts the punctuation that a value needs. That errs on the high side, as it
// counts inside strings too.
func CheckCount(file string, text []byte, limit int) error {
	count, keyed, perTag := 0, false, longestTagDirective(text)/valueBytes
	for i, c := range text {
		switch c {
		case ':', '?': // a key and its value
			count, keyed = count+2, true
		case ',': // an item, or in {a, b} a key and its empty value
			if count++; !keyed {
				count++
			}
			keyed = false
		case '#', '&': // the parser keeps comments and anchors too
			count += 2
		case '!': // each tag gets a copy of its prefix
			count += perTag
		case '[', '{':
			count++
		case '-':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' || text[i+1] == '-' {
				count++
			}
		}
		if count > limit {
			return &Error{File: file, Line: LineAt(text, i), Message: fmt.Sprintf("passes the limit of about %d values here; check that it is the right file, or split it", limit)}
		}
	}
	return nil
}

// longestTagDirective bounds the length of a prefix that %TAG defines.
func longestTagDirective(text []byte) (longest int) {
	for {
		_, after, found := bytes.Cut(text, []byte("%TAG"))
		if !found {
			return longest
		}
		var line []byte
		line, text, _ = bytes.Cut(after, []byte("\n"))
		longest = max(longest, len(line))
	}
}

// CheckLimit refuses a file that is too big to hand to another YAML parser, as
// it stands or once its aliases are expanded. Other faults are that parser's to find.
func CheckLimit(file string, data []byte, limit int) error {
	if err := CheckCount(file, data, limit); err != nil {
		return err
	}
	size := newExpansion(file, limit)
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var root yaml.Node
		if parsed := dec.Decode(&root) == nil; !parsed {
			return nil
		}
		if err := size.add(&root); err != nil {
			return err
		}
	}
}

// expansion counts a file's values as if every alias were written out, without doing so.
type expansion struct {
	file         string
	total, limit int
	anchored     map[*yaml.Node]int
}

func newExpansion(file string, limit int) *expansion {
	return &expansion{file: file, limit: limit, anchored: map[*yaml.Node]int{}}
}

func (e *expansion) add(root *yaml.Node) error {
	if e.total += e.size(root); e.total > e.limit {
		return &Error{File: e.file, Line: root.Line, Message: fmt.Sprintf("expands to more than %d values; remove nested or circular aliases, or split it", e.limit)}
	}
	return nil
}

func (e *expansion) size(node *yaml.Node) int {
	node = resolve(node)
	if size, ok := e.anchored[node]; ok {
		return size
	}
	if node.Anchor != "" {
		e.anchored[node] = e.limit + 1 // what an alias to its own ancestor finds
	}
	size := max(1, len(node.Value)/valueBytes)
	for _, c := range node.Content {
		size = min(size+e.size(c), e.limit+1)
	}
	if node.Anchor != "" {
		e.anchored[node] = size
	}
	return size
}
