package input

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/finding"
)

// Decode fills the struct that target points to, by its json tags, and reports
// every unknown key and wrong value with its line.
//
// The YAML library's own decoder is not used because the target's type must
// decide what a scalar is: 012345678901 is an account id, not an octal number,
// and one string may stand for a list.
func (d Document) Decode(target any) error { return d.decode(target, true) }

// DecodeKnown is Decode for other projects' formats: it passes over unknown keys.
func (d Document) DecodeKnown(target any) error { return d.decode(target, false) }

func (d Document) decode(target any, strict bool) error {
	dec := decoder{file: d.File, strict: strict}
	dec.value(d.node, reflect.ValueOf(target).Elem(), "")
	return errors.Join(dec.errs...)
}

type decoder struct {
	file   string
	strict bool
	errs   []error
}

func (d *decoder) fail(node *yaml.Node, path, format string, args ...any) {
	const maxErrors = 20
	if len(d.errs) < maxErrors {
		d.errs = append(d.errs, &Error{File: d.file, Line: node.Line, Path: path, Message: fmt.Sprintf(format, args...)})
	}
}

func (d *decoder) value(node *yaml.Node, v reflect.Value, path string) {
	if node = resolve(node); isNull(node) {
		return
	}
	if _, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		d.scalar(node, v, path)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(node, v.Elem(), path)
	case reflect.Slice:
		items := elements(node)
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			d.value(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i))
		}
	case reflect.Struct, reflect.Map:
		d.mapping(node, v, path)
	default:
		d.scalar(node, v, path)
	}
}

func (d *decoder) mapping(node *yaml.Node, v reflect.Value, path string) {
	if node.Kind != yaml.MappingNode {
		d.fail(node, path, "expected keys and values here, such as `key: value`")
		return
	}
	var fields map[string][]int
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	} else {
		fields = fieldsOf(v.Type())
	}
	for _, e := range entries(node) {
		at := strings.TrimPrefix(path+"."+e.name(), ".")
		// Even an unknown key is checked: it may be a known one with a stray byte.
		if !d.decoded(e.key, at, e.name()) {
			continue
		}
		if v.Kind() == reflect.Map {
			d.visible(e.key, at, e.name())
			item := reflect.New(v.Type().Elem()).Elem()
			d.value(e.value, item, at)
			v.SetMapIndex(reflect.ValueOf(e.name()).Convert(v.Type().Key()), item)
		} else if index, ok := fields[e.name()]; ok {
			d.value(e.value, v.FieldByIndex(index), at)
		} else if d.strict && !holdsAnchors(e) {
			d.fail(e.key, at, "unknown key; %s", Suggest(e.name(), slices.Sorted(maps.Keys(fields))))
		}
	}
}

// holdsAnchors knows the keys that Compose (x-name) and GitLab (.name) have
// taught people to keep their anchors under.
func holdsAnchors(e entry) bool {
	return (strings.HasPrefix(e.name(), "x-") || strings.HasPrefix(e.name(), ".")) && hasAnchor(e.value)
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}

// decoded refuses text that lost a character to its encoding. Annotations are
// exempt: they are free text, and amiferry only looks for markers among them.
func (d *decoder) decoded(node *yaml.Node, path, text string) bool {
	if err := CheckValues(text); err != nil && !strings.Contains(path, "metadata.annotations.") {
		d.fail(node, path, "%v", err)
		return false
	}
	return true
}

// joiners are part of how Persian, Indic scripts and emoji are spelled.
var joiners = strings.NewReplacer("\u200c", "", "\u200d", "")

// visible refuses what a paste from a web page leaves in a value: it would
// look right and match nothing. Other projects' formats hold whole scripts.
func (d *decoder) visible(node *yaml.Node, path, text string) bool {
	text = joiners.Replace(text)
	hidden := d.strict && finding.Plain(text) != text
	if hidden {
		d.fail(node, path, "this has a line break or an invisible character inside; type it again on one line")
	}
	return !hidden
}

func fieldsOf(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = f.Index
		}
	}
	return fields
}

func (d *decoder) scalar(node *yaml.Node, v reflect.Value, path string) {
	if text := strings.TrimSpace(node.Value); node.Kind != yaml.ScalarNode {
		d.fail(node, path, "expected a single value here, not a list or a mapping")
	} else if d.decoded(node, path, text) && d.visible(node, path, text) {
		if err := setScalar(v, text); err != nil {
			d.fail(node, path, "%v", err)
		}
	}
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func setScalar(v reflect.Value, text string) error {
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		b, ok := booleans[strings.ToLower(text)]
		if !ok {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		v.SetBool(b)
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		v.SetInt(n)
	default:
		return fmt.Errorf("cannot read a value of type %s", v.Type())
	}
	return nil
}

// Suggest says which of the choices was probably meant, or lists them.
func Suggest(got string, choices []string) string {
	if best, ok := Closest(got, choices); ok {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// Closest returns the choice that got is probably a slip for, if there is one.
func Closest(got string, choices []string) (string, bool) {
	best, bestDistance := "", max(2, len(got)/3)+1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(got), strings.ToLower(choice)); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	return best, best != ""
}
