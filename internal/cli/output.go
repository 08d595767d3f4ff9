package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/outputs"
	"github.com/planner/planner/internal/text/terminal"
)

func (a *app) outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print the cluster's addresses, IDs and ARNs",
		Long: "output prints the cluster's addresses, IDs and ARNs, as they are now. It prints no secret, and changes nothing. " +
			"With a name it prints only that value, and a list has an item on each line.",
		Example: "  planner output\n  planner output apiServer\n  planner output -o json",
		Args:    cobra.MaximumNArgs(1),
	}
	var in input
	in.clusterFlags(cmd)
	chosen := formatFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		found, err := c.Outputs(ctx)
		if err == nil && len(args) == 1 {
			found, err = found.Only(args[0])
		}
		switch {
		case err != nil:
			return err
		case *chosen == jsonFormat:
			return printJSON(a.stdout, found)
		case len(args) == 1:
			return a.printBare(found.Values[args[0]])
		}
		return a.printOutputs(found.Values)
	})
	return cmd
}

func (a *app) printBare(value outputs.Value) error {
	for _, item := range value.Items {
		if _, err := fmt.Fprintln(a.stdout, strings.TrimSuffix(item, "\n")); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printOutputs(values outputs.Set) error {
	t := newTable(a.stdout)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text := strings.TrimSuffix(strings.Join(values[name].Items, ", "), "\n")
		if breaks := strings.Count(text, "\n"); breaks > 0 {
			text = fmt.Sprintf("(%d lines, which `planner output %s` prints)", breaks+1, name)
		}
		t.row(terminal.Printable(name), terminal.Printable(text))
	}
	return t.Flush()
}
