package aws

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/ec2userdata"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

// A TemplateRef is a launch template that has been declared.
type TemplateRef = engine.Ref[aws.LaunchTemplate, int64]

// CheckUserData returns why EC2 would not take the user data of the group at a path.
func (b *Base) CheckUserData(path string, group models.NodeGroup, room ec2userdata.Room, document string) error {
	return b.userDataCheck(path, group, room)(document)
}

// userDataCheck keeps only what it needs of the group, since a graph holds one for each.
func (b *Base) userDataCheck(path string, group models.NodeGroup, room ec2userdata.Room) func(document string) error {
	name, parts := group.Name, group.UserData
	return func(document string) error {
		if err := room.Check(document, parts); err != nil {
			return b.Cluster.ErrorAt(path+".userData", fmt.Errorf("the group %s cannot boot: %w", name, err))
		}
		return nil
	}
}

func (b *Base) hasPublicIP(group models.NodeGroup) bool {
	if group.PublicIP != nil {
		return *group.PublicIP
	}
	return b.Subnets[group.Subnets[0]].Spec.Type == models.Public
}

func volumeOf(disk models.Disk, keep bool) aws.Volume {
	return aws.Volume{
		Size:       disk.Size,
		Type:       disk.Type,
		IOPS:       disk.IOPS,
		Throughput: disk.Throughput,
		Encrypted:  true,
		KMSKey:     disk.KMSKey,
		Keep:       keep,
	}
}

// NewMachine returns a group's machine. The caller adds its image, instance profile, security groups and key pair.
func (b *Base) NewMachine(group models.NodeGroup, userData engine.Value[string]) aws.Machine {
	alwaysCompress := group.CompressUserData
	m := aws.Machine{
		InstanceType: group.Types()[0],
		PublicIP:     b.hasPublicIP(group),
		Metadata:     aws.Metadata{Tokens: "required", HopLimit: group.MetadataHopLimit},
		RootVolume:   volumeOf(group.RootVolume, false),
		Volumes:      map[string]aws.Volume{},
		Monitoring:   group.DetailedMonitoring,
		EBSOptimized: group.EBSOptimized,
		CPUCredits:   group.CPUCredits,
		Tenancy:      group.Tenancy,
		UserData:     userData,
		MachineTags:  b.Tags(group.Tags, b.clusterTag()),
		Compressed: nodes.Pick(userData, func(document string) bool {
			return len(document) > ec2userdata.Limit || (alwaysCompress && document != "")
		}),
	}
	for _, volume := range group.Volumes {
		m.Volumes[volume.Device] = volumeOf(volume.Disk, volume.Keep)
	}
	return m
}

// TemplateOrigin returns the origin of the launch template of the group at a path.
func (b *Base) TemplateOrigin(path string) engine.Origin {
	origin := engine.At(path).WithSame("cpuCredits", "detailedMonitoring", "ebsOptimized", "image", "instanceProfile",
		"placementGroup", "publicIP", "securityGroups", "tenancy", "volumes")
	return origin.With(engine.Origins{
		"compressed":   engine.At(path + ".compressUserData"),
		"efaCards":     engine.At(path + ".efa"),
		"instanceType": engine.At(path+".machineType", path+".machineTypes"),
		"kubernetes":   engine.At("spec.kubernetes.version"),
		"metadata":     engine.At(path + ".metadataHopLimit"),
		"rootVolume":   engine.Under(path + ".rootVolume"),
		"machineTags":  b.TagsOrigin(path + ".tags"),
		"tags":         b.TagsOrigin(path + ".tags"),
	})
}

// LatestVersion returns a launch template's newest version, which is unknown while the template has a change pending.
func LatestVersion(template TemplateRef) engine.Value[string] {
	return nodes.Pick(template.Latest(), func(version int64) string { return strconv.FormatInt(version, 10) })
}

// DesiredSize returns nil if the spec leaves a group's size to its autoscaler.
func DesiredSize(group models.NodeGroup) *int32 {
	if group.Desired == nil {
		return nil
	}
	return new(int32(*group.Desired))
}

// NewScalingGroup returns the scaling group of a group's machines, for a task of that name.
func (b *Base) NewScalingGroup(task string, group models.NodeGroup, template TemplateRef, machine aws.Machine) aws.AutoScalingGroup {
	return aws.AutoScalingGroup{
		Role:               group.Role,
		MinSize:            int32(*group.Min),
		MaxSize:            int32(*group.Max),
		Desired:            DesiredSize(group),
		Template:           template.ID(),
		Version:            LatestVersion(template),
		Subnets:            b.SubnetIDs(group.Subnets),
		Mix:                mixOf(group),
		LifetimeSeconds:    int32(group.MaxInstanceLifetime.Seconds()),
		CapacityRebalance:  group.CapacityRebalance,
		ScaleInProtection:  group.ScaleInProtection,
		SuspendedProcesses: group.SuspendedProcesses,
		TargetGroups:       ExistingIDs[aws.TargetGroup](group.TargetGroups),
		LoadBalancers:      group.LoadBalancers,
		Tags:               b.Tags(group.Tags),
		Fingerprint:        nodes.Pick(engine.Whole(machine), aws.Machine.Fingerprint),
		Replace:            b.machinesToReplace(task, group),
		GroupSettings:      b.Rollouts.GroupSettings(group),
		DrainTimeout:       b.Cluster.Policy(group).DrainTimeout(),
	}
}

// mixOf returns nil for a group of on-demand machines of one type.
func mixOf(group models.NodeGroup) *aws.Mix {
	if group.Spot == nil && len(group.Types()) <= 1 {
		return nil
	}
	spot := cmp.Or(group.Spot, &models.Spot{OnDemandPercent: 100})
	return aws.Mix{
		InstanceTypes:   group.Types(),
		OnDemandBase:    spot.OnDemandBase,
		OnDemandPercent: spot.OnDemandPercent,
		SpotStrategy:    cmp.Or(spot.Strategy, "price-capacity-optimized"),
		SpotPools:       spot.Pools,
		SpotMaxPrice:    spot.MaxPrice,
	}.WithoutDefaults()
}

// GroupOrigin returns the origin of the group at a path, with the fields that scaling groups and managed groups share.
func (b *Base) GroupOrigin(path string) engine.Origin {
	return nodes.GroupOrigin(path).WithSame("desired", "subnets").With(engine.Origins{
		"instanceTypes": engine.At(path+".machineType", path+".machineTypes", path+".machineSelector"),
		"minSize":       engine.At(path+".min", path+".count"),
		"maxSize":       engine.At(path+".max", path+".count"),
		"tags":          b.TagsOrigin(path + ".tags"),
	})
}

// ScalingGroupOrigin returns the origin of a scaling group of the group at a path.
func (b *Base) ScalingGroupOrigin(path string) engine.Origin {
	origin := b.GroupOrigin(path).WithSame("capacityRebalance", "loadBalancers", "maxInstanceLifetime", "scaleInProtection",
		"suspendedProcesses", "targetGroups")
	return origin.With(engine.Origins{
		"onDemandBase":    engine.At(path + ".spot.onDemandBase"),
		"onDemandPercent": engine.At(path + ".spot.onDemandPercent"),
		"spotMaxPrice":    engine.At(path + ".spot.maxPrice"),
		"spotPools":       engine.At(path + ".spot.pools"),
		"spotStrategy":    engine.At(path + ".spot.strategy"),

		"warmPool":         engine.At(path + ".warmPool"),
		"warmPool.minSize": engine.At(path+".warmPool.min", path+".warmPool"),
		"warmPool.maxSize": engine.At(path+".warmPool.max", path+".warmPool"),
	})
}
