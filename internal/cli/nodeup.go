package cli

import (
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/planner/planner/internal/node/netpolicy"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/nodeup"
	"github.com/planner/planner/internal/providers/aws/ec2node"
)

func (a *app) nodeupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nodeup",
		Short:   "Make this machine a node (run by its user data)",
		Long:    "nodeup verifies this machine's node config, installs the pinned assets and runs kubeadm or k3s. A machine's user data starts it. It can be run again after any failure.",
		Example: "  sudo planner nodeup",
		Args:    cobra.NoArgs,
	}
	boot := cmd.PersistentFlags().String("boot-config", nodeconfig.BootPath, "the boot config that the user data wrote")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return nodeup.Run(cmd.Context(), nodeup.ThisMachine(a.stderr, ec2node.Cloud{}), *boot, slog.New(slog.NewTextHandler(a.stderr, nil)))
	}
	cmd.AddCommand(&cobra.Command{
		Use: "control", Hidden: true, Short: "Admit workers and find the members of etcd (run by systemd on a cloud's control planes)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return nodeup.Control(cmd.Context(), nodeup.ThisMachine(a.stderr, ec2node.Cloud{}), *boot, slog.New(slog.NewTextHandler(a.stderr, nil)))
		},
	}, &cobra.Command{
		Use:    "network",
		Hidden: true,
		Short:  "Connect this machine to the cluster's others (run by systemd on Hetzner)",
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return nodeup.Network(cmd.Context(), nodeup.ThisMachine(a.stderr, ec2node.Cloud{}), *boot, slog.New(slog.NewTextHandler(a.stderr, nil)))
		},
	}, &cobra.Command{
		Use: "registry-login", Hidden: true, Short: "Log in to ECR (run by the kubelet)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return nodeup.LogInToRegistry(cmd.Context(), nodeup.ThisMachine(a.stderr, ec2node.Cloud{}), a.stdin, a.stdout)
		},
	}, a.enforcePoliciesCommand(), closePodsCommand())
	return cmd
}

func (a *app) enforcePoliciesCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "enforce-policies SUBNET",
		Hidden: true,
		Short:  "Enforce NetworkPolicy for this machine's pods (run by systemd)",
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			subnet, err := parsePodSubnet(args[0])
			if err != nil {
				return err
			}
			log := slog.New(slog.NewTextHandler(a.stderr, nil))
			klog.SetSlogLogger(log) // a watch that fails has no caller to tell
			return nodeup.EnforcePolicies(cmd.Context(), nodeup.ThisMachine(a.stderr, ec2node.Cloud{}), subnet, log)
		},
	}
}

func closePodsCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "close-pods SUBNET",
		Hidden: true,
		Short:  "Block this machine's pods until their policies are known (run by systemd before the kubelet)",
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			subnet, err := parsePodSubnet(args[0])
			if err != nil {
				return err
			}
			return netpolicy.Close(subnet)
		},
	}
}

func parsePodSubnet(text string) (netip.Prefix, error) {
	subnet, err := netip.ParsePrefix(text)
	if err != nil || !subnet.Addr().Is4() {
		return subnet, fmt.Errorf("%q is not an IPv4 range, such as 10.244.1.0/24", text)
	}
	return subnet, nil
}
