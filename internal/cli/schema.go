package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/planner/planner/models"
	"github.com/planner/planner/models/reference"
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
			return printJSON(a.stdout, models.Schema())
		}
		_, err := io.WriteString(a.stdout, reference.Markdown())
		return err
	}
	return cmd
}
