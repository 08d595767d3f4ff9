package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/pki"
)

func (a *app) rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate KEYSET",
		Short: "Take a keyset's rotation one stage on: add, trust, promote, distrust",
		Long: "rotate takes a keyset's rotation one stage on, or finishes the stage that was cut short. " +
			"Each stage is planned first. Every stage except add replaces machines.\n" +
			"The keysets are " + strings.Join(pki.Rotatable, ", ") + ".",
		Example:   "  sudo planner rotate kubernetes-ca\n  sudo planner rotate etcd-ca --to distrust --yes",
		Args:      cobra.ExactArgs(1),
		ValidArgs: pki.Rotatable,
	}
	var in input
	var given consent
	in.clusterFlags(cmd)
	in.assetsFlag(cmd)
	in.forceDrainFlag(cmd)
	given.flags(cmd)
	a.eventsFlag(cmd)
	to := cmd.Flags().String("to", "", "go on through this stage: add, trust, promote or distrust")
	undo := cmd.Flags().Bool("undo", false, "go one stage back")
	cmd.MarkFlagsMutuallyExclusive("to", "undo")
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		goal, err := parseStage(*to)
		if err != nil {
			return err
		}
		defer outliveReader()()
		return c.Rotate(ctx, cluster.Rotation{Keyset: args[0], Goal: goal, Undo: *undo}, a.approval(given))
	})
	return cmd
}

// parseStage returns the stage that a keyset is at after the named step. After the last, it is at none again.
func parseStage(step string) (pki.Stage, error) {
	stage := pki.Stage(step)
	switch {
	case step == "distrust":
		return pki.None, nil
	case step == "" || (stage != pki.None && slices.Contains(pki.Stages, stage)):
		return stage, nil
	}
	return "", fmt.Errorf("--to: there is no stage %q; they are add, trust, promote and distrust", step)
}
