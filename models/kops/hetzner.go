package kops

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/foreign"
)

const hetznerPath = "spec.provider.hetzner"

// These are fields that planner reads only for AWS.
var (
	awsClusterFields = strings.Fields(`cloudLabels networkID additionalNetworkCIDRs dnsZone sshKeyName externalPolicies additionalPolicies serviceAccountIssuerDiscovery cloudConfig karpenter
		iam.permissionsBoundary iam.useServiceAccountExternalPermissions iam.serviceAccountExternalPermissions topology.bastion api.loadBalancer.additionalSecurityGroups`)
	awsGroupFields = strings.Fields(`zones rootVolumeSize rootVolumeType rootVolumeIops rootVolumeThroughput rootVolumeOptimization rootVolumeEncryption rootVolumeEncryptionKey volumes
		maxPrice mixedInstancesPolicy capacityRebalance instanceProtection maxInstanceLifetime suspendProcesses cpuCredits tenancy detailedInstanceMonitoring associatePublicIp
		additionalSecurityGroups securityGroupOverride externalLoadBalancers iam instanceMetadata cloudLabels compressUserData`)
)

func (t *translator) isHetzner() bool { return t.cluster.Spec.CloudProvider == "hetzner" }

func (s source) refuseOnHetzner(path string, fields ...string) {
	for _, field := range fields {
		if s.Has(path + "." + field) {
			s.Unsupported(path+"."+field, "planner has no equivalent on Hetzner")
		}
	}
}

// hetznerGroup keeps of a group what Hetzner has.
func (s source) hetznerGroup(spec groupSpec, at string, g *models.NodeGroup) {
	s.refuseOnHetzner("spec", awsGroupFields...)
	if g.Count == nil {
		s.Unsupported("spec.maxSize", "planner has no autoscaler on Hetzner, so a group has its minSize")
	}
	g.Count, g.CloudGroup = cmp.Or(g.Count, g.Min), models.CloudGroup{MachineType: spec.MachineType, Image: spec.Image}
	s.From(at+".locations", "spec.subnets")
	for _, name := range spec.Subnets {
		g.Locations = append(g.Locations, cmp.Or(s.t.aws.Subnet(name).Zone, name))
	}
	g.Locations = slices.Compact(slices.Sorted(slices.Values(g.Locations)))
}

func (t *translator) hetzner() {
	spec, out := t.cluster.Spec, &t.out.Spec
	h := &models.Hetzner{OS: nodeconfig.Ubuntu}
	out.Provider = models.Provider{Hetzner: h}
	t.refuseOnHetzner("spec", awsClusterFields...)
	t.From(hetznerPath+".location", "spec.subnets")
	for i, subnet := range spec.Subnets {
		h.Location = cmp.Or(h.Location, subnet.Zone)
		t.refuseOnHetzner(fmt.Sprintf("spec.subnets[%d]", i), "id", "cidr", "egress", "additionalRoutes")
		foreign.Only(t.Source, fmt.Sprintf("spec.subnets[%d].type", i), subnet.Type, "Public", "every server has a public address, behind a firewall")
	}
	for i, cluster := range spec.EtcdClusters {
		for j := range cluster.Members {
			t.refuseOnHetzner(fmt.Sprintf("spec.etcdClusters[%d].etcdMembers[%d]", i, j), "volumeType", "volumeSize", "volumeIops", "volumeThroughput", "kmsKeyId", "encryptedVolume")
		}
	}
	if public := t.aws.API.Public; public != nil && !*public {
		h.Endpoint, out.Network.APIAccess = nodeconfig.Internal, nil
	}
	if t.aws.API.DNS != nil {
		t.Unsupported("spec.topology.dns.type", "planner makes no DNS record on Hetzner; use None")
	}
	if t.aws.SSH.PublicKey != "" {
		h.SSHKeys = []string{t.aws.SSH.PublicKey}
	}
	if spec.ClusterAutoscaler.Enabled {
		t.Warn("spec.clusterAutoscaler", "planner has no autoscaler on Hetzner; each group keeps its size")
	}
	t.podNetwork(spec.Networking)
	out.Network.CNI = cmp.Or(out.Network.CNI, nodeconfig.Cilium)
	t.mergeControlPlanes()
}

// mergeControlPlanes makes one group of kops's one for each member of etcd.
func (t *translator) mergeControlPlanes() {
	var groups []models.NodeGroup
	first := -1
	for i, g := range t.out.Spec.NodeGroups {
		if g.Role != nodeconfig.ControlPlane || first < 0 {
			if g.Role == nodeconfig.ControlPlane {
				first = len(groups)
			}
			t.Move(fmt.Sprintf("spec.nodeGroups[%d]", i), fmt.Sprintf("spec.nodeGroups[%d]", len(groups)))
			groups = append(groups, g)
			continue
		}
		merged := &groups[first]
		count, locations := *merged.Count+*g.Count, slices.Compact(slices.Sorted(slices.Values(slices.Concat(merged.Locations, g.Locations))))
		name := g.Name
		g.Name, g.Count, g.Locations, g.Labels[groupLabel] = merged.Name, merged.Count, merged.Locations, merged.Labels[groupLabel]
		if !reflect.DeepEqual(g, *merged) {
			t.Unsupported("spec.etcdClusters", "the control planes are one group on Hetzner, and %s differs from %s in more than its location", name, merged.Name)
		}
		merged.Count, merged.Locations = &count, locations
	}
	t.out.Spec.NodeGroups = groups
}
