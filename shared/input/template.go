package input

import (
	"bytes"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// action matches a template's action that starts a line or a value, or that has
// the value's own quotes inside it. Any other is text to YAML, and no cause of an error.
var action = regexp.MustCompile(`(?m)^[ \t-]*(?:[^\s#]+:[ \t]+)?(?:\{\{|"[^"\n]*\{\{[^}\n]*")`)

// checkRendered refuses a raw template, given its actionLine and what parse made of it.
func checkRendered(file string, suspect int, docs []Document, err error) error {
	line := 0
	if err != nil {
		line = suspect
	}
	for i := 0; line == 0 && i < len(docs); i++ {
		line = actionIn(docs[i].node)
	}
	if line == 0 {
		return nil
	}
	return &Error{File: file, Line: line, Message: "this is a template; render it first, such as with: helm template CHART | amiferry check -f -"}
}

// actionLine gives the line of an action that may have caused a fault, or 0. One
// inside a block of text, as in a policy or in user data, is passed over.
func actionLine(file string, text []byte) int {
	if !bytes.Contains(text, []byte("{{")) || CheckCount(file, text, MaxValues) != nil {
		return 0
	}
	number, block := 0, -1
	for line := range bytes.Lines(text) {
		number++
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		switch {
		case block >= 0 && (indent > block || len(bytes.TrimSpace(line)) == 0):
		case bytes.Contains(line, []byte("{{")) && action.Match(line):
			return number
		case bytes.ContainsAny(line, "|>") && startsBlock.Match(line):
			block = indent
		default:
			block = -1
		}
	}
	return 0
}

var startsBlock = regexp.MustCompile(`[:-] +[|>][\d+-]*\s*$`)

// actionIn finds a {{ .Value }} that YAML took for a mapping whose key is a mapping.
func actionIn(node *yaml.Node) int {
	if node.Kind == yaml.MappingNode && node.Style == yaml.FlowStyle && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode {
		return node.Line
	}
	for _, c := range node.Content {
		if line := actionIn(c); line > 0 {
			return line
		}
	}
	return 0
}
