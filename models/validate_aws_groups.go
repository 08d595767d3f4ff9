package models

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/text/decode"
)

const (
	lowestPrice = "lowest-price"
	// maxSecurityGroups is the most that AWS allows on a network interface.
	maxSecurityGroups = 16
)

var (
	machineTypePattern = regexp.MustCompile(`^[a-z][a-z0-9-]*\.[a-z0-9-]+$`)
	devicePattern      = regexp.MustCompile(`^/dev/(xvd|sd)[b-t]$`)
	profilePattern     = regexp.MustCompile(`^[\w+=,.@-]{1,128}$`)
	scalingProcesses   = []string{
		"AZRebalance", "AddToLoadBalancer", "AlarmNotification", "HealthCheck", "InstanceRefresh", "Launch", "ReplaceUnhealthy", "ScheduledActions", "Terminate",
	}
)

// Members returns the names of a control-plane group's scaling groups, which are also those of its members in etcd.
func (g NodeGroup) Members() []string {
	names := []string{g.Name}
	for i := 2; i <= min(*g.Count, maxCount); i++ {
		names = append(names, g.Name+"-"+strconv.Itoa(i))
	}
	return names
}

// refuse reports each of some fields that is set.
func (v validator) refuse(path, why string, fields ...string) {
	for _, field := range fields {
		if v.Has(path + "." + field) {
			v.Errorf(path+"."+field, "%s, so this would do nothing; remove it", why)
		}
	}
}

func (v validator) awsGroup(path string, group NodeGroup) {
	v.cloudGroup(path, group, ScalingGroup, Karpenter)
	if group.MetadataHopLimit == 1 && group.Role == nodeconfig.ControlPlane && v.cluster.Spec.Provider.AWS.Issuer == nil && len(v.cluster.Spec.awsPresets()) > 1 {
		v.cluster.warnf(path+".metadataHopLimit", "the EBS driver and the autoscalers run here with the machine's role, and one hop keeps it from them; raise this, or set spec.provider.aws.issuer")
	}
	if group.Role == nodeconfig.Bastion {
		v.refuse(path, "a bastion is not a node", "labels", "taints", "kubelet", "autoscale", "rollout.drainTimeout")
	} else if group.Manager == ScalingGroup && v.Has(path+".autoscale") && !v.cluster.Spec.Provider.AWS.ClusterAutoscaler {
		v.cluster.warnf(path+".autoscale", "this does nothing without %s.clusterAutoscaler", awsPath)
	}
}

func (v validator) cloudGroup(path string, group NodeGroup, managers ...Manager) {
	a := v.cluster.Spec.Provider.AWSSettings()
	v.bounds(path, group)
	v.machineTypes(path, group)
	v.placement(path, group)
	v.tags(path+".tags", group.Tags, len(a.Tags))
	v.disk(path+".rootVolume", group.RootVolume)
	for i, volume := range group.Volumes {
		at := fmt.Sprintf("%s.volumes[%d]", path, i)
		if v.disk(at, volume.Disk); !devicePattern.MatchString(volume.Device) || slices.ContainsFunc(group.Volumes[:i], func(other Volume) bool { return other.Device == volume.Device }) {
			v.Errorf(at+".device", "a device of its own is required, from /dev/xvdb to /dev/xvdt")
		}
	}
	v.id(path+".securityGroupOverride", group.SecurityGroup, "sg")
	if v.ids(path+".securityGroups", group.SecurityGroups, "sg"); len(group.SecurityGroups) >= maxSecurityGroups {
		v.Errorf(path+".securityGroups", "a machine has at most %d security groups, its role's included", maxSecurityGroups)
	}
	if group.InstanceProfile != "" && !profilePattern.MatchString(group.InstanceProfile) {
		v.arn(path+".instanceProfile", group.InstanceProfile, "iam", "instance-profile")
	}
	if group.MetadataHopLimit < 1 || group.MetadataHopLimit > 64 {
		v.Errorf(path+".metadataHopLimit", "%d is not between 1 and 64", group.MetadataHopLimit)
	}
	if lifetime := group.MaxInstanceLifetime.Duration; lifetime != 0 && (lifetime < 24*time.Hour || lifetime > 365*24*time.Hour) {
		v.Errorf(path+".maxInstanceLifetime", "%s is not between 24h and a year", lifetime)
	}
	switch {
	case !oneOf(v, path+".manager", group.Manager, managers...):
	case group.Manager == Karpenter && group.Role != nodeconfig.Worker:
		v.Errorf(path+".manager", "Karpenter launches only workers")
	case group.Manager == Karpenter:
		v.refuse(path, "Karpenter launches this group's machines", decode.Fields[ScalingGroupOnly]()...)
		v.refuse(path+".spot", "Karpenter chooses spot instances by its own rules", decode.Fields[Spot]()...)
		if *group.Count > 0 && group.Max != nil && *group.Max > *group.Count {
			v.cluster.warnf(path+".min", "with Karpenter a minimum makes the pool static, so it stays at %d and never grows to %d; for one that grows, leave this out", *group.Count, *group.Max)
		}
	default:
		v.scalingGroup(path, group)
	}
}

func (v validator) bounds(path string, group NodeGroup) {
	ranged := v.Has(path+".min") || v.Has(path+".max")
	switch {
	case ranged && v.Has(path+".count"):
		v.Errorf(path+".count", "keep either this, or min and max")
	case ranged && group.Role == nodeconfig.ControlPlane:
		v.Errorf(path, "control planes do not scale; give a count in place of min and max")
	case group.Max != nil && (*group.Max < *group.Count || *group.Max > maxCount) && ranged:
		v.Errorf(path+".max", "%d is not between the minimum, %d, and %d", *group.Max, *group.Count, maxCount)
	case group.Role == nodeconfig.ControlPlane && *group.Count == 0:
		v.Errorf(path+".count", "a control-plane group needs a machine")
	}
	if group.Role != nodeconfig.ControlPlane {
		return
	}
	for _, member := range group.Members()[1:] {
		if slices.ContainsFunc(v.cluster.Spec.NodeGroups, func(other NodeGroup) bool { return other.Name == member }) {
			v.Errorf(path+".name", "one of these control planes would be named %s, like another group; rename that", member)
		}
	}
}

func (v validator) machineTypes(path string, group NodeGroup) {
	if group.MachineType != "" && len(group.MachineTypes) > 0 {
		v.Errorf(path+".machineType", "keep either this or machineTypes")
	} else if len(group.Types()) == 0 && group.Manager != Karpenter && group.LaunchTemplate == nil {
		v.Errorf(path+".machineType", "a machine type is required, such as m7i.large")
	}
	for i, name := range group.Types() {
		at := path + ".machineType"
		if group.MachineType == "" {
			at = fmt.Sprintf("%s.machineTypes[%d]", path, i)
		}
		switch {
		case !machineTypePattern.MatchString(name):
			v.Errorf(at, "%q is not a machine type, such as m7i.large", name)
		case slices.Index(group.Types(), name) < i:
			v.Errorf(at, "%s is listed twice; keep one", name)
		case group.CPUCredits != "" && !strings.HasPrefix(name, "t"):
			v.Errorf(path+".cpuCredits", "%s is not burstable, so it takes no credits; remove this", name)
		}
	}
}

const (
	maxMixedTypes = 40
	// maxTemplateKey is what a tag's key has left after the autoscaler's prefix for a label or a taint.
	maxTemplateKey = 128 - len(AutoscalerTag+"node-template/label/")
)

// nodeTemplate checks the labels and taints of a group that can be empty, which the autoscaler reads from its tags.
func (v validator) nodeTemplate(path string, group NodeGroup, a *AWS) {
	if total := len(a.Tags) + len(group.Tags) + len(group.Labels) + len(group.Taints); total > maxTags {
		v.Errorf(path, "with min: 0 each label and taint is a tag too, which makes %d; use at most %d, or raise min", total, maxTags)
	}
	keys := slices.Sorted(maps.Keys(group.Labels))
	for _, text := range group.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // labels reports a bad one
		keys = append(keys, taint.Key)
	}
	for _, key := range keys {
		if len(key) > maxTemplateKey {
			v.Errorf(path, "with min: 0 the key %s goes in a tag, which leaves it %d characters; shorten it, or raise min", key, maxTemplateKey)
		}
	}
}

func (v validator) scalingGroup(path string, group NodeGroup) {
	if len(group.Types()) > maxMixedTypes {
		v.Errorf(path+".machineTypes", "a scaling group takes at most %d types", maxMixedTypes)
	}
	if a := v.cluster.Spec.Provider.AWS; a != nil && a.Autoscales(group) && *group.Min == 0 {
		v.nodeTemplate(path, group, a)
	}
	for i, process := range group.SuspendedProcesses {
		oneOf(v, fmt.Sprintf("%s.suspendedProcesses[%d]", path, i), process, scalingProcesses...)
	}
	for i, arn := range group.TargetGroups {
		v.arn(fmt.Sprintf("%s.targetGroups[%d]", path, i), cmp.Or(arn, " "), "elasticloadbalancing", "targetgroup")
	}
	oneOf(v, path+".cpuCredits", cmp.Or(group.CPUCredits, "standard"), "standard", "unlimited")
	oneOf(v, path+".tenancy", cmp.Or(group.Tenancy, "default"), "default", "dedicated")
	if group.Role == nodeconfig.ControlPlane {
		v.refuse(path, "control planes do not scale", "autoscale")
		if group.MaxInstanceLifetime.Duration != 0 && *group.Count > 1 {
			v.cluster.warnf(path+".maxInstanceLifetime", "these control planes start together, so EC2 will replace them together, and the API server will be away meanwhile")
		}
	}
	spot := group.Spot
	if spot == nil {
		return
	}
	oneOf(v, path+".spot.strategy", cmp.Or(spot.Strategy, lowestPrice), "capacity-optimized", "capacity-optimized-prioritized", lowestPrice, "price-capacity-optimized")
	if price, err := strconv.ParseFloat(spot.MaxPrice, 64); spot.MaxPrice != "" && (err != nil || !(price >= 0.001)) {
		v.Errorf(path+".spot.maxPrice", "%q is not a price in dollars for an hour, such as 0.10", spot.MaxPrice)
	}
	if spot.OnDemandPercent < 0 || spot.OnDemandPercent > 100 || spot.OnDemandBase < 0 {
		v.Errorf(path+".spot", "onDemandPercent is from 0 to 100, and onDemandBase is not negative")
	}
	if spot.Pools != 0 && (spot.Strategy != lowestPrice || spot.Pools < 0 || spot.Pools > 20) {
		v.Errorf(path+".spot.pools", "only the %s strategy takes pools, from 1 to 20", lowestPrice)
	}
}
