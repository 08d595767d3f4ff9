package cli

import (
	"context"
	"errors"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/state/files"
)

const kubeconfigLife = 30 * 24 * time.Hour

func (a *app) kubeconfigCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print an administrator's kubeconfig, valid for 30 days; on EKS, one that logs in by your AWS credentials",
		Example: "  (umask 077; sudo planner kubeconfig >kubeconfig)",
		Args:    cobra.NoArgs,
	}
	in.clusterFlags(cmd)
	out := secretOutFlag(cmd)
	var login kubeapi.Login
	cmd.Flags().StringVar(&login.User, "user", "", "issue it to this user, who has only the rights that are bound to that name and to --group")
	cmd.Flags().StringArrayVar(&login.Groups, "group", nil, "with --user, a group that the user is in; repeatable")
	cmd.Flags().DurationVar(&login.Life, "ttl", kubeconfigLife, "how long it is valid; it cannot be revoked")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if login.Life <= 0 || (login.User == "" && len(login.Groups) > 0) {
			return errors.New("--ttl must be positive, and --group needs --user")
		}
		c, keeper, err := a.openKeys(cmd.Context(), &in)
		if err == nil && c.Spec.Provider.EKS != nil && (login.User != "" || cmd.Flags().Changed("ttl")) {
			err = errors.New("EKS logs people in by their AWS credentials; give the user an entry in provider.eks.access")
		}
		if err != nil {
			return err
		}
		config, err := keeper.kubeconfig(cmd.Context(), login)
		if err != nil {
			return err
		}
		return a.printSecret(config, *out)
	}
	return cmd
}

func (a *app) wireGuardCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "wireguard",
		Short:   "Print the administrator's WireGuard config, for a Hetzner cluster whose endpoint is wireguard",
		Example: "  planner wireguard --out edge.conf && sudo wg-quick up ./edge.conf",
		Args:    cobra.NoArgs,
	}
	in.clusterFlags(cmd)
	out := secretOutFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if spec, err := a.load(&in); err != nil {
			return err
		} else if h := spec.Spec.Provider.Hetzner; h == nil || h.Endpoint != nodeconfig.WireGuard {
			return errors.New("this is for a spec whose provider.hetzner.endpoint is wireguard")
		}
		c, err := a.openOwned(cmd.Context(), &in)
		if err != nil {
			return err
		}
		config, err := c.provider.(*hetznerProvider).adminPeer(cmd.Context())
		if err != nil {
			return err
		}
		return a.printSecret(config, *out)
	}
	return cmd
}

func secretOutFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("out", "", "write it to a file that only its owner can read, replacing the file")
}

func (a *app) printSecret(data []byte, path string) error {
	if path != "" {
		return files.WriteOutput(a.fs, path, data, 0o600)
	}
	_, err := a.stdout.Write(data)
	return err
}

// issueKubeconfig takes the name in the server's certificate, if that is not its URL's.
func issueKubeconfig(ctx context.Context, spec *models.Cluster, keys *store.Store, server, serverName string, login kubeapi.Login) ([]byte, error) {
	ca, err := pki.LoadSigner(ctx, keys, pki.ClusterCA)
	if err != nil {
		return nil, err
	}
	return kubeapi.Kubeconfig(spec.ShortName(), server, serverName, ca, login)
}
