// Package reference renders the manual's reference of the spec from the tags of the spec's types.
package reference

import (
	_ "embed" // The introduction is a Markdown file.
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

//go:embed introduction.md
var introduction string

// A section is a mapping of the spec that has a table of its own.
type section struct {
	path   string
	schema *decode.Schema
}

type renderer struct {
	out strings.Builder
	// listedAt has the path at which each struct's fields were first listed.
	listedAt map[reflect.Type]string
	// sections grows as the rows that link to them are written.
	sections []section
}

// Markdown returns the reference.
func Markdown() string {
	r := renderer{listedAt: map[reflect.Type]string{}, sections: []section{{schema: decode.SchemaOf[models.Cluster]()}}}
	r.out.WriteString(introduction)
	for len(r.sections) > 0 {
		next := r.sections[0]
		r.sections = r.sections[1:]
		if next.path != "" {
			fmt.Fprintf(&r.out, "\n## %s\n", next.path)
		}
		r.out.WriteString("\n| Field | Default | Meaning | If you change it |\n|---|---|---|---|\n")
		r.rows(next.path, "", next.schema)
	}
	return r.out.String()
}

// rows writes a row for each field of a mapping, and after it the rows of that field's own fields.
func (r *renderer) rows(sectionPath, prefix string, mapping *decode.Schema) {
	for _, name := range mapping.Order {
		field := mapping.Properties[name]
		element, suffix := elementOf(field)
		path := prefix + name + suffix
		fullPath := strings.TrimPrefix(sectionPath+"."+path, ".")

		meaning := field.Doc
		switch {
		case len(element.Enum) == 1:
			meaning += " It must be `" + element.Enum[0] + "`."
		case len(element.Enum) > 1:
			meaning += " The choices are `" + strings.Join(element.Enum, "`, `") + "`."
		}
		// Kubernetes documents its own types.
		listFields := element.Source != nil && !strings.HasPrefix(element.Source.PkgPath(), "k8s.io/")
		switch {
		case r.listedAt[element.Source] != "":
			meaning += " It has the same fields as `" + r.listedAt[element.Source] + "`."
			listFields = false
		case hasSection(fullPath, element):
			meaning += " See [its fields](#" + anchor(fullPath) + ")."
			r.sections = append(r.sections, section{path: fullPath, schema: element})
			listFields = false
		}
		fmt.Fprintf(&r.out, "| `%s` | %s | %s | %s |\n", path, field.Default, meaning, field.Change)
		if listFields {
			r.listedAt[element.Source] = fullPath
			r.rows(sectionPath, path+".", element)
		}
	}
}

// elementOf returns what a list, or a map of structs, holds, and what stands for an element in a path. Any other field is its own element.
func elementOf(field *decode.Schema) (element *decode.Schema, suffix string) {
	switch {
	case field.Items != nil:
		return field.Items, "[]"
	case field.Source == nil && field.Others != nil && field.Others.Source != nil:
		return field.Others, ".NAME"
	}
	return field, ""
}

// hasSection reports whether a mapping gets a table of its own. A provider's settings do unless they are few.
func hasSection(path string, mapping *decode.Schema) bool {
	const fewFields = 5
	if name, ok := strings.CutPrefix(path, "spec.provider."); ok {
		return !strings.Contains(name, ".") && len(mapping.Order) > fewFields
	}
	return slices.Contains([]string{"spec.network", "spec.kubernetes", "spec.nodeGroups[]", "spec.addons[]", "spec.flux"}, path)
}

func anchor(heading string) string {
	return strings.ToLower(strings.NewReplacer(".", "", "[]", "").Replace(heading))
}
