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
	Location         string           `json:"location" doc:"The location of the load balancer, and of the groups that name none. It decides the network zone, which every group must be in." default:"required" enum:"ash,fsn1,hel1,hil,nbg1,sin"`
	OS               nodeconfig.OS    `json:"os" doc:"The servers' operating system: Debian 12, Ubuntu 24.04 or MicroOS. MicroOS needs k3s." default:"debian" enum:"debian,microos,ubuntu" change:"Replaces machines"`
	Communication    nodeconfig.Reach `json:"communication" doc:"How the nodes reach each other: over the private network (internal), by their public addresses, or through a WireGuard mesh." default:"internal" enum:"internal,public,wireguard" change:"Refused"`
	Endpoint         nodeconfig.Reach `json:"endpoint" doc:"Which of the API server's addresses goes into the kubeconfig." default:"public" enum:"internal,public,wireguard"`
	WireGuardCIDR    netip.Prefix     `json:"wireguardCIDR" doc:"The range of addresses inside the WireGuard mesh. It must be at least as large as network.cidr." default:"172.29.0.0/16" change:"Refused"`
	SSHKeys          []string         `json:"sshKeys" doc:"SSH public keys that may log in to the servers as root. planner never adds them to the Hetzner project." change:"Applied in place"`
	LoadBalancerType string           `json:"loadBalancerType" doc:"The type of the API server's load balancer." default:"lb11"`
	CloudController  *bool            `json:"cloudController" doc:"Installs Hetzner's cloud controller as a preset add-on. It cannot be used with WireGuard. On k3s it cannot change." default:"true; with WireGuard, false" change:"Replaces machines"`
	CSIDriver        *bool            `json:"csiDriver" doc:"Installs Hetzner's CSI driver as a preset add-on." default:"true"`
	ControllerToken  *Secret          `json:"controllerToken" doc:"Says where to read the API token that the cloud controller and the CSI driver use." default:"the token that planner has when it first sets them up"`
}

// HetznerGroup holds the fields of a NodeGroup that only Hetzner takes.
type HetznerGroup struct {
	// Locations are sorted, once loaded.
	Locations    []string `json:"locations" doc:"On hetzner: the locations of the group's servers. The servers take them in turn, in alphabetical order." default:"the cluster's location"`
	AddressBlock int      `json:"addressBlock" doc:"On hetzner: the number of the /24 within network.cidr that the group's servers get. Set it when planner reports that two groups would have the same block." default:"computed from the group's name"`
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

// HasPublicBalancer reports whether a Hetzner cluster's load balancer has a public address.
// No firewall can cover a load balancer, so it has one only if the API is open to everyone.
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
