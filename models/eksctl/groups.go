package eksctl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/models"
	"github.com/planner/planner/models/foreign"
)

const (
	defaultType = "m5.large"
	defaultSize = 2
)

var groupOrigins = map[string]string{
	"count": "desiredCapacity", "desired": "desiredCapacity", "min": "minSize", "max": "maxSize", "machineType": "instanceType", "image": "ami", "family": "amiFamily",
	"zones": "availabilityZones", "rootVolume": "volumeSize", "rootVolume.type": "volumeType", "rootVolume.iops": "volumeIOPS", "rootVolume.throughput": "volumeThroughput",
	"volumes": "additionalVolumes", "securityGroups": "securityGroups.attachIDs", "instanceProfile": "iam.instanceProfileARN", "metadataHopLimit": "disablePodIMDS",
	"detailedMonitoring": "enableDetailedMonitoring", "efa": "efaEnabled", "placementGroup": "placement.groupName", "userData": "preBootstrapCommands",
	"overrideBootstrap": "overrideBootstrapCommand", "bottlerocket": "bottlerocket.settings", "kubelet": "kubeletExtraConfig", "kubelet.maxPods": "maxPodsPerNode",
	"ssm": "ssh.enableSsm", "ssh.keyName": "ssh.publicKeyName", "ssh.publicKeyFile": "ssh.publicKeyPath", "ssh.from": "ssh.sourceSecurityGroupIds", "rollout": "updateConfig",
	"suspendedProcesses": "asgSuspendProcesses", "targetGroups": "targetGroupARNs", "loadBalancers": "classicLoadBalancerNames", "spot": "instancesDistribution",
}

// A groupSource is one group's place in each of the two.
type groupSource struct {
	*translator
	at, origin string
}

func (t *translator) groups() {
	source := func(list string, i int) groupSource {
		s := groupSource{t, fmt.Sprintf("spec.nodeGroups[%d]", len(t.out.Spec.NodeGroups)), fmt.Sprintf("%s[%d]", list, i)}
		t.origins(s.at, s.origin, groupOrigins)
		return s
	}
	for i, in := range t.in.NodeGroups {
		t.out.Spec.NodeGroups = append(t.out.Spec.NodeGroups, source("nodeGroups", i).selfManaged(in))
	}
	for i, in := range t.in.ManagedNodeGroups {
		t.out.Spec.NodeGroups = append(t.out.Spec.NodeGroups, source("managedNodeGroups", i).managed(in))
	}
}

// checkSelector lets one stand beside the types that it chose, as eksctl's dry run prints it.
func (s groupSource) checkSelector(in group, chosen []string) {
	if len(in.InstanceSelector) > 0 && len(chosen) == 0 {
		s.Unsupported(s.origin+".instanceSelector", "its choice would change as EC2 gains types; list them, as `eksctl create cluster --dry-run` prints them")
	}
}

func (s groupSource) managed(in managedGroup) models.NodeGroup {
	s.From(s.at+".machineTypes", s.origin+".instanceTypes")
	g := s.group(in.group, models.Managed)
	g.Manager, g.MachineTypes, g.ReleaseVersion, g.Repair = "", in.InstanceTypes, in.ReleaseVersion, in.NodeRepairConfig.Enabled
	g.Rollout = models.Rollout{MaxUnavailable: in.UpdateConfig.MaxUnavailable, MaxUnavailablePercent: in.UpdateConfig.MaxUnavailablePercentage}
	s.checkSelector(in.group, in.InstanceTypes)
	if g.LaunchTemplate = (*models.LaunchTemplate)(in.LaunchTemplate); g.LaunchTemplate != nil {
		foreign.Only(s.Source, s.origin+".instanceName", in.InstanceName+in.InstancePrefix, "", "the group's own launch template names its machines")
	} else if len(g.MachineTypes) == 0 {
		g.MachineType = cmp.Or(g.MachineType, defaultType)
	}
	if in.Spot {
		g.Spot = &models.Spot{}
	}
	foreign.Only(s.Source, s.origin+".propagateASGTags", in.PropagateASGTags, false, "EKS runs this group's scaling group, and the cluster autoscaler asks EKS for its labels and taints")
	return g
}

func (s groupSource) selfManaged(in selfManagedGroup) models.NodeGroup {
	s.From(s.at+".machineTypes", s.origin+".instancesDistribution.instanceTypes")
	g := s.group(in.group, models.ScalingGroup)
	g.MachineType, g.CPUCredits, g.MaxInstanceLifetime.Duration = cmp.Or(g.MachineType, defaultType), in.CPUCredits, time.Duration(in.MaxInstanceLifetime)*time.Second
	g.SuspendedProcesses, g.TargetGroups, g.LoadBalancers = in.SuspendProcesses, in.TargetGroupARNs, in.ClassicLoadBalancerNames
	foreign.Only(s.Source, s.origin+".containerRuntime", in.ContainerRuntime, "containerd", "EKS's images have only containerd")
	foreign.Only(s.Source, s.origin+".updateConfig", in.UpdateConfig, updateConfig{}, "this is for a managed group")
	if maps.Copy(g.Kubelet, in.KubeletExtraConfig); in.ClusterDNS != "" {
		s.From(s.at+".kubelet.clusterDNS", s.origin+".clusterDNS")
		g.Kubelet["clusterDNS"] = fmt.Appendf(nil, "[%q]", in.ClusterDNS)
	}
	if mix := in.InstancesDistribution; mix != nil {
		if g.CapacityRebalance = mix.CapacityRebalance; len(mix.InstanceTypes) > 0 {
			foreign.Only(s.Source, s.origin+".instanceType", in.InstanceType, "mixed", "instancesDistribution lists the types")
			g.MachineType, g.MachineTypes = "", mix.InstanceTypes
		}
		if percent := *cmp.Or(mix.OnDemandPercentageAboveBaseCapacity, new(int32(100))); percent < 100 { // otherwise none is a spot instance
			g.Spot = &models.Spot{
				OnDemandBase: mix.OnDemandBaseCapacity, OnDemandPercent: percent, MaxPrice: mix.MaxPrice, Strategy: cmp.Or(mix.SpotAllocationStrategy, "lowest-price"), Pools: mix.SpotInstancePools,
			}
		}
	}
	if in.PropagateASGTags { // for an autoscaler that has no Node to learn these from
		const template = "k8s.io/cluster-autoscaler/node-template/"
		for key, value := range g.Labels {
			g.Tags[template+"label/"+key] = value
		}
		for _, taint := range g.Taints {
			at := strings.IndexAny(taint, "=:")
			g.Tags[template+"taint/"+taint[:at]] = strings.TrimPrefix(taint[at:], "=")
		}
	}
	if in.IAM.WithAddonPolicies["autoScaler"] {
		g.Tags["k8s.io/cluster-autoscaler/enabled"], g.Tags["k8s.io/cluster-autoscaler/"+s.out.Metadata.Name] = "true", "owned"
	}
	s.checkSelector(in.group, g.MachineTypes)
	return g
}

func (s groupSource) group(in group, manager models.Manager) models.NodeGroup {
	g := models.NodeGroup{Name: in.Name, Labels: map[string]string{}, CloudGroup: models.CloudGroup{
		Manager: manager, MachineType: in.InstanceType, Tags: map[string]string{}, SecurityGroups: in.SecurityGroups.AttachIDs, DetailedMonitoring: in.EnableDetailedMonitoring,
	}}
	g.EFA, g.PlacementGroup, g.EBSOptimized = in.EFAEnabled, in.Placement.GroupName, in.EBSOptimized
	if maps.Copy(g.Tags, in.Tags); in.InstanceName+in.InstancePrefix != "" {
		g.Tags["Name"] = strings.TrimPrefix(in.InstancePrefix+"-"+cmp.Or(in.InstanceName, s.out.Metadata.Name+"-"+in.Name+"-Node"), "-")
	}
	if shared := s.in.VPC.SharedNodeSecurityGroup; shared != "" && manager != models.Managed {
		g.SecurityGroups = append(slices.Clone(g.SecurityGroups), shared)
	}
	const why = "nodes always have EKS's own security group, through which they reach the control plane and each other"
	s.Always(s.origin+".securityGroups.withShared", in.SecurityGroups.WithShared, why)
	s.Always(s.origin+".securityGroups.withLocal", in.SecurityGroups.WithLocal, why)
	if s.Always(s.origin+".disableIMDSv1", in.DisableIMDSv1, "machines always use IMDSv2"); in.DisablePodIMDS {
		g.MetadataHopLimit = 1
	}
	s.size(in, &g)
	s.place(in, &g)
	s.volumes(in, &g)
	s.role(in.IAM, &g)
	s.ssh(in, &g)
	s.node(in, &g)
	return g
}

func (s groupSource) size(in group, g *models.NodeGroup) {
	desired := *cmp.Or(in.DesiredCapacity, in.MinSize, new(min(defaultSize, *cmp.Or(in.MaxSize, new(defaultSize)))))
	g.Min = cmp.Or(in.MinSize, &desired)
	g.Max = cmp.Or(in.MaxSize, new(max(desired, *g.Min)))
	if g.Manager == models.Managed && in.MaxSize == nil {
		g.Max = new(max(1, *g.Max))
	}
	if *g.Min == desired && *g.Max == desired {
		g.Count, g.Min, g.Max = g.Min, nil, nil
	} else {
		g.Desired = in.DesiredCapacity
	}
}

func (s groupSource) place(in group, g *models.NodeGroup) {
	kind := models.Public
	if in.PrivateNetworking {
		kind = models.Private
	}
	for i, name := range in.Subnets {
		g.Subnets = append(g.Subnets, s.subnetNamed(name, fmt.Sprintf("%s.subnets[%d]", s.origin, i), kind))
	}
	if len(in.Subnets) > 0 {
		g.Zones = in.AvailabilityZones // which loading refuses beside them
		return
	}
	zones := in.AvailabilityZones
	for _, subnet := range s.eks.Subnets {
		// For EFA eksctl takes one zone.
		if subnet.Type == kind && (slices.Contains(zones, subnet.Zone) || (len(zones) == 0 && (!in.EFAEnabled || len(g.Subnets) == 0))) {
			g.Subnets = append(g.Subnets, subnet.Name)
		}
	}
	for i, zone := range zones {
		if !slices.ContainsFunc(s.eks.Subnets, func(subnet models.Subnet) bool { return subnet.Type == kind && subnet.Zone == zone }) {
			s.Errorf(fmt.Sprintf("%s.availabilityZones[%d]", s.origin, i), "the cluster has no %s subnet in %s; list the cluster's availabilityZones, or give each of vpc.subnets its az", kind, zone)
		}
	}
	if len(g.Subnets)+len(zones) == 0 && len(s.eks.Subnets) > 0 {
		s.Errorf(s.origin+".privateNetworking", "the cluster has no %s subnet; add one to vpc.subnets, or change this", kind)
	}
}

func (s groupSource) disk(origin string, in volume) models.Disk {
	s.Always(origin+".volumeEncrypted", in.VolumeEncrypted, "volumes are always encrypted")
	return models.Disk{Size: in.VolumeSize, Type: in.VolumeType, IOPS: in.VolumeIOPS, Throughput: in.VolumeThroughput, KMSKey: in.VolumeKmsKeyID}
}

func (s groupSource) volumes(in group, g *models.NodeGroup) {
	g.RootVolume = s.disk(s.origin, in.volume)
	family := families[strings.ToLower(in.AMIFamily)]
	foreign.Only(s.Source, s.origin+".volumeName", in.VolumeName, family.DataDevice(""), "the device follows from the image")
	for i, extra := range in.AdditionalVolumes {
		origin := fmt.Sprintf("%s.additionalVolumes[%d]", s.origin, i)
		s.origins(fmt.Sprintf("%s.volumes[%d]", s.at, i), origin, map[string]string{
			"device": "volumeName", "size": "volumeSize", "type": "volumeType", "iops": "volumeIOPS", "throughput": "volumeThroughput",
		})
		extra.VolumeSize = cmp.Or(extra.VolumeSize, 80)
		g.Volumes = append(g.Volumes, models.Volume{Device: extra.VolumeName, Disk: s.disk(origin, extra)})
	}
}

func (s groupSource) role(in nodeIAM, g *models.NodeGroup) {
	origin := s.origin + ".iam"
	s.origins(s.at+".iam", origin, roleOrigins(map[string]string{
		"role": "instanceRoleARN", "roleName": "instanceRoleName", "permissionsBoundary": "instanceRolePermissionsBoundary", "wellKnown": "withAddonPolicies",
	}))
	g.IAM.OwnRole = models.OwnRole{
		RoleName: in.InstanceRoleName, Permissions: in.permissions(), WellKnown: s.wellKnown(origin+".withAddonPolicies", in.WithAddonPolicies), PermissionsBoundary: in.InstanceRolePermissionsBoundary,
	}
	if g.InstanceProfile = in.InstanceProfileARN; g.InstanceProfile == "" { // otherwise its role is looked up
		g.IAM.ARN = in.InstanceRoleARN
	}
	if len(in.AttachPolicyARNs) > 0 { // in eksctl these take the place of the usual ones
		if g.IAM.DefaultPolicies = new(false); g.Manager != models.Managed {
			g.IAM.Policies = append(slices.Clone(g.IAM.Policies), s.awsPolicy("AmazonEC2ContainerRegistryPullOnly"))
		}
	}
}

func (s groupSource) ssh(in group, g *models.NodeGroup) {
	if in.SSH == nil {
		return
	}
	key := models.NodeSSH{KeyName: in.SSH.PublicKeyName, PublicKey: strings.TrimSpace(in.SSH.PublicKey), PublicKeyFile: in.SSH.PublicKeyPath, From: in.SSH.SourceSecurityGroupIDs}
	if g.SSM = in.SSH.EnableSSM; !*cmp.Or(in.SSH.Allow, new(key.HasKey())) {
		return
	} else if g.SSH = key; !key.HasKey() {
		g.SSH.PublicKeyFile = "~/.ssh/id_rsa.pub"
	}
	switch network := s.out.Spec.Network.CIDR; {
	case len(key.From) > 0:
	case !in.PrivateNetworking:
		g.SSH.From = []string{"0.0.0.0/0", "::/0"}
	case network.IsValid():
		g.SSH.From = []string{network.String()}
	default:
		s.Errorf(s.origin+".ssh", "this lets in the whole VPC, whose range is not given; add vpc.cidr, or sourceSecurityGroupIds")
	}
}
