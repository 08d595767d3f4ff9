// Package assets finds the files that machines install, and the hashes that they are pinned by.
package assets

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// cniPluginsVersion is the default for a new pin. Existing pins keep their own.
const cniPluginsVersion = "v1.8.0"

// A Pin fixes the contents of an asset. Pins are keyed by the asset's path in an assets folder or on a mirror.
type Pin struct {
	SHA256 string `json:"sha256"`
	// URL is where machines download it. Without one it came from this host.
	URL string `json:"url,omitempty"`
	// Image is the reference inside a system image's tarball.
	Image nodeconfig.Image `json:"image,omitempty"`
	// NetworkPolicy marks a build of nodeup that can enforce it.
	NetworkPolicy bool `json:"networkPolicy,omitempty" plan:"networkPolicy,omitempty"`
}

// A Release is the assets of one Kubernetes version on one architecture.
type Release struct {
	Version, Arch string
	K3s           bool
}

// A Download is an asset that has an official site.
type Download struct {
	Key, URL string
	Type     nodeconfig.AssetType
	// Sums is the URL of the official list of hashes. If it is empty, the hash is at URL.sha256.
	Sums string
}

var (
	controlPlaneImages = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	everyNodesImages   = []string{"coredns", "kube-proxy", "pause"}
)

func (r Release) folder() string { return path.Join("kubernetes", "v"+r.Version, r.Arch) }

// Downloads returns the programs that a role installs.
func (r Release) Downloads(role nodeconfig.Role) []Download {
	if r.K3s {
		return []Download{r.k3s()}
	}
	programs := []string{"kubeadm", "kubelet"}
	if role == nodeconfig.ControlPlane {
		programs = append(programs, "kubectl")
	}
	downloads := append(r.runtime(), Download{
		Key:  path.Join("cni-plugins", r.Arch, "cni-plugins.tgz"),
		Type: nodeconfig.CNIPlugins,
		URL: "https://github.com/containernetworking/plugins/releases/download/" +
			cniPluginsVersion + "/cni-plugins-linux-" + r.Arch + "-" + cniPluginsVersion + ".tgz",
	})
	for _, name := range programs {
		downloads = append(downloads, Download{
			Key:  path.Join(r.folder(), name),
			Type: nodeconfig.Program,
			URL:  "https://dl.k8s.io/release/v" + r.Version + "/bin/linux/" + r.Arch + "/" + name,
		})
	}
	return downloads
}

func (r Release) k3s() Download {
	tag := "v" + r.Version
	if !strings.Contains(tag, "+") {
		tag += "+k3s1"
	}
	release := "https://github.com/k3s-io/k3s/releases/download/" + url.QueryEscape(tag)
	program := "k3s-" + r.Arch
	if r.Arch == "amd64" {
		program = "k3s"
	}
	return Download{
		Key:  path.Join("k3s", tag, r.Arch, "k3s"),
		Type: nodeconfig.Program,
		URL:  release + "/" + program,
		Sums: release + "/sha256sum-" + r.Arch + ".txt",
	}
}

// ImageKeys returns the keys of the system images that a role runs. Where they are not pinned, machines pull them.
func (r Release) ImageKeys(role nodeconfig.Role) []string {
	if r.K3s {
		return nil
	}
	names := everyNodesImages
	if role == nodeconfig.ControlPlane {
		names = slices.Concat(controlPlaneImages, names)
	}
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = path.Join(r.folder(), "images", name+".tar")
	}
	return keys
}

// MachineImageKey returns the key of the root file system for machines that planner runs itself.
func MachineImageKey(arch string) string { return path.Join("machine", arch, "rootfs.tar") }

// NodeupKey returns the key of the planner build that a group's machines run.
func NodeupKey(group, arch string) string { return path.Join(nodeupFolder, group, arch) }

const nodeupFolder = "nodeup/"

// PreloadKey returns the key of an image tarball that the spec names.
func PreloadKey(nameInSpec string) string { return preloadFolder + nameInSpec }

// IsPreloadKey reports whether a key is one that [PreloadKey] returns.
func IsPreloadKey(key string) bool { return strings.HasPrefix(key, preloadFolder) }

const preloadFolder = "preload/"

// URLs returns where a machine looks for a downloaded asset, in order.
func (p Pin) URLs(key string, mirrors []string) []string {
	var urls []string
	for _, mirror := range mirrors {
		urls = append(urls, strings.TrimSuffix(mirror, "/")+"/"+key)
	}
	return append(urls, p.URL)
}
