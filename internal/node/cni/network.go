package cni

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/utils"
)

const maxConfigSize = 1 << 20

// A Network is one configuration file.
type Network struct {
	Name string `json:"name"`
	// Mode is cni/NAME.
	Mode       string `json:"mode"`
	File       string `json:"file"`
	CNIVersion string `json:"cniVersion,omitempty"`
	// Plugins are those that it runs, its address managers included.
	Plugins []string `json:"plugins"`
}

func (f *Fingerprint) readNetworks(dir string) {
	paths, err := libcni.ConfFiles(dir, []string{".conf", ".conflist", ".json"})
	if err != nil {
		f.Errors = append(f.Errors, err.Error()+"; pass a folder that you can read")
	}
	slices.Sort(paths)
	for _, path := range paths {
		network, err := readNetwork(path)
		if err != nil {
			f.Errors = append(f.Errors, err.Error())
			continue
		}
		if i := slices.IndexFunc(f.Networks, func(n Network) bool { return n.Name == network.Name }); i >= 0 {
			f.warnf("%s is ignored: %s comes first, and is also named %s; rename or remove one", path, f.Networks[i].File, network.Name)
			continue
		}
		f.Networks = append(f.Networks, network)
	}
}

func readNetwork(path string) (Network, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Network{}, fmt.Errorf("%w; repair or remove it", err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxConfigSize {
		return Network{}, fmt.Errorf("%s: this is not a plain file of at most %d MiB; remove it", path, maxConfigSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Network{}, fmt.Errorf("%w; run this as a user who can read it", err)
	}
	// The name is checked first, because libcni uses it as the name of a folder.
	var header struct {
		Name string `json:"name"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return Network{}, fmt.Errorf("%s:%d: %s; correct the JSON, or remove the file", path, lineOf(data, err), describe(err))
	}
	if header.Name == "" {
		return Network{}, fmt.Errorf(`%s: the network has no name; add "name"`, path)
	}
	if utils.ValidateNetworkName(header.Name) != nil {
		return Network{}, fmt.Errorf("%s: %q cannot name a network; use letters, digits, and inner _ . -", path, header.Name)
	}
	list, err := parse(path, data)
	if err != nil {
		return Network{}, fmt.Errorf("%s: %w", path, err)
	}
	network := Network{Name: list.Name, Mode: "cni/" + list.Name, File: path, CNIVersion: list.CNIVersion}
	for _, plugin := range list.Plugins {
		for _, name := range []string{plugin.Network.Type, plugin.Network.IPAM.Type} {
			if strings.ContainsAny(name, `/\`) {
				return Network{}, fmt.Errorf("%s: the type %q is a path; give the plugin's file name alone", path, name)
			}
			if name != "" && !slices.Contains(network.Plugins, name) {
				network.Plugins = append(network.Plugins, name)
			}
		}
	}
	return network, nil
}

// parse goes by the extension, as a runtime does. A single plugin becomes a list of one.
func parse(path string, data []byte) (*libcni.NetworkConfigList, error) {
	if filepath.Ext(path) == ".conflist" {
		list, err := libcni.NetworkConfFromFile(path)
		if err != nil {
			return nil, fmt.Errorf(`%w; a .conflist needs "plugins", each with a "type", and a single plugin goes in a .conf`, err)
		}
		return list, nil
	}
	single, err := libcni.NetworkPluginConfFromBytes(data)
	if err != nil {
		return nil, fmt.Errorf(`%w; this file holds one plugin with a "type", and a list goes in a .conflist`, err)
	}
	return libcni.ConfListFromConf(single) //nolint:staticcheck // runtimes still read the single form this way
}

func lineOf(data []byte, err error) int {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = wrongType.Offset
	}
	return 1 + bytes.Count(data[:max(0, offset-1)], []byte("\n"))
}

func describe(err error) string {
	if errors.As(err, new(*json.UnmarshalTypeError)) {
		return `expected an object whose "name" is text`
	}
	return err.Error()
}
