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

type templateRef = engine.Ref[aws.LaunchTemplate, int64]

func after[R, O any](task engine.Ref[R, O], needs []engine.Task) engine.Ref[R, O] {
	for _, need := range needs {
		task.DependsOn(need)
	}
	return task
}

func (b *site) measure(path string, group models.NodeGroup, room ec2userdata.Room, document string) error {
	if err := room.Check(document, group.UserData); err != nil {
		return b.Cluster.Blame(path+".userData", fmt.Errorf("the group %s cannot boot: %w", group.Name, err))
	}
	return nil
}

func (b *site) hasPublicIP(group models.NodeGroup) bool {
	return *cmp.Or(group.PublicIP, new(b.subnets[group.Subnets[0]].Type == models.Public))
}

func (b *site) subnetsOf(names []string) (ids []engine.Value[engine.ID[aws.Subnet]]) {
	for _, name := range names {
		ids = append(ids, b.subnets[name].id)
	}
	return ids
}

// routesOf returns what gives a group's machines their way out.
func (b *site) routesOf(group models.NodeGroup) (tables []engine.Task) {
	for _, subnet := range group.Subnets {
		if table := b.subnets[subnet].table; table != nil {
			tables = append(tables, table)
		}
	}
	return tables
}

func volumeOf(disk models.Disk, keep bool) aws.Volume {
	return aws.Volume{Size: disk.Size, Type: disk.Type, IOPS: disk.IOPS, Throughput: disk.Throughput, Encrypted: true, KMSKey: disk.KMSKey, Keep: keep}
}

// baseMachine lacks its image, and whatever says who it is.
func (b *site) baseMachine(group models.NodeGroup, userData engine.Value[string]) aws.Machine {
	m := aws.Machine{
		InstanceType: group.Types()[0], PublicIP: b.hasPublicIP(group), Metadata: aws.Metadata{Tokens: "required", HopLimit: group.MetadataHopLimit},
		RootVolume: volumeOf(group.RootVolume, false), Volumes: map[string]aws.Volume{},
		Monitoring: group.DetailedMonitoring, EBSOptimized: group.EBSOptimized, CPUCredits: group.CPUCredits, Tenancy: group.Tenancy,
		UserData: userData, MachineTags: b.tags(group.Tags, b.clusterTag()),
		Compressed: nodes.Pick(userData, func(document string) bool {
			return len(document) > ec2userdata.Limit || (group.CompressUserData && document != "")
		}),
	}
	for _, volume := range group.Volumes {
		m.Volumes[volume.Device] = volumeOf(volume.Disk, volume.Keep)
	}
	return m
}

func latestVersion(template templateRef) engine.Value[string] {
	return nodes.Pick(template.Latest(), func(version int64) string { return strconv.FormatInt(version, 10) })
}

func desiredOf(group models.NodeGroup) *int32 {
	if group.Desired == nil {
		return nil
	}
	return new(int32(*group.Desired))
}

func (b *site) scalingGroup(task string, group models.NodeGroup, template templateRef, machine aws.Machine) aws.AutoScalingGroup {
	wanted := aws.AutoScalingGroup{
		Role: group.Role, MinSize: int32(*group.Min), MaxSize: int32(*group.Max), Desired: desiredOf(group),
		Template: template.ID(), Version: latestVersion(template), Subnets: b.subnetsOf(group.Subnets),
		LifetimeSeconds: int32(group.MaxInstanceLifetime.Seconds()), CapacityRebalance: group.CapacityRebalance, ScaleInProtection: group.ScaleInProtection,
		SuspendedProcesses: group.SuspendedProcesses, TargetGroups: existing[aws.TargetGroup](group.TargetGroups...), LoadBalancers: group.LoadBalancers,
		Tags:        b.tags(group.Tags),
		Fingerprint: nodes.Pick(engine.Whole(machine), aws.Machine.Fingerprint), Replace: b.ordered(task, group), GroupSettings: b.rollouts.GroupSettings(group),
		DrainTimeout: b.Cluster.Policy(group).DrainTimeout(),
	}
	if spot := cmp.Or(group.Spot, &models.Spot{OnDemandPercent: 100}); group.Spot != nil || len(group.Types()) > 1 {
		wanted.Mix = &aws.Mix{
			InstanceTypes: group.Types(), OnDemandBase: spot.OnDemandBase, OnDemandPercent: spot.OnDemandPercent,
			SpotStrategy: cmp.Or(spot.Strategy, "price-capacity-optimized"), SpotPools: spot.Pools, SpotMaxPrice: spot.MaxPrice,
		}
	}
	return wanted
}
