package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/node/cni"
)

func (a *app) fingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fingerprint",
		Short:   "List this machine's CNI networks, and its plugins' versions",
		Long:    "fingerprint lists the CNI networks in a folder, and runs each plugin to ask for its version. It exits 1 if a file cannot be used, after listing the others.",
		Example: "  planner fingerprint --cni-path /opt/cni/bin:/usr/lib/cni -o json",
		Args:    cobra.NoArgs,
	}
	configDir := cmd.Flags().String("cni-config-dir", cni.ConfigDir, "the folder of .conf, .conflist and .json files")
	path := cmd.Flags().String("cni-path", cni.PluginDir, "the folders of plugins, separated as in PATH; the first with a name wins")
	limit := cmd.Flags().Duration("timeout", 3*time.Second, "how long each plugin may take")
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *limit <= 0 {
			return errors.New("--timeout must be more than zero")
		}
		found := cni.Take(cmd.Context(), *configDir, slices.DeleteFunc(filepath.SplitList(*path), func(dir string) bool { return dir == "" }), *limit)
		if *output == jsonFormat {
			err = printJSON(a.stdout, found)
		} else {
			err = a.printFingerprint(found, *configDir)
		}
		if a.warn(found.Warnings...); len(found.Errors) > 0 {
			return errors.Join(err, errors.New(strings.Join(found.Errors, "\n")))
		}
		return err
	}
	return cmd
}

func (a *app) printFingerprint(found cni.Fingerprint, configDir string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	if found.Detected {
		fmt.Fprintln(table, "NETWORK\tFILE\tPLUGINS")
	} else {
		fmt.Fprintf(table, "CNI is not detected: %s has no usable network.\n", configDir)
	}
	for _, network := range found.Networks {
		fmt.Fprintf(table, "%s\t%s\t%s\n", network.Mode, filepath.Base(network.File), strings.Join(network.Plugins, ", "))
	}
	if len(found.Plugins) > 0 {
		fmt.Fprintln(table, "\nPLUGIN\tVERSION\tPROTOCOLS")
	}
	for _, plugin := range found.Plugins {
		fmt.Fprintf(table, "%s\t%s\t%s\n", plugin.Attribute, cmp.Or(plugin.Version, "unknown"), cmp.Or(strings.Join(plugin.Protocols, ", "), "-"))
	}
	return table.Flush()
}
