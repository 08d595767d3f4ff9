// Package cni finds the CNI networks and plugins that a machine has.
package cni

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Where a container runtime looks by default.
const (
	ConfigDir = "/etc/cni/net.d"
	PluginDir = "/opt/cni/bin"
)

// A Fingerprint is what was found. It is the output of `planner fingerprint -o json`.
type Fingerprint struct {
	FormatVersion int `json:"formatVersion"`
	// Detected says that there is a usable network.
	Detected bool `json:"detected"`
	// Networks are in the order of their files. A runtime uses the first.
	Networks []Network `json:"networks"`
	Plugins  []Plugin  `json:"plugins"`
	Warnings []string  `json:"warnings"`
	// Errors name the files that cannot be used.
	Errors []string `json:"errors"`
}

// Take reads a folder of networks, and runs each plugin in a list of folders for at most limit.
func Take(ctx context.Context, configDir string, pluginDirs []string, limit time.Duration) Fingerprint {
	f := Fingerprint{FormatVersion: 1, Networks: []Network{}, Plugins: []Plugin{}, Warnings: []string{}, Errors: []string{}}
	f.readNetworks(configDir)
	f.findPlugins(pluginDirs)
	f.probePlugins(ctx, limit)
	for _, network := range f.Networks {
		if err := f.Check(network.Plugins, network.CNIVersion); err != nil {
			f.warnf("%s cannot start a pod: %v", network.Mode, err)
		}
	}
	f.Detected = len(f.Networks) > 0
	return f
}

func (f *Fingerprint) warnf(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// Check returns why the named plugins cannot all be used with a version of the protocol, or with any if it is empty.
func (f Fingerprint) Check(names []string, protocol string) error {
	var problems []string
	for _, name := range names {
		i := slices.IndexFunc(f.Plugins, func(p Plugin) bool { return p.Name == name })
		switch {
		case i < 0:
			problems = append(problems, "the plugin "+name+" is missing")
		case len(f.Plugins[i].Protocols) == 0:
			problems = append(problems, "the plugin "+name+" does not answer")
		case protocol != "" && !slices.Contains(f.Plugins[i].Protocols, protocol):
			problems = append(problems, "the plugin "+name+" does not speak CNI "+protocol)
		}
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, ", "))
	}
	return nil
}
