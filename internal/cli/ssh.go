package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/text/decode"
)

func (a *app) sshCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "ssh MACHINE [-- COMMAND...]",
		Short:   "Open a shell on a machine, or run a command there",
		Long:    "ssh opens a root shell on a machine, or runs a command there and exits with its status. As with OpenSSH, the machine's shell reads the command.",
		Example: "  sudo planner ssh workers-1\n  sudo planner ssh workers-1 -- systemctl status kubelet",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.openMachine(cmd.Context(), &in, args[0])
			if err != nil {
				return err
			}
			return a.runOn(cmd.Context(), c, args[0], strings.Join(args[1:], " "), a.stdin)
		},
	}
	in.clusterFlags(cmd)
	return cmd
}

func (a *app) logsCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "logs MACHINE",
		Short:   "Print a machine's boot log, or a systemd unit's",
		Example: "  sudo planner logs workers-1\n  sudo planner logs workers-1 --unit kubelet --follow",
		Args:    cobra.ExactArgs(1),
	}
	in.clusterFlags(cmd)
	unit := cmd.Flags().StringP("unit", "u", "", "print this unit's journal; the machine must be running")
	follow := cmd.Flags().Bool("follow", false, "with --unit, keep printing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *follow && *unit == "" {
			return errors.New("--follow needs --unit")
		}
		c, err := a.openMachine(cmd.Context(), &in, args[0])
		if err != nil {
			return err
		}
		if *unit != "" {
			command := "journalctl --no-pager --unit=" + userdata.ShellQuote(*unit)
			if *follow {
				command += " --follow"
			}
			return a.runOn(cmd.Context(), c, args[0], command, nil)
		}
		log, err := c.bootLog(cmd.Context(), args[0])
		fmt.Fprint(a.stdout, log)
		return err
	}
	return cmd
}

// openMachine opens the cluster, and checks that it has the machine.
func (a *app) openMachine(ctx context.Context, in *input, name string) (loginKeeper, error) {
	if spec, err := a.load(in); err == nil && spec.Spec.Provider.AWSSettings() != nil {
		return nil, errors.New("planner has no login of its own on EC2; `planner status` lists the machines, which take the spec's SSH key")
	}
	c, _, err := a.openKeys(ctx, in)
	if err != nil {
		return nil, err
	}
	keeper := c.provider.(loginKeeper)
	hosts, err := keeper.hosts(ctx)
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, fmt.Errorf("the cluster %s has no machines; `planner apply` makes them", c.name())
	case !slices.Contains(names, name):
		return nil, fmt.Errorf("the cluster %s has no machine %q; %s", c.name(), name, decode.Suggest(name, names...))
	}
	return keeper, nil
}

func (a *app) runOn(ctx context.Context, c loginKeeper, machine, command string, stdin io.Reader) error {
	client, err := c.login(ctx, machine)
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
