package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/models"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
)

const statusLimit = 5 * time.Second

type clusterStatus struct {
	FormatVersion int    `json:"formatVersion"`
	Cluster       string `json:"cluster"`
	Store         string `json:"store,omitempty"`
	Server        string `json:"server"`
	// ServerError is why the API server did not answer.
	ServerError  string          `json:"serverError,omitempty"`
	Machines     []machineStatus `json:"machines"`
	Roles        []roleStatus    `json:"roles,omitempty"`
	Keysets      []keysetStatus  `json:"keysets,omitempty"`
	LastSnapshot time.Time       `json:"lastSnapshot,omitzero"`
}

type roleStatus struct {
	ServiceAccount string `json:"serviceAccount"`
	ARN            string `json:"arn"`
}

type machineStatus struct {
	Name          string          `json:"name"`
	Group         string          `json:"group,omitempty"`
	Role          nodeconfig.Role `json:"role,omitempty"`
	State         string          `json:"state,omitempty"`
	Address       netip.Addr      `json:"address,omitzero"`
	PublicAddress netip.Addr      `json:"publicAddress,omitzero"`
	// PID is that of its init, on this host.
	PID     int    `json:"pid,omitempty"`
	Node    string `json:"nodeStatus,omitempty"`
	Version string `json:"kubernetesVersion,omitempty"`
	// CertificatesExpire is set for a control plane.
	CertificatesExpire time.Time `json:"certificatesExpire,omitzero"`
	// CNIError is why a running machine's networks and plugins could not be read.
	CNI      *cni.Fingerprint `json:"cni,omitempty"`
	CNIError string           `json:"cniError,omitempty"`
}

func stateOf(phase rollout.Phase, running bool) string {
	if !running && (phase.MayBeNode() || phase == rollout.Booting) {
		return "stopped"
	} else if phase == rollout.Joined {
		return "running"
	}
	return string(phase)
}

func (a *app) statusCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{Use: "status", Short: "Show the cluster's machines, with their Nodes, networks and CNI plugins", Example: "  sudo planner status", Args: cobra.NoArgs}
	in.clusterFlags(cmd)
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.openOwned(cmd.Context(), &in)
		if err != nil {
			return err
		}
		status, err := c.status(cmd.Context())
		if keeper, hasKeys := c.provider.(keyKeeper); hasKeys && err == nil {
			err = status.readStore(cmd.Context(), keeper.keys())
		}
		if err != nil {
			return err
		}
		if *output == jsonFormat {
			return printJSON(a.stdout, status)
		}
		return a.printStatus(status)
	}
	return cmd
}

// askServer returns a status with no machines yet, and the Nodes if the server answers.
func askServer(ctx context.Context, spec *models.Cluster, config *rest.Config) (status clusterStatus, nodes map[string]kubeapi.Node) {
	status = clusterStatus{FormatVersion: 1, Cluster: spec.Metadata.Name, Server: config.Host, Machines: []machineStatus{}}
	ctx, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	api, err := kubeapi.Connect(config)
	if err == nil {
		nodes, err = api.Nodes(ctx)
	}
	if err != nil {
		status.ServerError = err.Error()
	}
	return status, nodes
}

func (a *app) printStatus(status clusterStatus) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if row("Cluster:", status.Cluster); status.Store != "" {
		row("Store:", status.Store)
	}
	if status.ServerError != "" {
		status.Server += " (unreachable: " + status.ServerError + ")"
	}
	row("API server:", status.Server)
	if taken := status.LastSnapshot; !taken.IsZero() {
		row("Last snapshot:", duration.HumanDuration(time.Since(taken))+" ago")
	}
	row("\nMACHINE", "GROUP", "ROLE", "STATE", "ADDRESS", "NODE", "VERSION", "CERTIFICATES END")
	for _, m := range status.Machines {
		address, _ := m.Address.MarshalText() // empty if there is none
		if m.PublicAddress.IsValid() {
			address = fmt.Appendf(address, " (%s)", m.PublicAddress)
		}
		row(m.Name, m.Group, string(m.Role), m.State, string(address), m.Node, m.Version, day(m.CertificatesExpire))
	}
	if len(status.Keysets) > 0 {
		row("\nKEYSET", "ROTATION", "ENDS")
	}
	for _, keyset := range status.Keysets {
		row(keyset.Name, string(keyset.Stage), day(keyset.Expires))
	}
	if len(status.Roles) > 0 {
		row("\nSERVICE ACCOUNT", "ROLE")
	}
	for _, role := range status.Roles {
		row(role.ServiceAccount, role.ARN)
	}
	probed := slices.DeleteFunc(slices.Clone(status.Machines), func(m machineStatus) bool { return m.CNI == nil && m.CNIError == "" })
	if len(probed) > 0 {
		row("\nMACHINE", "NETWORKS", "CNI PLUGINS")
	}
	for _, m := range probed {
		if m.CNI == nil {
			row(m.Name, "", "unreadable: "+m.CNIError)
			continue
		}
		var modes []string
		for _, network := range m.CNI.Networks {
			modes = append(modes, network.Mode)
		}
		row(m.Name, cmp.Or(strings.Join(modes, ", "), "not detected"), pluginsByVersion(m.CNI.Plugins))
		for _, problem := range slices.Concat(m.CNI.Errors, m.CNI.Warnings) {
			a.warn(m.Name + ": " + problem)
		}
	}
	return table.Flush()
}

func pluginsByVersion(plugins []cni.Plugin) string {
	names := map[string][]string{}
	for _, plugin := range plugins {
		version := cmp.Or(plugin.Version, "unknown")
		names[version] = append(names[version], plugin.Name)
	}
	var groups []string
	for _, version := range slices.Sorted(maps.Keys(names)) {
		groups = append(groups, version+": "+strings.Join(names[version], ", "))
	}
	return strings.Join(groups, "; ")
}
