// Package models holds the types of the cluster spec, the Loader that reads it, and the defaults and checks that providers share.
// Each provider has a package below this one, with its own Rules and the code that turns a spec into tasks.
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

	"github.com/planner/planner/internal/kube/kubeaddons"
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

// A Cluster is a spec. A Loader returns it with its defaults filled in.
// The fields' tags make the JSON Schema and docs/reference.md.
type Cluster struct {
	APIVersion string   `json:"apiVersion" doc:"The version of the spec's format." default:"required" enum:"planner/v1"`
	Kind       string   `json:"kind" doc:"Marks this document as the spec. Every other document in the input is an object that planner applies to the cluster." default:"required" enum:"Cluster"`
	Extends    string   `json:"extends,omitempty" doc:"The path of another spec, which this one is laid over. Maps merge, lists of named items merge by name, null removes a field, and remove: true drops an item."`
	Metadata   Metadata `json:"metadata" doc:"Holds the cluster's name and labels." default:"required"`
	Spec       Spec     `json:"spec" doc:"Describes the cluster that you want." default:"required"`

	// Dir is the folder of the topmost file of the spec. See Path.
	Dir string `json:"-"`
	// Manifests are the input's other documents, those under spec.manifests, and those that spec.flux stands for.
	Manifests []Manifest `json:"-"`
	// Digest identifies a spec that has taken values from other files. It is empty for any other.
	Digest string `json:"-"`
	// Warnings are about what is allowed, but probably not meant.
	Warnings []string `json:"-"`
	// Locate returns file:line:column for a path such as spec.store.
	Locate func(path string) string `json:"-"`
	// RunOptions are the caller's options for one run's rollouts.
	RunOptions rollout.RunOptions `json:"-"`
	// Environment has the variables that the spec's secrets name.
	Environment environment.Variables `json:"-"`
	// OldDefaults is set for a running cluster that has not had --upgrade since the defaults became safer. See SafeDefault.
	OldDefaults bool `json:"-"`
	// RaisesDefaults is set in the run with --upgrade that gives such a cluster the safer defaults.
	RaisesDefaults bool `json:"-"`
	// OldSavedPlan is set for the input of a plan that the first release saved. That plan lacks the tasks that a model
	// has come to declare unasked, so the model leaves them to the next apply.
	OldSavedPlan bool `json:"-"`
	// DiscardOrigins is set for a run that is not going to be asked why. See NewGraph.
	DiscardOrigins bool `json:"-"`
	// Encryption is what the run has found of the cluster's Secrets. See EncryptsSecrets.
	Encryption FoundEncryption `json:"-"`

	// document is the spec as it was read.
	document *decode.Document
	// named has the files that loading has read, beyond its sources.
	named *namedFiles
	// valuesLayers are the documents of each add-on's values files, by its name.
	valuesLayers map[string][]valuesLayer
	// corrections are those of the translator that made the spec.
	corrections []Correction
	// beside are the other documents of the input, and of the files that the spec extends.
	beside []*decode.Document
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
	Name   string            `json:"name" doc:"The cluster's name: up to 40 lower-case letters, digits and inner dashes. On hetzner it may also have dots. On aws it may have dots and up to 100 characters. On eks it may have up to 100 letters of either case, digits, dashes and underscores." default:"required" change:"Describes a different cluster"`
	Labels map[string]string `json:"labels,omitempty" doc:"Kubernetes labels, by which planner fleet selects clusters and puts them in waves. They are not put on anything in the cluster or the cloud." change:"Changes nothing"`
}

// Spec is what a cluster should be.
type Spec struct {
	Store              string              `json:"store" path:"true" doc:"The folder or s3:// URL where planner keeps the cluster's keys, lock and records. The aws provider needs an s3:// URL, and existing has no store." default:"$PLANNER_STORE; otherwise your state folder, except on aws" change:"Run planner store copy first; an aws cluster's store cannot move"`
	DeletionProtection bool                `json:"deletionProtection" doc:"Makes planner destroy refuse to run. To lift it, set this to false and apply." default:"false" change:"Applied in place"`
	Credentials        Credentials         `json:"credentials,omitzero" doc:"Says whom planner acts as for this cluster, so that one run can span accounts." change:"Changes no plan"`
	Provider           Provider            `json:"provider" doc:"Says where the cluster runs. Set exactly one of its fields." default:"required" change:"Describes a different cluster"`
	Network            Network             `json:"network" doc:"Sets the cluster's address ranges, its pod network, and who may reach it."`
	Kubernetes         Kubernetes          `json:"kubernetes" doc:"Sets which Kubernetes to run, and how its control plane is configured."`
	Assets             Assets              `json:"assets" doc:"Says where to look for the programs that machines install, before the official download sites are tried."`
	RegistryMirrors    map[string][]string `json:"registryMirrors" doc:"Maps a registry, such as docker.io, to the URLs of mirrors that machines try first, in order. A URL that contains /v2/ is taken as the full path of the registry's API." change:"Replaces machines"`
	NodeGroups         []NodeGroup         `json:"nodeGroups" doc:"Lists the groups of identical machines. A cluster needs a control-plane group, except on eks and existing."`
	Rollout            ClusterRollout      `json:"rollout,omitzero" doc:"Sets how the groups' rollouts go together. Each group sets its own pace."`

	Manifests      []ManifestPath `json:"manifests,omitempty" doc:"Lists the files, folders and kustomizations whose objects planner applies. An item may be just the path." change:"Applied in place"`
	Objects        Objects        `json:"objects" doc:"Sets how planner adopts, waits for and removes the objects in the input."`
	Kustomizations Kustomizations `json:"kustomizations" doc:"Sets how planner treats Flux's Kustomizations."`
	// Addons include, once loaded, those that network.cni and flux stand for.
	Addons []Addon `json:"addons" doc:"Lists the Helm releases to install." change:"Applied in place"`
	Flux   *Flux   `json:"flux" doc:"Installs Flux, and generates a Flux source with Kustomizations for its paths." change:"Applied in place"`
}

// Network holds the cluster's ranges and names its pod network.
type Network struct {
	CIDR           netip.Prefix   `json:"cidr" doc:"The range of the machines' addresses. On hetzner it must be from a /16 to a /22." default:"10.77.0.0/24 on local, 172.20.0.0/16 on aws, 192.168.0.0/16 on eks, 10.0.0.0/16 on hetzner" change:"Refused"`
	PodCIDR        netip.Prefix   `json:"podCIDR" doc:"The range of the pods' addresses, of which each machine gets a /24. On hetzner with the bridge network, its prefix must be at least 7 bits shorter than that of cidr: a /9 for a /16. The aws-vpc network takes none." default:"10.244.0.0/16; on hetzner with bridge, 10.128.0.0/9" change:"Refused"`
	ServiceCIDR    netip.Prefix   `json:"serviceCIDR" doc:"The range of the Services' addresses." default:"10.96.0.0/16; on eks, EKS chooses" change:"Refused"`
	CNI            nodeconfig.CNI `json:"cni" doc:"The pod network. bridge is for local, and for hetzner with kubeadm; aws-vpc is for aws and eks. With none you install your own, and planner does not wait for Nodes to be Ready." default:"bridge; cilium on aws, aws-vpc on eks, flannel with k3s" enum:"bridge,aws-vpc,calico,cilium,flannel,none" change:"Refused"`
	APIAccess      []string       `json:"apiAccess" doc:"On a cloud, the address ranges that may reach the API server. On AWS an item may also be the ID of a prefix list, except for EKS's public address." change:"Applied in place"`
	SSHAccess      []string       `json:"sshAccess" doc:"On a cloud, the address ranges that may reach the machines over SSH. On AWS an item may also be the ID of a prefix list. On hetzner it must include the address that planner runs from." change:"Applied in place"`
	NodePortAccess []string       `json:"nodePortAccess" doc:"On a cloud, the address ranges that may reach node ports. On AWS an item may also be the ID of a prefix list." change:"Applied in place"`
}

// Ranges returns the network as machines are told of it.
func (n Network) Ranges() nodeconfig.Network {
	return nodeconfig.Network{Nodes: n.CIDR, Pods: n.PodCIDR, Services: n.ServiceCIDR, CNI: n.CNI}
}

// Kubernetes says which version to install, and how its control plane is set up.
type Kubernetes struct {
	Version      string `json:"version" doc:"The version of Kubernetes, 1.31 or later, with all three numbers, such as 1.34.3. On eks, give the minor version, such as 1.34. Every provider except existing requires it." change:"Replaces machines"`
	Distribution string `json:"distribution" doc:"The program that sets Kubernetes up. k3s is available only on hetzner." default:"kubeadm" enum:"kubeadm,k3s" change:"Refused"`
	nodeconfig.Components
	kubeaddons.Tuning
}

// IsK3s reports whether k3s takes the place of kubeadm.
func (k Kubernetes) IsK3s() bool { return k.Distribution == k3s }

// Assets says where to find what machines install, ahead of the official sites.
type Assets struct {
	Folder  string   `json:"folder" path:"true" doc:"A folder on this host that holds the files which machines install." default:"$PLANNER_ASSETS" change:"Applies only to assets that are not pinned yet"`
	Mirrors []string `json:"mirrors" doc:"URLs of sites that have the same layout as the assets folder." change:"Replaces machines"`
}

// A Rollout says how a group's machines are replaced.
type Rollout struct {
	MaxSurge              *int            `json:"maxSurge" doc:"How many extra machines a rollout may add before it removes old ones. On AWS the group's capacity and maximum rise by this much during the rollout." default:"1"`
	MaxUnavailable        int             `json:"maxUnavailable" doc:"How many machines below its size the group may fall during a rollout. In a managed group on eks, it is how many machines EKS replaces at once." default:"0; in a managed group, 1" change:"Applied in place"`
	MaxUnavailablePercent int             `json:"maxUnavailablePercent" doc:"For a managed group on eks: the percentage of machines that EKS replaces at once. Use it instead of maxUnavailable." change:"Applied in place"`
	DrainTimeout          metav1.Duration `json:"drainTimeout" doc:"How long to wait for a machine to drain. After that the apply stops, and names the pod that is left and its disruption budget." default:"5m"`
}

// Policy returns a group's rollout settings, with their defaults.
func (c *Cluster) Policy(group NodeGroup) rollout.Policy {
	r := group.Rollout
	return rollout.Policy{
		MaxSurge:       *cmp.Or(r.MaxSurge, new(1)),
		MaxUnavailable: r.MaxUnavailable,
		DrainLimit:     r.DrainTimeout.Duration,
		MaxGroups:      c.maxGroups(group),
		Hold:           c.RunOptions.Holds(group.Name),
	}
}

// Spares returns how many machines a rollout of a group with a count may add.
func (c *Cluster) Spares(group NodeGroup) int { return min(*group.Count, c.Policy(group).MaxSurge) }

// KubeletSettings are fields of a KubeletConfiguration. They stay JSON so that an explicit zero is not lost.
type KubeletSettings map[string]json.RawMessage

// Shape returns the type that the settings are checked against.
func (KubeletSettings) Shape() reflect.Type { return reflect.TypeFor[kubelet.KubeletConfiguration]() }
