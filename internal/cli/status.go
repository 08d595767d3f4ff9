package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/cni"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster's machines, with their Nodes, networks and CNI plugins",
		Example: "  sudo planner status",
		Args:    cobra.NoArgs,
	}
	var in input
	in.clusterFlags(cmd)
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		if *output == jsonFormat {
			return printJSON(a.stdout, status)
		}
		return a.printStatus(status)
	})
	return cmd
}

// A table prints aligned rows, with a dash for an empty cell.
type table struct{ *tabwriter.Writer }

func newTable(out io.Writer) table { return table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	for i := range cells {
		cells[i] = cmp.Or(cells[i], "-")
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

func (a *app) printStatus(status cluster.Status) error {
	t := newTable(a.stdout)
	t.row("Cluster:", status.Cluster)
	if status.Stopped {
		t.row("State:", "stopped; `planner apply` starts it")
	}
	if status.Store != "" {
		t.row("Store:", status.Store)
	}
	if status.ServerError != "" {
		status.Server += " (unreachable: " + status.ServerError + ")"
	}
	t.row("API server:", status.Server)
	if taken := status.LastSnapshot; !taken.IsZero() {
		t.row("Last snapshot:", duration.HumanDuration(time.Since(taken))+" ago")
	}

	t.row("\nMACHINE", "GROUP", "ROLE", "STATE", "ADDRESS", "NODE", "VERSION", "CERTIFICATES END")
	for _, m := range status.Machines {
		t.row(m.Name, m.Group, string(m.Role), m.State, addressesOf(m), m.Node, m.Version, day(m.CertificatesExpire))
	}
	if len(status.Keysets) > 0 {
		t.row("\nKEYSET", "ROTATION", "ENDS")
	}
	for _, keyset := range status.Keysets {
		t.row(keyset.Name, string(keyset.Stage), day(keyset.Expires))
	}
	if len(status.Roles) > 0 {
		t.row("\nSERVICE ACCOUNT", "ROLE")
	}
	for _, role := range status.Roles {
		t.row(role.ServiceAccount, role.ARN)
	}
	if len(status.Addons) > 0 {
		t.row("\nADD-ON", "VERSION", "STATE", "ISSUES")
	}
	for _, addon := range status.Addons {
		t.row(addon.Name, addon.Version, addon.State, strings.Join(addon.Issues, "; "))
	}
	a.addNetworks(t, status.Machines)
	return t.Flush()
}

func addressesOf(m cluster.MachineStatus) string {
	text := ""
	if m.Address.IsValid() {
		text = m.Address.String()
	}
	if m.PublicAddress.IsValid() {
		text += " (" + m.PublicAddress.String() + ")"
	}
	return text
}

func day(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.DateOnly)
}

// addNetworks adds a row for each machine whose CNI has been looked at.
func (a *app) addNetworks(t table, all []cluster.MachineStatus) {
	probed := slices.DeleteFunc(slices.Clone(all), func(m cluster.MachineStatus) bool { return m.CNI == nil && m.CNIError == "" })
	if len(probed) > 0 {
		t.row("\nMACHINE", "NETWORKS", "CNI PLUGINS")
	}
	for _, m := range probed {
		if m.CNI == nil {
			t.row(m.Name, "", "unreadable: "+m.CNIError)
			continue
		}
		var modes []string
		for _, network := range m.CNI.Networks {
			modes = append(modes, network.Mode)
		}
		t.row(m.Name, cmp.Or(strings.Join(modes, ", "), "not detected"), pluginsByVersion(m.CNI.Plugins))
		for _, problem := range slices.Concat(m.CNI.Errors, m.CNI.Warnings) {
			a.warn(m.Name + ": " + problem)
		}
	}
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
