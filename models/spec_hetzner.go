package models

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// These are the names of the hetzner provider's preset add-ons.
const (
	HetznerControllerAddon = "hcloud-cloud-controller-manager"
	HetznerCSIAddon        = "hcloud-csi"
)

// Hetzner runs the machines on Hetzner Cloud.
type Hetzner struct {
	Location         string           `json:"location" doc:"The load balancer's, and that of groups that name none. It fixes the network zone." default:"required" enum:"ash,fsn1,hel1,hil,nbg1,sin"`
	OS               nodeconfig.OS    `json:"os" doc:"Debian 12, Ubuntu 24.04 or, with k3s, MicroOS." default:"debian" enum:"debian,microos,ubuntu" change:"machines"`
	Communication    nodeconfig.Reach `json:"communication" doc:"How nodes reach each other." default:"internal" enum:"internal,public,wireguard" change:"fixed"`
	Endpoint         nodeconfig.Reach `json:"endpoint" doc:"Which address the kubeconfig gets." default:"public" enum:"internal,public,wireguard"`
	WireGuardCIDR    netip.Prefix     `json:"wireguardCIDR" doc:"The tunnel's range, at least as large as network.cidr." default:"172.29.0.0/16" change:"fixed"`
	SSHKeys          []string         `json:"sshKeys" doc:"Public keys that may log in as root. They never go into the project." change:"in place"`
	LoadBalancerType string           `json:"loadBalancerType" doc:"The API's load balancer's." default:"lb11"`
	CloudController  *bool            `json:"cloudController" doc:"Installs that preset." default:"true, but with WireGuard" change:"machines"`
	CSIDriver        *bool            `json:"csiDriver" doc:"Installs that preset." default:"true"`
	ControllerToken  *Secret          `json:"controllerToken" doc:"The token of those two." default:"your own, at first"`
}

// HetznerGroup holds the fields of a NodeGroup that only Hetzner takes.
type HetznerGroup struct {
	// Locations are sorted, once loaded.
	Locations    []string `json:"locations" doc:"Hetzner: servers take them in turn, in alphabetical order." default:"the cluster's"`
	AddressBlock int      `json:"addressBlock" doc:"Hetzner: which /24 of the network the group has. Set it when two names fall on the same one." default:"from the group's name"`
}

// HetznerZones returns the network zone of each location. A network spans one zone.
func HetznerZones() map[string]string {
	return map[string]string{
		"fsn1": "eu-central",
		"nbg1": "eu-central",
		"hel1": "eu-central",
		"ash":  "us-east",
		"hil":  "us-west",
		"sin":  "ap-southeast",
	}
}

// Zone returns the cluster's network zone.
func (h *Hetzner) Zone() string { return HetznerZones()[h.Location] }

// Mesh returns how the machines reach each other.
func (h *Hetzner) Mesh() nodeconfig.Mesh {
	return nodeconfig.Mesh{Communication: h.Communication, Tunnel: h.WireGuardCIDR}
}

// HasPublicBalancer reports whether a Hetzner cluster's API is open to all. No firewall can cover a load balancer.
func (s Spec) HasPublicBalancer() bool {
	return s.Provider.Hetzner.Endpoint == nodeconfig.Public && slices.Contains(s.Network.APIAccess, "0.0.0.0/0")
}

// HetznerArch returns the architecture of a server type.
func HetznerArch(machineType string) string {
	if strings.HasPrefix(machineType, "cax") {
		return "arm64"
	}
	return "amd64"
}
