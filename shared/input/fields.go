package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Fields are all the single values in a document, by paths such as
// spec.groups[0].image. They let two documents be compared in full, whatever
// keys they have. A null, an empty list and an empty mapping leave no entry.
type Fields map[string]string

// Fields flattens the document.
func (d Document) Fields() Fields {
	f := Fields{}
	f.add("", d.node)
	return f
}

// JSONFields flattens what a server sent, to the Fields of the same value in a file.
func JSONFields(data []byte) (Fields, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber() // a float64 would spell 1000000 as 1e+06
	var value any
	if err := dec.Decode(&value); err != nil {
		return nil, err
	}
	var node yaml.Node
	if err := node.Encode(value); err != nil {
		return nil, err
	}
	return Document{node: &node}.Fields(), nil
}

func (f Fields) add(path string, node *yaml.Node) {
	switch node = resolve(node); {
	case node.Kind == yaml.MappingNode:
		for _, e := range entries(node) {
			f.add(strings.TrimPrefix(path+"."+e.name(), "."), e.value)
		}
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			f.add(fmt.Sprintf("%s[%d]", path, i), item)
		}
	case !isNull(node):
		f[path] = strings.TrimSpace(node.Value)
		// Kubernetes reads YAML 1.1, where an unquoted yes is true.
		if b, ok := booleans[strings.ToLower(node.Value)]; ok && node.Style == 0 {
			f[path] = strconv.FormatBool(b)
		}
	}
}
