package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/planner/planner/internal/fleet"
	"github.com/planner/planner/internal/text/terminal"
)

func (a *app) fleetStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status DIR",
		Short:   "Show a line for each cluster, with its Nodes, versions, certificates and last snapshot",
		Example: "  planner fleet status clusters -l env=prod",
		Args:    cobra.ExactArgs(1),
	}
	var in fleetInput
	in.fleetFlags(cmd)
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f, err := a.openFleet(args[0], &in, a.newFleetLog())
		if err != nil {
			return err
		}
		a.warn(f.Warnings...)
		statuses := f.Status(cmd.Context())
		if *output == jsonFormat {
			err = printJSON(a.stdout, f.StatusDocument(statuses))
		} else {
			err = a.printFleetStatus(statuses)
		}
		failed := slices.DeleteFunc(slices.Clone(statuses), func(s fleet.Status) bool { return s.Failure == nil })
		if err != nil || len(failed) == 0 {
			return err
		}
		return fmt.Errorf("the status of %d of %d clusters could not be read", len(failed), len(statuses))
	}
	return cmd
}

func (a *app) printFleetStatus(statuses []fleet.Status) error {
	t := newTable(a.stdout)
	t.row("CLUSTER", "PROVIDER", "WAVE", "HEALTH", "NODES", "VERSION", "CERTIFICATES END", "LAST SNAPSHOT")
	for _, s := range statuses {
		t.row(statusCells(s)...)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for _, s := range statuses {
		problem := s.Status.ServerError
		if s.Failure != nil {
			problem = s.Failure.Error()
		}
		if problem != "" && !s.Status.Stopped {
			fmt.Fprintf(a.stdout, "\n%s:%s\n", terminal.Printable(s.Label), indentBelow(terminal.Lines(problem)))
		}
	}
	return nil
}

func statusCells(s fleet.Status) []string {
	var provider, nodes, snapshot string
	if s.Cluster != nil {
		provider = s.Cluster.Spec.ProviderName()
	}
	if health := s.Health(); health == fleet.Up || health == fleet.Degraded {
		ready, total := s.Nodes()
		nodes = fmt.Sprintf("%d/%d", ready, total)
	}
	if taken := s.Status.LastSnapshot; !taken.IsZero() {
		snapshot = duration.HumanDuration(time.Since(taken)) + " ago"
	}
	versions := strings.Join(s.Versions(), ",")
	cells := []string{s.Label, provider, s.Wave, string(s.Health()), nodes, versions, day(s.CertificatesExpire()), snapshot}
	for i, cell := range cells {
		cells[i] = terminal.Printable(cell)
	}
	return cells
}
