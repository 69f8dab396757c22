package main

import (
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding/explain"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

// marker starts the generated part of a page. What is above it is written by hand.
const marker = "<!-- The rest of this page is generated from the code by make docs. -->\n"

func TestReferenceIsCurrent(t *testing.T) {
	schema := schemaOf(reflect.TypeFor[config.Config](), "")
	schema.Dialect, schema.Description = "http://json-schema.org/draft-07/schema#", "amiferry.yaml"
	schema.Patterns = json.RawMessage(`{"^(x-|\\.)": {"description": "A place for anchors."}}`)
	schemaJSON, err := json.MarshalIndent(schema, "", "  ")
	programs.Must(t, err)
	for name, generated := range map[string]string{
		"reference/cli.md": cliReference(t), "reference/reasons.md": reasonReference(t), "amiferry.schema.json": string(schemaJSON) + "\n",
		"reference/configuration.md": "\n## Keys\n\n| key | type | meaning |\n|---|---|---|\n" + keyRows(schema, ""),
	} {
		path := filepath.Join(programs.Root(t), "docs", name)
		have, _ := os.ReadFile(path)
		if intro, _, _ := strings.Cut(string(have), marker); strings.HasSuffix(name, ".md") {
			generated = intro + marker + generated
		}
		if *update {
			programs.Must(t, os.WriteFile(path, []byte(generated), 0o644))
		} else if string(have) != generated {
			t.Errorf("docs/%s is out of date; run make docs", name)
		}
	}
}

func cliReference(t *testing.T) string {
	root := (&app{}).rootCommand()
	var b strings.Builder
	fmt.Fprintf(&b, "\n## Flags of every command\n\n```\n%s```\n", root.PersistentFlags().FlagUsages())
	common := commonFlags(root)
	fmt.Fprintf(&b, "\n## Flags of many commands\n\nEach command's first line lists those that it takes.\n\n```\n%s```\n", common.FlagUsages())
	for _, cmd := range root.Commands() {
		if cmd.Example == "" {
			t.Errorf("%s --help has no example", cmd.Name())
		}
		synopsis, own := cmd.UseLine(), pflag.NewFlagSet("", pflag.ContinueOnError)
		cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
			if c := common.Lookup(f.Name); c != nil && meaningOf(c) == meaningOf(f) {
				synopsis += " [--" + f.Name + "]"
			} else {
				own.AddFlag(f)
			}
		})
		fmt.Fprintf(&b, "\n## %s\n\n%s.\n\n```\n%s\n", cmd.Name(), cmd.Short, synopsis)
		for _, part := range []string{cmd.Long, own.FlagUsages(), "Examples:\n" + cmd.Example} {
			if part != "" {
				fmt.Fprintf(&b, "\n%s\n", strings.TrimRight(part, "\n"))
			}
		}
		b.WriteString("```\n")
	}
	return b.String()
}

// commonFlags are those that mean the same in four commands or more.
func commonFlags(root *cobra.Command) *pflag.FlagSet {
	common, uses := pflag.NewFlagSet("", pflag.ContinueOnError), map[[4]string]int{}
	for _, cmd := range root.Commands() {
		cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
			if uses[meaningOf(f)]++; uses[meaningOf(f)] == 4 {
				common.AddFlag(f)
			}
		})
	}
	return common
}

func meaningOf(f *pflag.Flag) [4]string { return [4]string{f.Name, f.Shorthand, f.Usage, f.DefValue} }

func reasonReference(t *testing.T) string {
	categories, err := explain.All()
	programs.Must(t, err)
	var b strings.Builder
	for _, c := range categories {
		fmt.Fprintf(&b, "\n## %s\n\nCategory `%s`.\n\n| reason | cause | cure |\n|---|---|---|\n", c.Title, c.Name)
		for _, e := range c.Reasons {
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", e.Reason, e.Cause, e.Cure)
		}
	}
	return b.String()
}

// schema is a JSON Schema.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type"`
	Enum        []string           `json:"enum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    json.RawMessage    `json:"patternProperties,omitempty"`
	Additional  json.RawMessage    `json:"additionalProperties,omitempty"`

	label string
	order []string
}

func schemaOf(t reflect.Type, enum string) *schema {
	if t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return &schema{Type: "string", label: "duration"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), enum)
	case reflect.Bool:
		return &schema{Type: "boolean", label: "boolean"}
	case reflect.Int:
		return &schema{Type: "integer", label: "number"}
	case reflect.Slice:
		return &schema{Type: "array", label: "list", Items: schemaOf(t.Elem(), enum)}
	case reflect.Map:
		return &schema{Type: "object", label: "map", Additional: json.RawMessage(`{"type": "string"}`)}
	case reflect.String:
		s := &schema{Type: "string", label: "string", Enum: strings.FieldsFunc(enum, func(r rune) bool { return r == ',' })}
		if t == reflect.TypeFor[config.Kind]() {
			for _, traits := range kind.All {
				s.Enum = append(s.Enum, traits.Name)
			}
		}
		return s
	}
	s := &schema{Type: "object", Properties: map[string]*schema{}, Additional: json.RawMessage("false")}
	for _, field := range slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous || f.Tag.Get("json") == "-" }) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		s.Properties[name], s.order = schemaOf(field.Type, field.Tag.Get("enum")), append(s.order, name)
		if s.Properties[name].Description = field.Tag.Get("doc"); field.Tag.Get("required") != "" {
			s.Required = append(s.Required, name)
		}
		if more := field.Tag.Get("cluster"); more != "" && t == reflect.TypeFor[config.Cluster]() {
			s.Properties[name].Description += " " + more
		}
	}
	return s
}

func keyRows(s *schema, prefix string) (rows string) {
	for _, name := range s.order {
		p := s.Properties[name]
		label, meaning := p.label, strings.NewReplacer("<", "&lt;", "*", `\*`).Replace(p.Description)
		if len(p.Enum) > 0 {
			label = strings.Join(p.Enum, ", ")
		}
		if slices.Contains(s.Required, name) {
			meaning = "Required. " + meaning
		}
		rows += fmt.Sprintf("| `%s%s` | %s | %s |\n", prefix, name, label, meaning) + keyRows(p, prefix+name+".")
		if p.Items != nil {
			rows += keyRows(p.Items, prefix+name+"[].")
		}
	}
	return rows
}
