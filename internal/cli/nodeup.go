package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"time"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/planner/planner/internal/node/netpolicy"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/nodeup"
)

func (a *app) thisMachine() nodeup.Machine { return nodeup.ThisMachine(a.stderr, nodeClouds()...) }

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.stderr, nil)) }

func (a *app) nodeupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodeup",
		Short: "Make this machine a node (run by its user data)",
		Long: "nodeup verifies this machine's node config, installs the pinned assets and runs kubeadm or k3s. " +
			"A machine's user data starts it. It can be run again after any failure.",
		Example: "  sudo planner nodeup",
		Args:    cobra.NoArgs,
	}
	boot := cmd.PersistentFlags().String("boot-config", nodeconfig.BootPath, "the boot config that the user data wrote")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		screen := nodeup.OpenConsole(afero.NewOsFs(), *boot)
		defer screen.Close()
		log := io.MultiWriter(a.stderr, screen)
		err := nodeup.Run(cmd.Context(), nodeup.ThisMachine(log, nodeClouds()...), *boot, slog.New(slog.NewTextHandler(log, nil)))
		if err != nil {
			screen.ReportFailure(time.Now(), err)
		}
		return err
	}
	cmd.AddCommand(
		serviceCommand("control", "Admit workers and find the members of etcd (run by systemd on a cloud's control planes)",
			func(ctx context.Context) error { return nodeup.Control(ctx, a.thisMachine(), *boot, a.logger()) }),
		serviceCommand("network", "Connect this machine to the cluster's others (run by systemd)",
			func(ctx context.Context) error { return nodeup.Network(ctx, a.thisMachine(), *boot, a.logger()) }),
		serviceCommand("snapshot", "Take or copy a snapshot of etcd, if one is due (run by systemd)",
			func(ctx context.Context) error { return nodeup.KeepSnapshots(ctx, a.thisMachine(), *boot, a.logger()) }),
		serviceCommand("serve-snapshots", "Let the other machines copy this one's sealed snapshots (run by systemd)",
			func(ctx context.Context) error { return nodeup.ServeSnapshots(ctx, a.thisMachine(), *boot, a.logger()) }),
		serviceCommand("registry-login", "Log in to the cloud's image registry (run by the kubelet)",
			func(ctx context.Context) error {
				return nodeup.LogInToRegistry(ctx, a.thisMachine(), a.stdin, a.stdout)
			}),
		subnetCommand("enforce-policies", "Enforce NetworkPolicy for this machine's pods (run by systemd)", a.enforcePolicies),
		subnetCommand("close-pods", "Block this machine's pods until their policies are known (run by systemd before the kubelet)",
			func(_ context.Context, subnet netip.Prefix) error { return netpolicy.Close(subnet) }),
	)
	return cmd
}

func (a *app) enforcePolicies(ctx context.Context, subnet netip.Prefix) error {
	log := a.logger()
	klog.SetSlogLogger(log) // A watch that fails has no caller to tell.
	return nodeup.EnforcePolicies(ctx, a.thisMachine(), subnet, log)
}

// serviceCommand returns one that a machine's own programs run, and that people have no use for.
func serviceCommand(name, short string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use:    name,
		Short:  short,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) },
	}
}

// subnetCommand is serviceCommand, with the range of the machine's pods as its argument.
func subnetCommand(name, short string, run func(context.Context, netip.Prefix) error) *cobra.Command {
	return &cobra.Command{
		Use:    name + " SUBNET",
		Short:  short,
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			subnet, err := netip.ParsePrefix(args[0])
			if err != nil || !subnet.Addr().Is4() {
				return fmt.Errorf("%q is not an IPv4 range, such as 10.244.1.0/24", args[0])
			}
			return run(cmd.Context(), subnet)
		},
	}
}
