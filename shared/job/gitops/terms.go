package gitops

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// idSeparator joins the ids of a class that has one for each architecture. They change together, or not at all.
const idSeparator = ","

const byOperation = "this operation of a patch depends on the image"

// siteInTerms finds a class's alias, or its ids. A class that also has other terms has no site.
func siteInTerms(f *file, list *yaml.Node) site {
	const architectures = 2
	terms := items(list)
	switch {
	case len(terms) > 0 && scalar(terms[0], "alias") != "":
		return site{file: f, value: get(terms[0], "alias")}
	case len(terms) == 0, len(terms) > architectures, slices.ContainsFunc(terms, func(term *yaml.Node) bool { return scalar(term, "id") == "" }):
		return site{}
	case len(terms) == 1:
		return site{file: f, value: get(terms[0], "id")}
	}
	return site{file: f, value: get(terms[0], "id"), second: get(terms[1], "id"), secondIn: f}
}

// withTerm is a class's site once a JSON patch has set one of its terms, or a field of one.
func (s site) withTerm(f *file, operation *yaml.Node, field []string) site {
	value := get(operation, "value")
	if len(field) == 1 {
		value = siteInTerms(f, value).value
	} else if !slices.Contains([]string{"alias", "id"}, field[1]) {
		value = nil
	}
	switch inserts := len(field) == 1 && scalar(operation, "op") == "add" && strings.HasPrefix(scalar(value), "ami-"); {
	case scalar(value) == "", inserts:
	case field[0] == "0" && s.obstacle != "":
		return site{file: f, value: value}
	case field[0] == "0":
		s.file, s.value = f, value
		return s
	case field[0] == "1" && s.exists():
		s.secondIn, s.second = f, value
		return s
	}
	return site{file: f, value: operation, obstacle: byOperation}
}

// parts gives a site for each id, or for the alias.
func (s site) parts() []site {
	if s.second == nil {
		return []site{s}
	}
	return []site{{file: s.file, value: s.value}, {file: s.secondIn, value: s.second}}
}

// checkEachID requires a marked line for each of an object's ids.
func checkEachID(o Object, lines []*lineEdit) error {
	ids := strings.Split(o.To, idSeparator)
	for i, id := range ids {
		// Two ids on one line would have only one edited.
		if len(ids) > 1 && !slices.ContainsFunc(lines, func(l *lineEdit) bool { return l.now == id }) {
			return fmt.Errorf("%s marks only one id of %s; give %s a line of its own, with the same marker", lines[0].Place, o.Name, strings.Split(o.From, idSeparator)[i])
		}
	}
	return nil
}
