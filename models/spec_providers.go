package models

import (
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/text/decode"
)

// This file ties the providers' types into the spec. Apart from the files that are named after a provider,
// it is the only one of the package that names any.

// Provider says where a cluster runs. Exactly one of its fields is set.
type Provider struct {
	Local    *Local    `json:"local" oneOf:"provider" doc:"Runs the machines as Linux namespaces on this host."`
	Existing *Existing `json:"existing" oneOf:"provider" doc:"Uses a cluster from a kubeconfig. planner manages only its add-ons and objects."`
	AWS      *AWS      `json:"aws" oneOf:"provider" doc:"Runs kubeadm on EC2 machines."`
	EKS      *EKS      `json:"eks" oneOf:"provider" doc:"Runs an EKS cluster, whose control plane AWS manages."`
	Hetzner  *Hetzner  `json:"hetzner" oneOf:"provider" doc:"Runs kubeadm or k3s on Hetzner Cloud servers."`

	// Settings are those of a provider that has no field above; see SettingsRules. They are not part of the spec's JSON.
	Settings any `json:"-"`
}

// A NodeGroup is a number of machines that are alike. It embeds the fields that only some providers take.
type NodeGroup struct {
	Name  string          `json:"name" doc:"The group's name: up to 40 lower-case letters, digits and inner dashes. On aws it may also have dots. On eks it may have up to 63 letters of either case, digits, dashes and underscores." default:"required" change:"Creates a new group, and removes the old one"`
	Role  nodeconfig.Role `json:"role" doc:"What the group's machines do. Only aws has bastions, and eks has only workers." default:"worker" enum:"worker,control-plane,bastion" change:"Refused"`
	Count *int            `json:"count" doc:"The number of machines. The number of control planes must be odd." default:"1; with Karpenter, as many as the pods need" change:"Adds machines, or drains and removes them"`
	CloudGroup
	EKSGroup
	HetznerGroup
	Labels   map[string]string `json:"labels" doc:"Labels for the group's Nodes. On eks, only a Karpenter group may use the prefixes that Kubernetes reserves." change:"Applied in place; replaces machines on aws, and on eks unless the group is managed and has no image of its own"`
	Taints   []string          `json:"taints" doc:"Taints for the group's Nodes, each written as key=value:Effect or key:Effect." change:"Applied in place; replaces machines on aws, and on eks unless the group is managed and has no image of its own"`
	Kubelet  KubeletSettings   `json:"kubelet" doc:"Fields of a KubeletConfiguration. The few that planner sets itself, such as cgroupDriver, are refused." change:"Replaces machines"`
	UserData []userdata.Part   `json:"userData" doc:"Your own scripts and cloud-init parts, which run when a machine boots. They appear in plans, so keep secrets out of them." change:"Replaces machines"`
	Rollout  Rollout           `json:"rollout" doc:"Sets how the group's machines are replaced."`
}

// ownGroupFields are fields of a NodeGroup that every provider except one refuses.
type ownGroupFields struct {
	provider string
	why      string
	names    []string
}

func providersGroupFields() []ownGroupFields {
	return []ownGroupFields{
		{provider: "hetzner", why: "only Hetzner takes this", names: decode.Fields[HetznerGroup]()},
		{provider: "eks", why: "only EKS takes this", names: decode.Fields[EKSGroup]()},
	}
}

// These messages of the shared checks point the reader to a provider.
const (
	providerRequired = "a provider is required, such as `local: {}`"
	k3sUnsupported   = "only the hetzner provider has k3s; use " + kubeadm
	shareUnsupported = "only EKS's managed groups take a share"
)
