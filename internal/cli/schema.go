package cli

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// schemaFile is hidden, so that `-f FOLDER` does not read it.
const schemaFile = ".planner.schema.json"

func (a *app) schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "schema",
		Short:   "Print the spec's JSON Schema, for editors, or its reference",
		Example: "  planner schema >" + schemaFile + "\n  planner schema -o markdown",
		Args:    cobra.NoArgs,
	}
	output := formatFlag(cmd, jsonFormat, markdownFormat)
	cmd.RunE = func(*cobra.Command, []string) error {
		if *output == jsonFormat {
			return printJSON(a.stdout, decode.SchemaOf[models.Cluster]())
		}
		r := reference{first: map[reflect.Type]string{}}
		r.out.WriteString(referenceIntro)
		r.section("", decode.SchemaOf[models.Cluster]())
		_, err := io.WriteString(a.stdout, r.out.String())
		return err
	}
	return cmd
}

const referenceIntro = `# Spec reference

<!-- Made by "make golden" from the tags of the spec's types. -->

[The spec](spec.md) says how a file is read. In the last column, *fixed* means refused once the cluster exists, and *machines* that the
running machines are [replaced](operations.md). The plan has the last word on any change.
`

// ownSections are the mappings that have a table of their own.
var ownSections = []string{
	"spec.provider.aws", "spec.provider.eks", "spec.provider.hetzner", "spec.network", "spec.kubernetes", "spec.nodeGroups[]", "spec.addons[]", "spec.flux",
}

// A reference is the schema as tables.
type reference struct {
	out strings.Builder
	// first says where each struct is spelt out.
	first map[reflect.Type]string
	later []func()
}

func (r *reference) section(path string, s *decode.Schema) {
	if path != "" {
		fmt.Fprintf(&r.out, "\n## %s\n", path)
	}
	r.out.WriteString("\n| Field | Default | Meaning | A change |\n|---|---|---|---|\n")
	r.rows(path, "", s)
	if len(r.later) > 0 {
		next := r.later[0]
		r.later = r.later[1:]
		next()
	}
}

func (r *reference) rows(section, parent string, s *decode.Schema) {
	for _, name := range s.Order {
		field, path := s.Properties[name], parent+name
		inner, meaning := field, field.Doc
		if field.Items != nil {
			inner, path = field.Items, path+"[]"
		} else if field.Source == nil && field.Others != nil && field.Others.Source != nil {
			inner, path = field.Others, path+".NAME"
		}
		if len(inner.Enum) > 0 {
			meaning += " One of `" + strings.Join(inner.Enum, "`, `") + "`."
		}
		full := strings.TrimPrefix(section+"."+path, ".")
		// Kubernetes documents its own types.
		isOurs := inner.Source != nil && !strings.HasPrefix(inner.Source.PkgPath(), "k8s.io/")
		if earlier := r.first[inner.Source]; earlier != "" {
			meaning, isOurs = meaning+" Its fields are those of `"+earlier+"`.", false
		} else if slices.Contains(ownSections, full) {
			r.later = append(r.later, func() { r.section(full, inner) })
			meaning, isOurs = meaning+" [Its fields](#"+strings.ToLower(strings.NewReplacer(".", "", "[]", "").Replace(full))+").", false
		}
		fmt.Fprintf(&r.out, "| `%s` | %s | %s | %s |\n", path, field.Default, meaning, field.Change)
		if isOurs {
			r.first[inner.Source] = full
			r.rows(section, path+".", inner)
		}
	}
}
