package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/userdata"
)

func (a *app) sshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh MACHINE [-- COMMAND...]",
		Short: "Open a shell on a machine, or run a command there",
		Long: "ssh opens a root shell on a machine, or runs a command there and exits with its status. " +
			"As with OpenSSH, the machine's shell reads the command.",
		Example: "  sudo planner ssh workers-1\n  sudo planner ssh workers-1 -- systemctl status kubelet",
		Args:    cobra.MinimumNArgs(1),
	}
	var in input
	in.clusterFlags(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		machine, err := c.Machine(ctx, args[0])
		if err != nil {
			return err
		}
		return a.runOn(ctx, machine, strings.Join(args[1:], " "), a.stdin)
	})
	return cmd
}

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs MACHINE",
		Short:   "Print a machine's boot log, or a systemd unit's",
		Example: "  sudo planner logs workers-1\n  sudo planner logs workers-1 --unit kubelet --follow",
		Args:    cobra.ExactArgs(1),
	}
	var in input
	in.clusterFlags(cmd)
	unit := cmd.Flags().StringP("unit", "u", "", "print this unit's journal; the machine must be running")
	follow := cmd.Flags().Bool("follow", false, "with --unit, keep printing")
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if *follow && *unit == "" {
			return errors.New("--follow needs --unit")
		}
		if *unit == "" {
			log, err := c.BootLog(ctx, args[0])
			fmt.Fprint(a.stdout, log)
			return err
		}
		machine, err := c.Machine(ctx, args[0])
		if err != nil {
			return err
		}
		command := "journalctl --no-pager --unit=" + userdata.ShellQuote(*unit)
		if *follow {
			command += " --follow"
		}
		return a.runOn(ctx, machine, command, nil)
	})
	return cmd
}

func (a *app) runOn(ctx context.Context, machine cluster.Machine, command string, stdin io.Reader) error {
	client, err := machine.Login(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	status, err := client.Run(ctx, command, stdin, a.stdout, a.stderr)
	switch {
	case ctx.Err() != nil:
		return exitCode(1)
	case err == nil && status != 0:
		return exitCode(status)
	}
	return err
}
