package starter

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/input"
)

// Add appends a cluster to a config's text. It only inserts, since a YAML encoder
// would drop blank lines, and lay out comments and anchors in its own way.
func Add(name string, data []byte, c config.Cluster) ([]byte, error) {
	before, err := config.Parse(name, data)
	if err != nil {
		return nil, err
	}
	if _, taken := before.Cluster(c.Name); taken {
		return nil, fmt.Errorf("%s already has a cluster named %s; if this is another, name it with --cluster", name, c.Name)
	}
	doc, err := input.Single(name, data)
	if err != nil {
		return nil, err
	}
	e := entryOf(c)
	added := insert(newFile(data), doc.Node(), e)
	if added == nil || !addsOneCluster(name, doc, added) {
		return nil, doc.Errorf("clusters", "a cluster can be added only to a plain list in a UTF-8 file; add this to it yourself: %s", e.flow(false))
	}
	if _, err := config.Parse(name, added); err != nil {
		return nil, fmt.Errorf("with %s added: %w", c.Name, err)
	}
	return added, nil
}

// addsOneCluster checks an edit by its meaning: all but the last cluster is as it was.
func addsOneCluster(name string, before input.Document, added []byte) bool {
	var was, is config.Config
	after, err := input.Single(name, added)
	if err != nil || before.Decode(&was) != nil || after.Decode(&is) != nil || len(is.Clusters) != len(was.Clusters)+1 {
		return false
	}
	was.Clusters = append(was.Clusters, is.Clusters[len(was.Clusters)])
	return reflect.DeepEqual(was, is)
}

// insert returns nil for a layout in which it finds no place.
func insert(f file, root *yaml.Node, e entry) []byte {
	inFlow := root.Style&yaml.FlowStyle != 0
	for i := 0; i+1 < len(root.Content); i += 2 {
		key, list := root.Content[i], root.Content[i+1]
		switch {
		case key.Value != "clusters":
			continue
		case list.Kind == yaml.SequenceNode && list.Style&yaml.FlowStyle != 0:
			return f.appendInBrackets(list, e.flow(inFlow))
		case list.Kind == yaml.SequenceNode:
			return f.appendItem(key, e)
		case list.ShortTag() == "!!null" && list.Value == "" && !inFlow:
			return f.insertLines(key.Line, e.block(indentOf(key)+"  "))
		}
		return nil
	}
	if inFlow {
		return f.appendInBrackets(root, `"clusters": [`+e.flow(true)+"]")
	}
	indent := ""
	if len(root.Content) > 0 {
		indent = indentOf(root.Content[0])
	}
	return f.insertLines(f.documentEnd(root.Line), indent+"clusters:\n"+e.block(indent+"  "))
}

func indentOf(key *yaml.Node) string { return strings.Repeat(" ", key.Column-1) }

// file is a config's own bytes.
type file struct {
	data []byte
	// lines have their line ends.
	lines []string
	eol   string
}

func newFile(data []byte) file {
	f := file{data: data, lines: slices.Collect(strings.Lines(string(data))), eol: "\n"}
	if bytes.Contains(data, []byte("\r\n")) {
		f.eol = "\r\n"
	}
	return f
}

// head is the first n lines.
func (f file) head(n int) string { return strings.Join(f.lines[:min(n, len(f.lines))], "") }

// insertLines puts text after line n, which counts from 1.
func (f file) insertLines(n int, text string) []byte {
	head := f.head(n)
	if head != "" && !strings.HasSuffix(head, "\n") {
		text = "\n" + text
	}
	return slices.Concat([]byte(head), []byte(strings.ReplaceAll(text, "\n", f.eol)), f.data[len(head):])
}

// documentEnd is the last line of the document that has line n. For an empty one, n is 0.
func (f file) documentEnd(n int) int {
	for i := n; n > 0 && i < len(f.lines); i++ {
		if endsDocument(f.lines[i]) {
			return i
		}
	}
	return len(f.lines)
}

func endsDocument(line string) bool {
	return strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")
}

// appendItem adds to the block list under key. A comment that is indented past the
// dashes stays with the last item, and any other with what follows the list.
func (f file) appendItem(key *yaml.Node, e entry) []byte {
	dash, last := -1, key.Line
	for i := key.Line; i < len(f.lines) && !endsDocument(f.lines[i]); i++ {
		text := strings.TrimLeft(f.lines[i], " \u00a0")
		indent := utf8.RuneCountInString(f.lines[i]) - utf8.RuneCountInString(text)
		isItem, isComment := strings.HasPrefix(text, "-"), strings.HasPrefix(strings.TrimSpace(text), "#")
		if dash < 0 && isItem {
			dash = indent
		}
		if dash < 0 || strings.TrimSpace(text) == "" || isComment && indent <= dash {
			continue
		}
		if indent < key.Column && !isItem { // the next key
			break
		}
		last = i + 1
	}
	return f.insertLines(last, e.block(strings.Repeat(" ", max(dash, 0))))
}

// appendInBrackets adds an item to a list or mapping that is written with [] or {}.
func (f file) appendInBrackets(node *yaml.Node, item string) []byte {
	start := len(f.head(node.Line - 1))
	for range node.Column - 1 {
		_, size := utf8.DecodeRune(f.data[start:])
		start += size
	}
	end, closing := lastItemEnd(f.data, start)
	if closing == 0 {
		return nil
	}
	comma := ","
	if strings.ContainsRune("[{,", rune(f.data[end-1])) {
		comma = ""
	}
	rest, _, multiline := bytes.Cut(f.data[end:closing], []byte("\n"))
	if !multiline || len(node.Content) == 0 {
		if len(node.Content) > 0 {
			item = " " + item
		}
		return slices.Concat(f.data[:end], []byte(comma+item), f.data[end:])
	}
	// The item gets a line of its own, so that a comment stays beside the one before.
	next := end + len(rest) + 1
	return slices.Concat(f.data[:end], []byte(comma), f.data[end:next], []byte(indentOf(node.Content[0])+item+f.eol), f.data[next:])
}

// flowToken matches a quoted string, a comment, a plain word, or any other sign.
var flowToken = regexp.MustCompile(`^\s*(?:"(?:[^"\\]|\\(?s:.))*"|'[^']*'|(#.*)|[^\s\[\]{},"'][^\s\[\]{},"]*|\S)`)

// lastItemEnd finds the bracket that closes the first one from start on, and where
// the last text before it ends, comments aside. The parser tells only where a node starts.
func lastItemEnd(data []byte, start int) (end, closing int) {
	for at, depth := start, 0; ; {
		token := flowToken.FindSubmatch(data[at:])
		if token == nil {
			return 0, 0
		}
		at += len(token[0])
		if isComment := token[1] != nil; isComment {
			continue
		}
		switch data[at-1] {
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth == 0 {
				return end, at - 1
			}
		}
		end = at
	}
}
