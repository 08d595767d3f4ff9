// Package models holds the cluster spec: its types, its defaults and its
// validation. A package per provider turns a spec into tasks.
package models

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/text/decode"
)

const (
	apiVersion  = "planner/v1"
	clusterKind = "Cluster"
)

// A Cluster is a spec. Load returns it with its defaults filled in. The fields' tags make the JSON Schema and docs/reference.md.
type Cluster struct {
	APIVersion string   `json:"apiVersion" doc:"The format's version." default:"required" enum:"planner/v1"`
	Kind       string   `json:"kind" doc:"Every other document of the input is an object for the cluster." default:"required" enum:"Cluster"`
	Metadata   Metadata `json:"metadata" doc:"Names the cluster." default:"required"`
	Spec       Spec     `json:"spec" doc:"What the cluster should be." default:"required"`

	// Dir is the folder that the spec's relative paths start from.
	Dir string `json:"-"`
	// Manifests are the input's other documents, and those that spec.flux stands for.
	Manifests []Manifest `json:"-"`
	// Warnings are about what is allowed, but probably not meant.
	Warnings []string `json:"-"`
	// Locate returns file:line:column for a path such as spec.store.
	Locate func(path string) string `json:"-"`
	// RunOptions are the command line's, for one run.
	RunOptions rollout.RunOptions `json:"-"`
	// Environment has the variables that the spec's secrets name.
	Environment environment.Variables `json:"-"`

	// document is the spec as it was read.
	document *decode.Document
	// provider is the name of a provider that has no field in Provider.
	provider string
}

// ShortName returns the cluster's name, or a stand-in where that could not be a label and part of an object's name.
func (c *Cluster) ShortName() string {
	name := c.Metadata.Name
	plain := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	if len(name) <= validation.LabelValueMaxLength && strings.TrimRight(plain, "-") == name {
		return name
	}
	return strings.TrimRight(plain[:min(len(plain), MaxNameLength)], ".-") + "-" + files.Hash([]byte(name))[:8]
}

// Metadata names a cluster.
type Metadata struct {
	Name string `json:"name" doc:"Up to 40 lower-case letters, digits and dashes. On aws and hetzner it may have dots, and on aws 100 characters; eks has EKS's own rules." default:"required" change:"is another cluster"`
}

// Spec is what a cluster should be.
type Spec struct {
	Store              string              `json:"store" doc:"The folder or s3:// URL that holds the store." default:"$PLANNER_STORE" change:"needs store copy first"`
	DeletionProtection bool                `json:"deletionProtection" doc:"Blocks destroy until it is turned off and applied." default:"false" change:"in place"`
	Provider           Provider            `json:"provider" doc:"Where the cluster runs. It has one field." default:"required" change:"is another cluster"`
	Network            Network             `json:"network" doc:"The cluster's ranges, its pod network, and who may reach it."`
	Kubernetes         Kubernetes          `json:"kubernetes" doc:"Which Kubernetes to run, and the settings of its control plane."`
	Assets             Assets              `json:"assets" doc:"Where machines get their programs, ahead of the official sites."`
	RegistryMirrors    map[string][]string `json:"registryMirrors" doc:"For a registry such as docker.io, URLs to pull from first, in order. One with /v2/ in it is taken as the API's whole path." change:"machines"`
	NodeGroups         []NodeGroup         `json:"nodeGroups" doc:"Machines that are alike. But on eks and existing, a cluster needs control planes."`

	Objects        Objects        `json:"objects" doc:"How the input's objects are adopted and removed."`
	Kustomizations Kustomizations `json:"kustomizations" doc:"How Flux's Kustomizations are treated."`
	// Addons include, once loaded, those that network.cni and flux stand for.
	Addons []Addon `json:"addons" doc:"Helm releases." change:"in place"`
	Flux   *Flux   `json:"flux" doc:"Installs Flux, and generates a source and its Kustomizations." change:"in place"`
}

// Network holds the cluster's ranges and names its pod network.
type Network struct {
	CIDR           netip.Prefix   `json:"cidr" doc:"The machines' range. On Hetzner from /16 to /22." default:"10.77.0.0/24; aws 172.20.0.0/16; eks 192.168.0.0/16; hetzner 10.0.0.0/16" change:"fixed"`
	PodCIDR        netip.Prefix   `json:"podCIDR" doc:"The pods' range, a /24 for each machine. On Hetzner, bridge needs 7 bits more than cidr." default:"10.244.0.0/16; hetzner with bridge 10.128.0.0/9" change:"fixed"`
	ServiceCIDR    netip.Prefix   `json:"serviceCIDR" doc:"The Services' range." default:"10.96.0.0/16; eks chooses" change:"fixed"`
	CNI            nodeconfig.CNI `json:"cni" doc:"The pod network. With none, nothing waits for Nodes to be Ready." default:"bridge; aws cilium; eks aws-vpc; k3s flannel" enum:"bridge,aws-vpc,calico,cilium,flannel,none" change:"fixed"`
	APIAccess      []string       `json:"apiAccess" doc:"On a cloud, the ranges that may reach the API server; on AWS also prefix lists." change:"in place"`
	SSHAccess      []string       `json:"sshAccess" doc:"Likewise for SSH. Hetzner requires those that planner runs from." change:"in place"`
	NodePortAccess []string       `json:"nodePortAccess" doc:"Likewise for node ports." change:"in place"`
}

// Ranges returns the network as machines are told of it.
func (n Network) Ranges() nodeconfig.Network {
	return nodeconfig.Network{Nodes: n.CIDR, Pods: n.PodCIDR, Services: n.ServiceCIDR, CNI: n.CNI}
}

// Kubernetes says which one to install, and how its control plane is set up.
type Kubernetes struct {
	Version      string `json:"version" doc:"All three numbers, 1.31 or later; on EKS a minor. Only the existing provider can do without." change:"machines"`
	Distribution string `json:"distribution" doc:"k3s is for Hetzner." default:"kubeadm" enum:"kubeadm,k3s" change:"fixed"`
	nodeconfig.Components
}

// IsK3s reports whether that takes the place of kubeadm.
func (k Kubernetes) IsK3s() bool { return k.Distribution == k3s }

// Assets says where to find what machines install, ahead of the official sites.
type Assets struct {
	Folder  string   `json:"folder" doc:"A folder of what machines install." default:"$PLANNER_ASSETS" change:"affects new pins"`
	Mirrors []string `json:"mirrors" doc:"URLs laid out like that folder." change:"machines"`
}

// A Rollout says how a group's machines are replaced.
type Rollout struct {
	MaxSurge              *int            `json:"maxSurge" doc:"The spares. On AWS the group's capacity and maximum rise by that much meanwhile." default:"1"`
	MaxUnavailable        int             `json:"maxUnavailable" doc:"How many more may be away. In a managed group, how many EKS replaces at once." default:"0; 1 in a managed group" change:"in place"`
	MaxUnavailablePercent int             `json:"maxUnavailablePercent" doc:"Managed groups: that as a share, in its place." change:"in place"`
	DrainTimeout          metav1.Duration `json:"drainTimeout" doc:"After this the apply stops, and names the pod and its budget." default:"5m"`
}

// Policy returns that of a group, with its defaults.
func (c *Cluster) Policy(group NodeGroup) rollout.Policy {
	r := group.Rollout
	return rollout.Policy{MaxSurge: *cmp.Or(r.MaxSurge, new(1)), MaxUnavailable: r.MaxUnavailable, DrainLimit: r.DrainTimeout.Duration, Hold: c.RunOptions.Holds(group.Name)}
}

// Spares returns how many machines a rollout of a group with a count may add.
func (c *Cluster) Spares(group NodeGroup) int { return min(*group.Count, c.Policy(group).MaxSurge) }

// KubeletSettings are fields of a KubeletConfiguration. They stay JSON so that an explicit zero is not lost.
type KubeletSettings map[string]json.RawMessage

// Shape returns the type that the settings are checked against.
func (KubeletSettings) Shape() reflect.Type { return reflect.TypeFor[kubelet.KubeletConfiguration]() }
