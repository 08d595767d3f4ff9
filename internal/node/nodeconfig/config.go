// Package nodeconfig defines the files that pass between planner and nodeup.
//
// A node config is identified by the hash of its bytes. A new field must be
// omitted when empty, or every existing cluster would plan new machines.
package nodeconfig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"strings"
)

// FormatVersion is that of every file in this package.
const FormatVersion = 1

// Role is what a machine is for.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
	// A Bastion is not a node, and has no config.
	Bastion Role = "bastion"
)

// CNI names a pod network.
type CNI string

// The pod networks.
const (
	Bridge CNI = "bridge"
	NoCNI  CNI = "none"
	// These come as add-ons.
	Cilium  CNI = "cilium"
	Calico  CNI = "calico"
	Flannel CNI = "flannel"
)

// Config is everything that a group's machines need to become nodes, secrets aside.
type Config struct {
	FormatVersion int `json:"formatVersion"`
	Settings
	// APIServers are host:port, sorted.
	APIServers []string `json:"apiServers"`
	// Trust holds the bundles of the role's keysets, by name.
	Trust map[string]string `json:"trust"`
	// Assets are keyed by their path in an assets folder.
	Assets map[string]Asset `json:"assets"`
	// Rotating is set only while a keyset has two keypairs, and that keyset need not be in Trust.
	// No machine reads it. It changes the config's hash, so that every machine is replaced at each stage.
	Rotating string `json:"rotating,omitempty"`
}

// Settings are the part of a Config that comes straight from the spec.
type Settings struct {
	Cluster    string  `json:"cluster" plan:"cluster,detail"`
	Group      string  `json:"group" plan:"group,detail"`
	Role       Role    `json:"role"`
	Kubernetes string  `json:"kubernetes"`
	Network    Network `json:"network" plan:"network,detail"`
	// SharedKernel machines are namespaces, and must leave the kernel's global settings alone.
	SharedKernel bool              `json:"sharedKernel,omitempty" plan:"sharedKernel,detail,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []string          `json:"taints,omitempty"`
	// Kubelet is a merge patch on the KubeletConfiguration.
	Kubelet json.RawMessage `json:"kubelet,omitempty"`
	// RegistryMirrors are URLs to try first, by registry.
	RegistryMirrors map[string][]string `json:"registryMirrors,omitempty"`
	// Components and PlainSecrets are zero for a worker.
	Components   Components   `json:"components,omitzero"`
	PlainSecrets PlainSecrets `json:"plainSecrets,omitempty"`
	// Cloud names the provider whose controller initialises the Node.
	Cloud string `json:"cloud,omitempty" plan:"cloud,detail,omitempty"`
	// CloudRegistry has the kubelet log in to that provider's image registry.
	CloudRegistry bool `json:"cloudRegistry,omitempty"`
	// DrainBeforeTermination has a control plane drain the machines that their cloud is about to end.
	DrainBeforeTermination bool `json:"drainBeforeTermination,omitempty"`
	// WarmPool has a worker ask its cloud whether it is to wait in its group's pool, before it joins.
	WarmPool bool `json:"warmPool,omitempty"`
	// K3s takes the place of kubeadm.
	K3s bool `json:"k3s,omitempty"`
	// OS and Mesh are set for a machine that planner gives a Place.
	OS   OS   `json:"os,omitempty"`
	Mesh Mesh `json:"mesh,omitzero" plan:"mesh,detail,omitempty"`
	// Snapshots is zero where control planes can write to the store.
	Snapshots Snapshots `json:"snapshots,omitzero" plan:"snapshots,detail,omitempty"`
}

// Network holds the cluster's ranges.
type Network struct {
	Nodes    netip.Prefix `json:"cidr"`
	Pods     netip.Prefix `json:"podCIDR"`
	Services netip.Prefix `json:"serviceCIDR"`
	CNI      CNI          `json:"cni"`
}

// AssetType says how an asset is installed.
type AssetType string

// The types of asset.
const (
	Program    AssetType = "program"
	CNIPlugins AssetType = "cni-plugins"
	Containerd AssetType = "containerd"
	// SystemImage is one that kubeadm runs, and UserImage one that the spec preloads.
	SystemImage AssetType = "system-image"
	UserImage   AssetType = "user-image"
)

// StoreScheme starts the URL of an asset in the cluster's store, and is followed by its key.
const StoreScheme = "store:"

// An Asset is a file that is fetched from the first URL that has it with the right hash.
type Asset struct {
	Type   AssetType `json:"type,omitempty"`
	Arch   string    `json:"arch"`
	SHA256 string    `json:"sha256"`
	URLs   []string  `json:"urls"`
	// Image is the reference inside a system image's tarball.
	Image Image `json:"image,omitempty"`
}

// An Image is a reference of the form repository/name:tag.
type Image string

// Split returns the reference's parts.
func (i Image) Split() (repository, name, tag string) {
	repository, base := path.Split(string(i))
	name, tag, _ = strings.Cut(base, ":")
	return strings.TrimSuffix(repository, "/"), name, tag
}

// Tag returns the reference's tag.
// ProxyImage returns the image of kube-proxy.
func (i Image) Tag() string {
	_, _, tag := i.Split()
	return tag
}

// Preloaded returns the image of one of kubeadm's programs, or "" if machines pull kubeadm's own choice.
func (c Config) Preloaded(program string) Image {
	for _, asset := range c.Assets {
		if _, name, _ := asset.Image.Split(); name == program {
			return asset.Image
		}
	}
	return ""
}

// ProxyImage returns that of kube-proxy.
func (c Config) ProxyImage() Image {
	return cmp.Or(c.Preloaded("kube-proxy"), Image("registry.k8s.io/kube-proxy:v"+c.Kubernetes))
}

// Marshal returns the bytes that are hashed and stored.
func (c Config) Marshal() ([]byte, error) {
	c.FormatVersion = FormatVersion
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(c)
	return out.Bytes(), err
}

// A File is one of those that planner gives to a machine.
type File interface {
	Config | Boot | Credentials | Place | Shared
}

// Parse reads one of this package's files. A field that this build does not know is an error, not an ignored setting.
func Parse[T File](data []byte) (T, error) {
	var value T
	var header struct {
		FormatVersion int `json:"formatVersion"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return value, err
	}
	if header.FormatVersion != FormatVersion {
		return value, fmt.Errorf("it has format version %d, and this planner reads version %d", header.FormatVersion, FormatVersion)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&value)
	return value, err
}

// Key returns where a group's config is in the store.
func Key(group, sha256 string) string { return path.Join(Folder, group, sha256+".json") }

// Folder holds the configs in the store.
const Folder = "nodeconfigs"
