package models

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
)

const hetznerPath = "spec.provider.hetzner"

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

// hetznerZones are by location. A network spans one.
var hetznerZones = map[string]string{"fsn1": "eu-central", "nbg1": "eu-central", "hel1": "eu-central", "ash": "us-east", "hil": "us-west", "sin": "ap-southeast"}

// Zone returns the cluster's network zone.
func (h *Hetzner) Zone() string { return hetznerZones[h.Location] }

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

func (s *Spec) setHetznerDefaults() {
	h, network := s.Provider.Hetzner, &s.Network
	h.OS, h.LoadBalancerType = cmp.Or(h.OS, nodeconfig.Debian), cmp.Or(h.LoadBalancerType, "lb11")
	h.Communication, h.Endpoint = cmp.Or(h.Communication, nodeconfig.Internal), cmp.Or(h.Endpoint, nodeconfig.Public)
	if h.Communication == nodeconfig.WireGuard {
		h.WireGuardCIDR = cmp.Or(h.WireGuardCIDR, netip.MustParsePrefix("172.29.0.0/16"))
	}
	h.CloudController, h.CSIDriver = cmp.Or(h.CloudController, new(h.Communication != nodeconfig.WireGuard)), cmp.Or(h.CSIDriver, new(true))
	if network.CIDR = cmp.Or(network.CIDR, netip.MustParsePrefix("10.0.0.0/16")); s.Kubernetes.IsK3s() {
		network.CNI = cmp.Or(network.CNI, nodeconfig.Flannel)
	} else if cmp.Or(network.CNI, nodeconfig.Bridge) == nodeconfig.Bridge {
		network.PodCIDR = cmp.Or(network.PodCIDR, netip.MustParsePrefix("10.128.0.0/9"))
	}
	for i := range s.NodeGroups {
		g := &s.NodeGroups[i]
		if g.AddressBlock = cmp.Or(g.AddressBlock, mesh.BlockOf(network.CIDR, g.Name)); len(g.Locations) == 0 {
			g.Locations = []string{h.Location}
		}
		slices.Sort(g.Locations)
	}
}
