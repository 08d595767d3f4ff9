package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/models"
)

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render Spec | UserData/GROUP | NodeupConfig/GROUP",
		Short:   "Print the spec merged with its bases, or a group's user data or node config as its machines read it",
		Example: "  planner render -f prod/cluster.yaml Spec\n  planner render --offline -f cluster.yaml UserData/workers",
		Args:    cobra.ExactArgs(1),
	}
	var in input
	in.modelFlags(cmd)
	in.offlineFlag(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if strings.EqualFold(args[0], "Spec") {
			return a.renderSpec(c.Spec)
		}
		text, exact, err := c.Render(ctx, engine.Address(args[0]))
		if err != nil {
			return err
		}
		if !exact {
			a.warn("this is a preview, with stand-ins for what is not known until apply")
		}
		_, err = fmt.Fprint(a.stdout, text)
		return err
	})
	return cmd
}

// renderSpec keeps the paths relative. Plans and node configs hold them as they are spelt, so absolute ones would be a change.
func (a *app) renderSpec(spec *models.Cluster) error {
	text, warnings, err := spec.InputYAML()
	if err != nil {
		return err
	}
	a.warn(warnings...)
	var heading string
	if dir := filepath.ToSlash(filepath.Clean(spec.Dir)); dir != "." {
		heading = fmt.Sprintf("# Relative paths start at the folder %q, so save this file there.\n", dir)
	}
	_, err = fmt.Fprint(a.stdout, heading, string(text))
	return err
}
