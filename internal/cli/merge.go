package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/userconfig"
	"github.com/planner/planner/internal/state/environment"
)

// mergeOptions are what the flags say about adding a context to the user's kubeconfig.
type mergeOptions struct {
	wanted  bool
	request userconfig.Merge
}

// flags comes after secretOutFlag.
func (m *mergeOptions) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&m.wanted, "merge", false,
		"add it to your own kubeconfig ($KUBECONFIG, or else ~/.kube/config) as the current context, or refresh it there")
	cmd.Flags().StringVar(&m.request.Context, "context", "", "with --merge, the context's name (default: the cluster's, or USER@CLUSTER)")
	cmd.Flags().BoolVar(&m.request.Force, "force", false, "with --merge, replace entries of that name that are not this cluster's")
	cmd.MarkFlagsMutuallyExclusive("merge", "out")
}

func (m *mergeOptions) check() error {
	if !m.wanted && (m.request.Context != "" || m.request.Force) {
		return errors.New("--context and --force need --merge")
	}
	return nil
}

func (a *app) mergeKubeconfig(c *cluster.Cluster, request userconfig.Merge) (err error) {
	if request.Owner, err = c.KubeconfigOwner(); err != nil {
		return err
	}
	files, err := userconfig.Find(a.fs, environment.Variables{})
	if err != nil {
		return err
	}
	merged, err := files.Merge(request)
	if errors.Is(err, userconfig.ErrTaken) {
		return fmt.Errorf("%w. Choose another name with --context, or replace it with --force", err)
	}
	if err != nil {
		return err
	}
	message := "Added the context %s to %s, and made it the current one.\n"
	if merged.Refreshed {
		message = "Refreshed the context %s in %s, and made it the current one.\n"
	}
	fmt.Fprintf(a.stderr, message, merged.Context, merged.Path)
	return nil
}

// removeContexts follows a destroy. The cluster is gone whatever becomes of them, so a failure is only a warning.
func (a *app) removeContexts(c *cluster.Cluster) {
	owner, ownerErr := c.KubeconfigOwner()
	files, findErr := userconfig.Find(a.fs, environment.Variables{})
	if ownerErr != nil || findErr != nil { // No merge can have succeeded either.
		return
	}
	removed, err := files.Remove(owner)
	if err != nil {
		a.warn("any context of this cluster stays in your kubeconfig: " + err.Error())
		return
	}
	if len(removed) > 0 {
		fmt.Fprintf(a.stderr, "Removed from your kubeconfig: %s.\n", strings.Join(removed, ", "))
	}
}
