package gitops

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// shape says where a kind of object has its image. This package calls them all sets.
type shape struct {
	group string
	// path leads to the mapping that has the image under key. An image wins over the standIns, and replaces them.
	path     []string
	key      string
	standIns []string
	// keyword is in every file that sets such an image, be it a manifest, a patch or a template.
	keyword string
	// terms is set if the path leads to a list of such mappings: one with an alias, or one with an id for each architecture.
	terms bool
	// inValues is set if an image's text is telling enough to be looked for in Helm's values.
	inValues bool
}

func machineShape(template ...string) shape {
	return shape{
		group: "machine.openshift.io", path: slices.Concat([]string{"spec", "template"}, template, []string{"spec", "providerSpec", "value", "ami"}),
		key: "id", standIns: []string{"filters", "arn"}, keyword: "providerSpec",
	}
}

var shapes = map[string]shape{
	"machineset":             machineShape(),
	"controlplanemachineset": machineShape("machines_v1beta1_machine_openshift_io"),
	"ec2nodeclass":           {group: "karpenter.k8s.aws", path: []string{"spec", "amiSelectorTerms"}, key: "alias", terms: true, keyword: "amiSelectorTerms", inValues: true},
}

func shapeOf(object string) shape {
	kind, _, _ := strings.Cut(object, "/")
	return shapes[kind]
}

func (s shape) imagePath() []string { return append(slices.Clone(s.path), s.key) }

// keywordsIn lists the keywords that a text has.
func keywordsIn(text []byte) (keywords []string) {
	for _, s := range shapes {
		if !slices.Contains(keywords, s.keyword) && bytes.Contains(text, []byte(s.keyword)) {
			keywords = append(keywords, s.keyword)
		}
	}
	return keywords
}

// site is where a file gives a set its image.
type site struct {
	file *file
	// value is the id or alias. If key is set, it is the filters or ARN that stand in place of one.
	key, value *yaml.Node
	// second is a class's other id, which secondIn has.
	second   *yaml.Node
	secondIn *file
	// obstacle says why the site cannot be edited.
	obstacle string
}

func (s site) exists() bool { return s.value != nil }

func (s site) place() Place { return Place{s.file.path, s.value.Line} }

func (s site) String() string { return s.place().String() }

// siteIn finds the image in the mapping at the end of the path.
func (s shape) siteIn(f *file, ami *yaml.Node) site {
	if s.terms {
		return siteInTerms(f, ami)
	}
	if id := get(ami, s.key); id != nil && id.Kind == yaml.ScalarNode && id.Value != "" {
		return site{file: f, value: id}
	}
	for _, name := range s.standIns {
		if key, value := entry(ami, name); key != nil {
			return site{file: f, key: key, value: value}
		}
	}
	return site{}
}

// image spells the site's value as a finding's From does.
func (s site) image() string {
	if s.second != nil {
		return s.value.Value + idSeparator + s.second.Value
	}
	if s.value.Kind == yaml.ScalarNode {
		return s.value.Value
	}
	var filters []string
	for _, filter := range items(s.value) {
		var values []string
		for _, v := range items(get(filter, "values")) {
			values = append(values, scalar(v))
		}
		filters = append(filters, scalar(filter, "name")+"="+strings.Join(values, ","))
	}
	return strings.Join(filters, " ")
}

// set is one definition of a set, as far as it has been built.
type set struct {
	kind string
	// names holds every name that a patch may know it by. The last is the cluster's.
	names []string
	site  site
	// source is the place of its manifest. If unread is set, it is a base that may hold it.
	source string
	unread bool
	// root is the kustomization or plain file that yields it.
	root *file
}

func (s set) name() string { return s.names[len(s.names)-1] }

func (s set) object() string { return s.kind + "/" + s.name() }

// kindOf is an object's kind as findings spell it, or "" if it has no shape.
func kindOf(object *yaml.Node) string {
	kind := strings.ToLower(scalar(object, "kind"))
	if s, known := shapes[kind]; !known || !strings.HasPrefix(scalar(object, "apiVersion"), s.group+"/") {
		return ""
	}
	return kind
}

// patched is the site that decides a set's image after a merge patch or a JSON patch.
func (s set) patched(f *file, patch patchDocument) site {
	if next := patch.merges[s.kind]; next.exists() {
		return next
	}
	shape := shapes[s.kind]
	ami, id, now := shape.path, shape.imagePath(), s.site
	for _, operation := range patch.operations {
		path, value := fieldOf(operation), get(operation, "value")
		sets := slices.Contains([]string{"add", "replace"}, scalar(operation, "op")) && value != nil
		blocked := site{file: f, value: operation, obstacle: byOperation}
		switch {
		case sets && shape.terms && len(path) > len(ami) && hasPrefix(path, ami):
			now = now.withTerm(f, operation, path[len(ami):])
		case sets && slices.Equal(path, id) && value.Value != "":
			now = site{file: f, value: value}
		case sets && hasPrefix(ami, path):
			now = shape.siteIn(f, get(value, ami[len(path):]...))
		case s.dependsOn(path, now):
			now = blocked
		}
	}
	return now
}

func fieldOf(operation *yaml.Node) []string {
	return strings.Split(strings.TrimPrefix(scalar(operation, "path"), "/"), "/")
}

// nearImage reports whether a field holds the image of some kind of set, or lies beside it.
func nearImage(field []string) bool {
	for _, s := range shapes {
		if hasPrefix(s.path, field) || hasPrefix(field, s.path) {
			return true
		}
	}
	return false
}

// dependsOn reports whether a field holds the set's id, or is among the filters that an id would replace.
func (s set) dependsOn(field []string, now site) bool {
	shape := shapes[s.kind]
	return hasPrefix(shape.imagePath(), field) || hasPrefix(field, shape.path) && (now.key != nil || shape.terms)
}

func hasPrefix(path, prefix []string) bool {
	return len(prefix) <= len(path) && slices.Equal(path[:len(prefix)], prefix)
}
