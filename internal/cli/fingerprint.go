package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/node/cni"
)

func (a *app) fingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fingerprint",
		Short: "List this machine's CNI networks, and its plugins' versions",
		Long: "fingerprint lists the CNI networks in a folder, and runs each plugin to ask for its version. " +
			"It exits 1 if a file cannot be used, after listing the others.",
		Example: "  planner fingerprint --cni-path /opt/cni/bin:/usr/lib/cni -o json",
		Args:    cobra.NoArgs,
	}
	configDir := cmd.Flags().String("cni-config-dir", cni.ConfigDir, "the folder of .conf, .conflist and .json files")
	searchPath := cmd.Flags().String("cni-path", cni.PluginDir, "the folders of plugins, separated as in PATH; the first with a name wins")
	limit := cmd.Flags().Duration("timeout", 3*time.Second, "how long each plugin may take")
	output := formatFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *limit <= 0 {
			return errors.New("--timeout must be more than zero")
		}
		pluginDirs := slices.DeleteFunc(filepath.SplitList(*searchPath), func(dir string) bool { return dir == "" })
		found := cni.Take(cmd.Context(), *configDir, pluginDirs, *limit)
		if *output == jsonFormat {
			err = printJSON(a.stdout, found)
		} else {
			err = a.printFingerprint(found, *configDir)
		}
		a.warn(found.Warnings...)
		if len(found.Errors) > 0 {
			return errors.Join(err, errors.New(strings.Join(found.Errors, "\n")))
		}
		return err
	}
	return cmd
}

func (a *app) printFingerprint(found cni.Fingerprint, configDir string) error {
	t := newTable(a.stdout)
	if found.Detected {
		t.row("NETWORK", "FILE", "PLUGINS")
	} else {
		fmt.Fprintf(t, "CNI is not detected: %s has no usable network.\n", configDir)
	}
	for _, network := range found.Networks {
		t.row(network.Mode, filepath.Base(network.File), strings.Join(network.Plugins, ", "))
	}
	if len(found.Plugins) > 0 {
		t.row("\nPLUGIN", "VERSION", "PROTOCOLS")
	}
	for _, plugin := range found.Plugins {
		t.row(plugin.Attribute, cmp.Or(plugin.Version, "unknown"), strings.Join(plugin.Protocols, ", "))
	}
	return t.Flush()
}
