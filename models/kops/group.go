package kops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/models/foreign"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// A kopsRole has the defaults that kops gives it.
type kopsRole struct {
	role        nodeconfig.Role
	machineType string
	size        int
	disk        int32
}

var roles = map[string]kopsRole{
	"Master": {nodeconfig.ControlPlane, "t3.medium", 1, 64}, "ControlPlane": {nodeconfig.ControlPlane, "t3.medium", 1, 64},
	"Node": {nodeconfig.Worker, "t3.medium", 2, 128}, "Bastion": {nodeconfig.Bastion, "t3.micro", 1, 32},
}

// groupOrigins are the fields of a node group whose names differ in kops.
var groupOrigins = map[string]string{
	"count": "minSize", "min": "minSize", "max": "maxSize", "machineTypes": "mixedInstancesPolicy.instances", "spot": "mixedInstancesPolicy", "spot.maxPrice": "maxPrice",
	"rootVolume.size": "rootVolumeSize", "rootVolume.type": "rootVolumeType", "rootVolume.iops": "rootVolumeIops", "rootVolume.throughput": "rootVolumeThroughput",
	"tags": "cloudLabels", "labels": "nodeLabels", "instanceProfile": "iam.profile", "securityGroups": "additionalSecurityGroups",
	"metadataHopLimit": "instanceMetadata.httpPutResponseHopLimit", "suspendedProcesses": "suspendProcesses", "targetGroups": "externalLoadBalancers",
	"loadBalancers": "externalLoadBalancers", "scaleInProtection": "instanceProtection", "ebsOptimized": "rootVolumeOptimization", "userData": "additionalUserData",
}

func (t *translator) group(s source) {
	m := read[groupSpec](s)
	spec, at := m.Spec, fmt.Sprintf("spec.nodeGroups[%d]", len(t.out.Spec.NodeGroups))
	defaults, known := roles[spec.Role]
	if !known {
		s.Errorf("spec.role", "planner has no role %q; it has Master, Node and Bastion", spec.Role)
		return
	}
	s.From(at, "spec")
	s.From(at+".name", "metadata.name")
	for field, origin := range groupOrigins {
		s.From(at+"."+field, "spec."+origin)
	}
	g := models.NodeGroup{Name: m.Metadata.Name, Role: defaults.role, Taints: spec.Taints, UserData: spec.AdditionalUserData, CloudGroup: models.CloudGroup{
		MachineType: spec.MachineType, Image: spec.Image, Subnets: spec.Subnets, Tags: spec.CloudLabels, InstanceProfile: spec.IAM.Profile,
		SecurityGroup: spec.SecurityGroupOverride, SecurityGroups: spec.AdditionalSecurityGroups, MetadataHopLimit: spec.InstanceMetadata.HopLimit,
		MaxInstanceLifetime: spec.MaxInstanceLifetime, DetailedMonitoring: spec.DetailedMonitoring,
		ScalingGroupOnly: models.ScalingGroupOnly{
			SuspendedProcesses: spec.SuspendProcesses, CapacityRebalance: spec.CapacityRebalance, ScaleInProtection: spec.InstanceProtection,
			CPUCredits: spec.CPUCredits, Tenancy: spec.Tenancy, EBSOptimized: spec.RootVolumeOptimization, CompressUserData: spec.CompressUserData,
		},
	}}
	if strings.Contains(g.MachineType, ",") {
		g.MachineType, g.MachineTypes = "", strings.Split(strings.ReplaceAll(g.MachineType, " ", ""), ",")
	}
	for i, zone := range spec.Zones {
		if len(spec.Subnets) > 0 && !slices.ContainsFunc(spec.Subnets, func(name string) bool { return t.aws.Subnet(name).Zone == zone }) {
			s.Unsupported(fmt.Sprintf("spec.zones[%d]", i), "the group's subnets decide, and none is in %s", zone)
		}
	}
	if len(spec.Subnets) == 0 {
		g.Zones = spec.Zones
	} else if t.aws.Subnet(spec.Subnets[0]).Type == models.Public && spec.AssociatePublicIP != nil && !*spec.AssociatePublicIP {
		g.PublicIP = spec.AssociatePublicIP // otherwise the subnet decides, in kops too
	}
	foreign.Only(s.Source, "spec.instanceMetadata.httpTokens", spec.InstanceMetadata.Tokens, "required", "machines always use IMDSv2")
	for _, balancer := range spec.ExternalLoadBalancers {
		if balancer.TargetGroupARN != "" {
			g.TargetGroups = append(g.TargetGroups, balancer.TargetGroupARN)
		}
		if balancer.Name != "" {
			g.LoadBalancers = append(g.LoadBalancers, balancer.Name)
		}
	}
	s.capacity(spec, defaults, &g)
	s.volumes(spec, defaults, &g)
	s.node(spec, at, &g)
	s.checkFileRoles(spec.FileAssets)
	t.extras(spec, &g)
	if t.isHetzner() {
		s.hetznerGroup(spec, at, &g)
	}
	t.out.Spec.NodeGroups = append(t.out.Spec.NodeGroups, g)
}

func (s source) capacity(spec groupSpec, defaults kopsRole, g *models.NodeGroup) {
	switch spec.Manager {
	case "Karpenter":
		g.Manager, g.Min, g.Max = models.Karpenter, spec.MinSize, spec.MaxSize
	case "", "CloudGroup":
		g.Min = cmp.Or(spec.MinSize, new(min(defaults.size, *cmp.Or(spec.MaxSize, &defaults.size))))
		if g.Max = cmp.Or(spec.MaxSize, new(max(defaults.size, *g.Min))); len(g.Types()) == 0 {
			g.MachineType = defaults.machineType
		}
		if *g.Min == *g.Max {
			g.Count, g.Min, g.Max = g.Min, nil, nil
		}
		if g.Role == nodeconfig.Worker {
			g.Autoscale = spec.Autoscale
		}
	default:
		s.Errorf("spec.manager", "unknown value %q; %s", spec.Manager, decode.Suggest(spec.Manager, "CloudGroup", "Karpenter"))
	}
	if spec.MaxPrice != nil {
		g.Spot = &models.Spot{MaxPrice: *spec.MaxPrice}
	}
	mix := spec.MixedInstancesPolicy
	if mix == nil {
		return
	} else if len(mix.Instances) > 0 {
		g.MachineType, g.MachineTypes = "", mix.Instances
	}
	foreign.Only(s.Source, "spec.mixedInstancesPolicy.onDemandAllocationStrategy", mix.OnDemandStrategy, "prioritized", "on-demand machines follow the order of the types")
	if g.Spot = nil; *cmp.Or(mix.OnDemandAboveBase, new(int32(100))) < 100 { // otherwise none is a spot instance
		g.Spot = &models.Spot{
			OnDemandBase: mix.OnDemandBase, OnDemandPercent: *mix.OnDemandAboveBase, Strategy: mix.SpotStrategy, Pools: mix.SpotPools, MaxPrice: *cmp.Or(spec.MaxPrice, new("")),
		}
	}
}

func (s source) volumes(spec groupSpec, defaults kopsRole, g *models.NodeGroup) {
	const why = "volumes are always encrypted"
	s.Always("spec.rootVolumeEncryption", spec.RootVolumeEncryption, why)
	g.RootVolume = models.Disk{
		Size: cmp.Or(spec.RootVolumeSize, defaults.disk), Type: spec.RootVolumeType, IOPS: spec.RootVolumeIOPS, Throughput: spec.RootVolumeThroughput, KMSKey: spec.RootVolumeEncryptionKey,
	}
	if strings.HasPrefix(g.RootVolume.Type, "io") {
		g.RootVolume.IOPS = cmp.Or(g.RootVolume.IOPS, 100)
	}
	for i, v := range spec.Volumes {
		s.Always(fmt.Sprintf("spec.volumes[%d].encrypted", i), v.Encrypted, why)
		g.Volumes = append(g.Volumes, models.Volume{
			Device: v.Device, Keep: !*cmp.Or(v.DeleteOnTermination, new(true)), Disk: models.Disk{Size: v.Size, Type: v.Type, IOPS: v.IOPS, Throughput: v.Throughput, KMSKey: v.Key},
		})
	}
}

// node gives the group the labels that kops would, since workloads select by them.
func (s source) node(spec groupSpec, at string, g *models.NodeGroup) {
	if g.Role == nodeconfig.Bastion { // `kops create cluster` labels a bastion too, though it has no Node
		g.Taints = nil
		return
	}
	g.Labels, g.Kubelet = map[string]string{groupLabel: g.Name}, models.KubeletSettings{}
	if g.Role == nodeconfig.Worker {
		g.Labels["node-role.kubernetes.io/node"] = ""
	}
	maps.Copy(g.Labels, spec.NodeLabels)
	s.t.kubelet("spec.kubelet", s.t.cluster.Spec.Kubelet, at, g.Kubelet)
	if g.Role == nodeconfig.ControlPlane {
		s.t.kubelet("spec.masterKubelet", s.t.cluster.Spec.MasterKubelet, at, g.Kubelet)
	}
	s.kubelet("spec.kubelet", spec.Kubelet, at, g.Kubelet)
}
