package hetzner

import (
	"strconv"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/hetzner"
)

const nodePorts = "30000-32767"

// addFirewalls opens what the spec names, and nothing else. The private network is beyond any firewall.
func (b *builder) addFirewalls(peers engine.Value[[]nodeconfig.Peer]) []engine.Task {
	spec, cluster := b.Cluster.Spec, b.Cluster.Metadata.Name
	everyNode, controlPlane := map[string]hetzner.Rule{}, map[string]hetzner.Rule{}
	open := func(rules map[string]hetzner.Rule, name, protocol, port string, sources []string) {
		if len(sources) > 0 {
			rules[name] = hetzner.Rule{Protocol: protocol, Port: port, Sources: engine.Known(sources)}
		}
	}
	open(everyNode, "ssh", "tcp", strconv.Itoa(remote.Port), spec.Network.SSHAccess)
	open(everyNode, "node-ports-tcp", "tcp", nodePorts, spec.Network.NodePortAccess)
	open(everyNode, "node-ports-udp", "udp", nodePorts, spec.Network.NodePortAccess)
	if b.spec.Endpoint == nodeconfig.WireGuard {
		open(controlPlane, "wireguard", "udp", strconv.Itoa(nodeconfig.WireGuardPort), spec.Network.APIAccess)
	} else if !spec.HasPublicBalancer() {
		open(controlPlane, "api", "tcp", strconv.Itoa(hetznerapi.APIPort), spec.Network.APIAccess)
	}
	if b.spec.Communication == nodeconfig.Public {
		sources := nodes.Pick(peers, func(peers []nodeconfig.Peer) (sources []string) {
			for _, peer := range peers {
				sources = append(sources, hetzner.PeerSource(peer.Address))
			}
			return sources
		})
		for protocol, port := range map[string]string{"tcp": "1-65535", "udp": "1-65535", "icmp": ""} {
			everyNode[hetzner.PeerRules+protocol] = hetzner.Rule{Protocol: protocol, Port: port, Sources: sources}
		}
	}
	firewalls := []engine.Task{engine.Add(b.cloud, "nodes", hetzner.Firewall{Servers: []string{hetznerapi.Selector(cluster, "")}, Rules: everyNode})}
	if len(controlPlane) > 0 {
		firewalls = append(firewalls, engine.Add(b.cloud, "control-plane", hetzner.Firewall{Servers: []string{hetznerapi.Selector(cluster, nodeconfig.ControlPlane)}, Rules: controlPlane}))
	}
	return firewalls
}
