package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/state/files"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print an administrator's kubeconfig, valid for 30 days; on EKS, one that logs in by your AWS credentials",
		Example: "  sudo planner kubeconfig --merge\n  (umask 077; sudo planner kubeconfig >kubeconfig)",
		Args:    cobra.NoArgs,
	}
	var in input
	var login kubeapi.Login
	in.clusterFlags(cmd)
	out := secretOutFlag(cmd)
	var merge mergeOptions
	merge.flags(cmd)
	cmd.Flags().StringVar(&login.User, "user", "",
		"issue it to this user, who has only the rights that are bound to that name and to --group")
	cmd.Flags().StringArrayVar(&login.Groups, "group", nil, "with --user, a group that the user is in; repeatable")
	life := cmd.Flags().Duration("ttl", cluster.KubeconfigLife, "how long it is valid; it cannot be revoked")
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		if *life <= 0 || (login.User == "" && len(login.Groups) > 0) {
			return errors.New("--ttl must be positive, and --group needs --user")
		}
		if err := merge.check(); err != nil {
			return err
		}
		if cmd.Flags().Changed("ttl") {
			login.Life = *life
		}
		config, err := c.Kubeconfig(ctx, login)
		if err != nil {
			return err
		}
		if merge.wanted {
			merge.request.Kubeconfig, merge.request.User = config, login.User
			return a.mergeKubeconfig(c, merge.request)
		}
		return a.printSecret(config, *out)
	})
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
