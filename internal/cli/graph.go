package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/text/diagram"
)

func (a *app) graphCommand() *cobra.Command {
	in := input{offline: true}
	cmd := &cobra.Command{
		Use:     "graph",
		Short:   "Print the tasks and their edges, for Graphviz or Mermaid",
		Example: "  planner graph | dot -Tsvg >graph.svg\n  planner graph -o mermaid",
		Args:    cobra.NoArgs,
	}
	in.specFlag(cmd)
	output := formatFlag(cmd, dotFormat, mermaidFormat)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.open(cmd.Context(), &in)
		if err != nil {
			return err
		}
		model, err := c.model()
		if err != nil {
			return err
		}
		tasks, err := model.Graph.Nodes()
		if err != nil {
			return err
		}
		var text string
		if *output == mermaidFormat {
			text = diagram.Mermaid(tasks)
		} else if text, err = diagram.DOT(c.name(), tasks); err != nil {
			return err
		}
		_, err = fmt.Fprint(a.stdout, text)
		return err
	}
	return cmd
}
