package models

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/text/decode"
)

var (
	hetznerNamePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)
	k3sBuildPattern    = regexp.MustCompile(`\+k3s[1-9]$`)
	// hetznerGateway is every server's way out.
	hetznerGateway = netip.MustParseAddr("172.31.1.1")
	reaches        = []nodeconfig.Reach{nodeconfig.Internal, nodeconfig.Public, nodeconfig.WireGuard}
)

// A firewall's rule takes maxSources ranges, each of which counts towards the firewall's maxEffectiveRules.
const maxSources, maxEffectiveRules = 100, 500

func (v validator) hetzner(spec Spec) {
	h := spec.Provider.Hetzner
	if name := v.cluster.Metadata.Name; !hetznerNamePattern.MatchString(name) || len(name) > maxNameLength {
		v.Errorf("metadata.name", "%q cannot be a name; use up to %d lower-case letters, digits, and inner dashes and dots", name, maxNameLength)
	}
	oneOf(v, hetznerPath+".location", h.Location, slices.Sorted(maps.Keys(hetznerZones))...)
	if oneOf(v, hetznerPath+".os", h.OS, nodeconfig.Debian, nodeconfig.MicroOS, nodeconfig.Ubuntu); h.OS == nodeconfig.MicroOS && !spec.Kubernetes.IsK3s() {
		v.Errorf(hetznerPath+".os", "planner has an SELinux policy only for k3s; set kubernetes.distribution to k3s, or use debian or ubuntu")
	}
	for i, key := range h.SSHKeys {
		if _, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(key)); err != nil || len(options)+len(rest) > 0 {
			v.Errorf(fmt.Sprintf("%s.sshKeys[%d]", hetznerPath, i), "expected one public key, as in id_ed25519.pub")
		}
	}
	if !*h.CloudController && !*h.CSIDriver {
		v.refuse(hetznerPath, "neither the cloud controller nor the CSI driver is installed", "controllerToken")
	} else if h.ControllerToken != nil {
		v.secret(hetznerPath+".controllerToken", *h.ControllerToken)
	}
	v.hetznerModes(spec)
	v.hetznerNetwork(spec)
	v.hetznerGroups(spec)
}

func (v validator) hetznerModes(spec Spec) {
	h, network := spec.Provider.Hetzner, spec.Network
	oneOf(v, hetznerPath+".communication", h.Communication, reaches...)
	if h.Communication != nodeconfig.WireGuard {
		v.refuse(hetznerPath, "communication is not wireguard", "wireguardCIDR")
	} else if *h.CloudController {
		v.Errorf(hetznerPath+".cloudController", "it fails on a Node whose address is WireGuard's; remove this, or use another communication")
	}
	switch {
	case !oneOf(v, hetznerPath+".endpoint", h.Endpoint, reaches...):
	case h.Endpoint == nodeconfig.WireGuard && h.Communication != nodeconfig.WireGuard:
		v.Errorf(hetznerPath+".endpoint", "there is no WireGuard mesh to connect to; set communication to wireguard too")
	case h.Endpoint == nodeconfig.Internal:
		v.refuse("spec.network", "with an internal endpoint the API has no public address", "apiAccess")
	case len(network.APIAccess) == 0:
		v.Errorf("spec.network.apiAccess", "nobody could reach the %s endpoint; list some ranges here, or set the endpoint to internal", h.Endpoint)
	}
	if len(network.SSHAccess) == 0 {
		v.Errorf("spec.network.sshAccess", "planner sets machines up over SSH; list the ranges that it runs from")
	}
}

func (v validator) hetznerNetwork(spec Spec) {
	network := spec.Network
	for field, sources := range map[string][]string{"apiAccess": network.APIAccess, "sshAccess": network.SSHAccess, "nodePortAccess": network.NodePortAccess} {
		if field != "nodePortAccess" && len(sources) > 0 && !slices.ContainsFunc(sources, func(source string) bool { return !strings.Contains(source, ":") }) {
			v.Errorf("spec.network."+field, "planner and its kubeconfig use the servers' IPv4 addresses; list an IPv4 range too")
		}
		for i, source := range sources {
			at := fmt.Sprintf("spec.network.%s[%d]", field, i)
			switch prefix, err := netip.ParsePrefix(source); {
			case err != nil:
				v.Errorf(at, "%q is not a range, such as 203.0.113.7/32", source)
			case prefix.Masked().String() != source:
				v.Errorf(at, "Hetzner takes %s only as %s; write that", source, prefix.Masked())
			case slices.Index(sources, source) < i:
				v.Errorf(at, "%s is listed twice; keep one", source)
			case i == maxSources:
				v.Errorf(at, "a firewall's rule takes %d ranges", maxSources)
			}
		}
	}
	switch nodes := network.CIDR; {
	case !nodes.Addr().IsPrivate() || nodes.Bits() < 16 || nodes.Bits() > 22:
		v.Errorf("spec.network.cidr", "a private range from /16 to /22 is required, since each group gets a /24 of it")
	case network.CNI == nodeconfig.Bridge && !spec.Kubernetes.IsK3s() && network.PodCIDR.Bits() > nodes.Bits()-mesh.PodBits:
		v.Errorf("spec.network.podCIDR", "with the bridge network a machine's pods follow from its address, so a network.cidr of /%d needs a /%d here", nodes.Bits(), nodes.Bits()-mesh.PodBits)
	}
	for path, prefix := range map[string]netip.Prefix{
		"spec.network.cidr": network.CIDR, "spec.network.podCIDR": network.PodCIDR, "spec.network.serviceCIDR": network.ServiceCIDR, hetznerPath + ".wireguardCIDR": spec.Provider.Hetzner.WireGuardCIDR,
	} {
		if prefix.Contains(hetznerGateway) {
			v.Errorf(path, "%s holds %s, which is every server's gateway; choose another range", prefix, hetznerGateway)
		}
	}
}

func (v validator) hetznerGroups(spec Spec) {
	h, blocks := spec.Provider.Hetzner, mesh.Blocks(spec.Network.CIDR)
	others := slices.DeleteFunc(decode.Fields[CloudGroup](), func(field string) bool { return field == "machineType" || field == "image" })
	for i, g := range spec.NodeGroups {
		path := fmt.Sprintf("%s[%d]", groupsPath, i)
		v.refuse(path, "Hetzner has no such setting", others...)
		if !namePattern.MatchString(g.MachineType) {
			v.Errorf(path+".machineType", "a server type is required, such as cx23 or cax21")
		}
		if g.Image != "" && (!hetznerNamePattern.MatchString(g.Image) || len(g.Image) > 63) {
			v.Errorf(path+".image", "%q is neither the name of one of Hetzner's images, such as debian-13, nor a snapshot's ID", g.Image)
		} else if h.OS == nodeconfig.MicroOS && strings.Trim(g.Image, "0123456789") != "" {
			v.Errorf(path+".image", "none of Hetzner's images is MicroOS; give a snapshot's ID, or remove this")
		}
		if room := 63 - len(v.cluster.Metadata.Name+"--123"); len(g.Name) > room {
			v.Errorf(path+".name", "a server's name holds the cluster's and the group's, which leaves this one %d characters", room)
		}
		for j, location := range g.Locations {
			if zone := hetznerZones[location]; !v.Has(path+".locations") || !oneOf(v, path+".locations", location, slices.Sorted(maps.Keys(hetznerZones))...) {
				break
			} else if zone != h.Zone() || slices.Index(g.Locations, location) < j {
				v.Errorf(path+".locations", "%s is listed twice, or is outside %s, the network zone of %s", location, h.Zone(), h.Location)
			}
		}
		rival := slices.IndexFunc(spec.NodeGroups[:i], func(other NodeGroup) bool { return other.AddressBlock == g.AddressBlock && other.Name != g.Name })
		if g.AddressBlock < 1 || g.AddressBlock > blocks {
			v.Errorf(path+".addressBlock", "%s has the blocks 1 to %d", spec.Network.CIDR, blocks)
		} else if rival >= 0 {
			v.Errorf(path+".addressBlock", "%s and %s would both have block %d of the network; give the newer of them an addressBlock from 1 to %d", spec.NodeGroups[rival].Name, g.Name, g.AddressBlock, blocks)
		}
	}
	v.hetznerRoom(spec)
}

func (v validator) hetznerRoom(spec Spec) {
	servers, allSpares, mostSpares := 0, 0, 0
	for _, g := range spec.NodeGroups {
		spares := v.cluster.Spares(g)
		servers, allSpares, mostSpares = servers+*g.Count, allSpares+spares, max(mostSpares, spares)
	}
	total, rules := servers+mostSpares, 0
	if spec.Provider.Hetzner.Communication == nodeconfig.Public { // every spare is a source of the firewall's, for three protocols
		total = servers + allSpares
		rules = 3*total + len(spec.Network.SSHAccess) + 2*len(spec.Network.NodePortAccess)
	}
	if total > mesh.MaxMachines {
		v.Errorf(groupsPath, "%d servers, a rollout's spares included, do not fit: a Hetzner network holds %d beside the load balancer", total, mesh.MaxMachines)
	} else if rules > maxEffectiveRules {
		v.Errorf("spec.network.nodePortAccess", "with the servers' own addresses the firewall would have %d rules, and Hetzner takes %d; list fewer ranges", rules, maxEffectiveRules)
	}
}

func (v validator) k3s(kubernetes Kubernetes) {
	if spec := v.cluster.Spec; spec.Provider.Hetzner == nil {
		v.Errorf("spec.kubernetes.distribution", "only the hetzner provider has k3s; use %s", kubeadm)
	} else if spec.Network.CNI == nodeconfig.Bridge {
		v.Errorf("spec.network.cni", "k3s has Flannel in place of the bridge network; leave this out")
	}
	for field, component := range map[string]nodeconfig.Component{
		"apiServer": kubernetes.APIServer.Component, "controllerManager": kubernetes.ControllerManager, "scheduler": kubernetes.Scheduler, "etcd": kubernetes.Etcd,
	} {
		if component.Resources != (nodeconfig.Resources{}) {
			v.refuse("spec.kubernetes."+field, "k3s runs its control plane in no pod", "resources")
		}
	}
}
