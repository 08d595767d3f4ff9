package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/kubeapi"
	"github.com/planner/planner/internal/nodeconfig"
	"github.com/planner/planner/internal/rollout"
)

const statusLimit = 5 * time.Second

type clusterStatus struct {
	FormatVersion int    `json:"formatVersion"`
	Cluster       string `json:"cluster"`
	Store         string `json:"store"`
	Server        string `json:"server"`
	// ServerError is why the API server did not answer.
	ServerError string          `json:"serverError,omitempty"`
	Machines    []machineStatus `json:"machines"`
}

type machineStatus struct {
	Name    string          `json:"name"`
	Group   string          `json:"group"`
	Role    nodeconfig.Role `json:"role"`
	State   string          `json:"state"`
	Address netip.Addr      `json:"address"`
	// PID is that of its init, on this host.
	PID     int    `json:"pid,omitempty"`
	Node    string `json:"node,omitempty"`
	Version string `json:"version,omitempty"`
}

func (a *app) statusCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{Use: "status", Short: "Show the cluster's machines and their Nodes", Example: "  sudo planner status", Args: cobra.NoArgs}
	in.clusterFlags(cmd)
	output := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.openOwned(cmd.Context(), &in)
		if err != nil {
			return err
		}
		status, err := c.status(cmd.Context())
		if err != nil {
			return err
		}
		if *output == jsonFormat {
			encoder := json.NewEncoder(a.stdout)
			encoder.SetIndent("", "  ")
			return encoder.Encode(status)
		}
		return a.printStatus(status)
	}
	return cmd
}

func (c *cluster) status(ctx context.Context) (clusterStatus, error) {
	server, ca, err := c.Server(ctx)
	if err != nil {
		return clusterStatus{}, err
	}
	status := clusterStatus{FormatVersion: 1, Cluster: c.name(), Store: c.Store.String(), Server: server, Machines: []machineStatus{}}
	config, err := kubeapi.Config(server, ca)
	if err != nil {
		return status, err
	}
	api, err := kubeapi.Connect(config)
	if err != nil {
		return status, err
	}
	bounded, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	nodes, err := api.Nodes(bounded)
	if err != nil {
		status.ServerError = err.Error()
	}

	all, err := c.Host.Machines(ctx)
	for _, m := range all {
		row := machineStatus{Name: m.Name, Group: m.Group, Role: m.Role, State: string(m.Phase), Address: m.Address, PID: m.PID}
		if m.Phase == rollout.Joined {
			row.State = "running"
		}
		if !m.Running && (m.Phase.MayBeNode() || m.Phase == rollout.Booting) {
			row.State = "stopped"
		}
		if node, ok := nodes[m.Name]; ok {
			row.Node, row.Version = node.Status, node.Version
		}
		status.Machines = append(status.Machines, row)
	}
	return status, err
}

func (a *app) printStatus(status clusterStatus) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Cluster:\t%s\nStore:\t%s\nAPI server:\t%s", status.Cluster, status.Store, status.Server)
	if status.ServerError != "" {
		fmt.Fprintf(table, " (unreachable: %s)", status.ServerError)
	}
	fmt.Fprint(table, "\n\nMACHINE\tGROUP\tROLE\tSTATE\tADDRESS\tNODE\tVERSION\n")
	for _, m := range status.Machines {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", m.Name, m.Group, m.Role, m.State, m.Address, cmp.Or(m.Node, "-"), cmp.Or(m.Version, "-"))
	}
	return table.Flush()
}
