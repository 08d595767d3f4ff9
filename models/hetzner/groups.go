package hetzner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/hetzner"
)

type groupRef = engine.Ref[hetzner.NodeGroup, hetzner.GroupStatus]

func (b *builder) shapeOf(group models.NodeGroup) hetzner.Shape {
	return hetzner.Shape{
		Count: *group.Count, MachineType: group.MachineType, Image: group.Image, Locations: group.Locations, Addresses: b.layout.Range(group.AddressBlock),
		LabelsAndTaints: nodes.LabelsAndTaints(group), SSHKeys: SSHKeys(b.spec), AdminPeer: b.spec.Endpoint == nodeconfig.WireGuard,
		DrainTimeout: b.Cluster.Policy(group).DrainTimeout(),
	}
}

// addAddresses returns every server as a peer, spares included, and the public addresses that must outlive a server, by group: those in a kubeconfig or in a firewall's rule.
func (b *builder) addAddresses() (engine.Value[[]nodeconfig.Peer], map[string][]engine.Value[engine.ID[hetzner.PrimaryIP]]) {
	var peers []engine.Value[nodeconfig.Peer]
	kept := map[string][]engine.Value[engine.ID[hetzner.PrimaryIP]]{}
	for _, group := range b.Cluster.Spec.NodeGroups {
		shape := b.shapeOf(group)
		for i, name := range rollout.Names(group.Name, *group.Count+b.Cluster.Spares(group)) {
			slot, public := shape.Slot(i+1), engine.Value[hetzner.PublicAddress]{}
			if isNodeAddress := b.spec.Communication == nodeconfig.Public; isNodeAddress || (group.Role == nodeconfig.ControlPlane && i < *group.Count) {
				ip := engine.Add(b.cloud, name, hetzner.PrimaryIP{Location: slot.Location})
				if kept[group.Name] = append(kept[group.Name], ip.ID()); isNodeAddress {
					public = ip.Out()
				}
			}
			peers = append(peers, nodes.Pick(public, func(public hetzner.PublicAddress) nodeconfig.Peer {
				return b.layout.Peer(hetznerapi.FullName(b.Cluster.Metadata.Name, name), slot.Private, public.IP)
			}))
		}
	}
	return engine.All(peers), kept
}

func (b *builder) addGroups(network engine.Value[engine.ID[hetzner.Network]]) (controlPlane groupRef, workers []groupRef, _ error) {
	spec := b.Cluster.Spec
	balancer := engine.Add(b.cloud, hetzner.LoadBalancerName, hetzner.LoadBalancer{
		Location: b.spec.Location, Type: b.spec.LoadBalancerType, Network: network, Address: b.layout.Balancer(), Public: spec.HasPublicBalancer(), Serving: true,
	})
	// Its address is known ahead of it, so making a lost one again changes no machine.
	apiServers := engine.After(engine.Known([]string{hetzner.Endpoint{Private: b.layout.Balancer()}.Address(tasks.APIServer)}), balancer)
	archs := map[string]engine.Value[[]string]{}
	for _, group := range spec.NodeGroups {
		archs[group.Name] = engine.Known([]string{models.HetznerArch(group.MachineType)})
	}
	assets := b.AddUploads(b.Host, archs, nodeconfig.InboxURL)
	peers, primaryIPs := b.addAddresses()
	needs := append(b.addFirewalls(peers), b.secrets...)
	key := engine.Add(b.cloud, hetzner.SSHKeyName, hetzner.SSHKey{PublicKey: nodes.Pick(b.Bundles[pki.SSH], func(bundle string) string { return strings.Split(bundle, "\n")[0] })})
	for i, group := range spec.NodeGroups {
		path := fmt.Sprintf("spec.nodeGroups[%d]", i)
		wanted, err := b.addDocuments(path, group, apiServers, assets, archs[group.Name])
		if err != nil {
			return controlPlane, nil, err
		}
		launch := &wanted.Launch
		launch.Network, launch.SSHKey, launch.PrimaryIPs, launch.Peers, launch.Offer = network, key.ID(), primaryIPs[group.Name], peers, b.offer(path, group)
		launch.Existing = b.census.Machines
		for _, name := range rollout.Names(group.Name, (*group.Count+hetzner.PlacementGroupSize-1)/hetzner.PlacementGroupSize) {
			launch.PlacementGroups = append(launch.PlacementGroups, engine.Add(b.cloud, name, hetzner.PlacementGroup{Type: "spread"}).ID())
		}
		added := engine.Add(b.cloud, group.Name, wanted)
		b.WarnOfHeld(nodes.Pick(added.Out(), func(status hetzner.GroupStatus) []string { return status.Held }))
		for _, need := range needs {
			added.DependsOn(need)
		}
		if group.Role == nodeconfig.ControlPlane {
			controlPlane = added
		} else {
			workers = append(workers, added)
		}
	}
	for _, group := range workers {
		group.DependsOn(controlPlane)
	}
	return controlPlane, workers, nil
}

// growVar is for MicroOS, whose root is read-only and whose last partition is /var.
var growVar = userdata.Part{Name: "planner-disk", Type: userdata.CloudConfig, Content: "growpart: {devices: [/var]}\nresize_rootfs: false\n"}

// addDocuments returns a group with all that follows from them. Labels and taints are in neither, so that they change in place.
func (b *builder) addDocuments(path string, group models.NodeGroup, apiServers engine.Value[[]string], assets nodes.Assets, archs engine.Value[[]string]) (hetzner.NodeGroup, error) {
	settings, err := b.Settings(group)
	settings.Labels, settings.Taints, settings.K3s, settings.OS, settings.Mesh = nil, nil, b.Cluster.Spec.Kubernetes.IsK3s(), b.spec.OS, b.layout.Mesh
	if *b.spec.CloudController {
		settings.Cloud = hetzner.Provider
	}
	if b.spec.OS == nodeconfig.MicroOS {
		group.UserData = append(slices.Clone(group.UserData), growVar)
	}
	installed, nodeup := assets.ForRole(group.Role, archs), assets.Nodeup(group.Name, archs)
	documents := b.AddDocuments(tasks.NodeupConfig{Settings: settings, APIServers: apiServers, Assets: installed}, tasks.UserData{
		Boot: nodeconfig.Boot{Delivered: true}, Nodeup: nodeup, Parts: group.UserData,
		Check: func(document string) error {
			return b.Cluster.Blame(path+".userData", checkUserDataSize(document, group.UserData))
		},
	})
	name, terms := b.Cluster.Metadata.Name, b.census.Rollouts.GroupSettings(group)
	prefix := hetznerapi.FullName(name, group.Name)
	terms.Keysets = slices.Concat(terms.Keysets, b.tokenKeysets())
	return hetzner.NodeGroup{
		Role: group.Role, Shape: b.shapeOf(group), Machines: rollout.WantedStates(prefix, *group.Count), UserData: documents.UserData.ID,
		Replace: b.Cluster.RunOptions.ToReplace(group.Name, rollout.Names(prefix, *group.Count)), Restore: nodes.Snapshot(terms),
		Launch: hetzner.Launch{GroupSettings: terms, Cluster: name, UserData: documents.UserData.Contents, Config: documents.Config.Contents, Assets: engine.Map2(nodeup, installed, delivered)},
	}, err
}

// delivered returns the hashes of the assets that come from this host. nodeup is last, since it expects the others.
func delivered(nodeup, installed map[string]nodeconfig.Asset) (hashes []string, _ error) {
	for _, assets := range []map[string]nodeconfig.Asset{installed, nodeup} {
		for _, key := range slices.Sorted(maps.Keys(assets)) {
			if asset := assets[key]; asset.URLs[0] == nodeconfig.InboxURL(asset.SHA256) {
				hashes = append(hashes, asset.SHA256)
			}
		}
	}
	return hashes, nil
}

func (b *builder) offer(path string, group models.NodeGroup) engine.Value[hetzner.Offer] {
	return nodes.Pick(b.catalog, func(catalog *hetznerapi.Catalog) (offer hetzner.Offer) {
		arch := models.HetznerArch(group.MachineType)
		image, err := catalog.FindImage(b.spec.OS, group.Image, arch)
		offer = hetzner.Offer{Image: image, Refusals: map[string]string{}}
		for _, location := range group.Locations {
			if err := cmp.Or(b.Cluster.Blame(path+".machineType", catalog.CheckType(group.MachineType, arch, location)), b.Cluster.Blame(path, err)); err != nil {
				offer.Refusals[location] = err.Error()
			}
		}
		return offer
	})
}
