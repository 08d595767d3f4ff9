package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/text/diagram"
)

func (a *app) graphCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "graph",
		Short:   "Print the tasks and their edges, for Graphviz or Mermaid",
		Example: "  planner graph | dot -Tsvg >graph.svg\n  planner graph -o mermaid",
		Args:    cobra.NoArgs,
	}
	in := input{options: cluster.Options{Offline: true}}
	in.specFlags(cmd)
	output := formatFlag(cmd, dotFormat, mermaidFormat)
	cmd.RunE = a.withCluster(&in, func(_ context.Context, c *cluster.Cluster, _ []string) error {
		tasks, err := c.Tasks()
		if err != nil {
			return err
		}
		if *output == mermaidFormat {
			_, err = fmt.Fprint(a.stdout, diagram.Mermaid(tasks))
			return err
		}
		text, err := diagram.DOT(c.Name(), tasks)
		if err != nil {
			return err
		}
		_, err = fmt.Fprint(a.stdout, text)
		return err
	})
	return cmd
}
