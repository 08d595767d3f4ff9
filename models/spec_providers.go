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
	Local    *Local    `json:"local" doc:"Machines that are Linux namespaces on this host."`
	Existing *Existing `json:"existing" doc:"A cluster in a kubeconfig, of which planner manages only contents."`
	AWS      *AWS      `json:"aws" doc:"kubeadm on EC2."`
	EKS      *EKS      `json:"eks" doc:"An EKS cluster."`
	Hetzner  *Hetzner  `json:"hetzner" doc:"kubeadm or k3s on Hetzner Cloud."`

	// Settings are those of a provider that has no field above; see SettingsRules. They are not part of the spec's JSON.
	Settings any `json:"-"`
}

// A NodeGroup is a number of machines that are alike. It embeds the fields that only some providers take.
type NodeGroup struct {
	Name  string          `json:"name" doc:"Up to 40 lower-case letters, digits and dashes; eks has EKS's own rules." default:"required" change:"is another group"`
	Role  nodeconfig.Role `json:"role" doc:"A bastion is for aws." default:"worker" enum:"worker,control-plane,bastion" change:"fixed"`
	Count *int            `json:"count" doc:"How many machines; odd for control planes." default:"1; with Karpenter as many as pods need" change:"adds or drains"`
	CloudGroup
	EKSGroup
	HetznerGroup
	Labels   map[string]string `json:"labels" doc:"Node labels. On eks only a Karpenter group takes reserved prefixes." change:"in place; on EC2 machines"`
	Taints   []string          `json:"taints" doc:"Each key=value:Effect, or key:Effect." change:"in place; on EC2 machines"`
	Kubelet  KubeletSettings   `json:"kubelet" doc:"KubeletConfiguration fields, but for the few that planner sets." change:"machines"`
	UserData []userdata.Part   `json:"userData" doc:"Parts for cloud-init. They appear in plans, so keep secrets out." change:"machines"`
	Rollout  Rollout           `json:"rollout" doc:"How its machines are replaced."`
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
