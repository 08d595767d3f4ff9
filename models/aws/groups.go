package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/aws/ec2userdata"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/aws"
)

type groupRef = engine.Ref[aws.AutoScalingGroup, aws.Members]

// addedGroups are what the cluster's contents come between.
type addedGroups struct {
	controlPlanes, workers []groupRef
	karpenter              []karpenterGroup
}

func (b *builder) addGroups(record engine.Task) (added addedGroups, _ error) {
	allLost := engine.Map2(b.rollouts.Serving, engine.Lookup(b.cloud, "etcd volumes", aws.EtcdVolume{}.List),
		func(serving bool, volumes []engine.Object[aws.EtcdVolume, aws.VolumeStatus]) (bool, error) {
			return serving && len(volumes) == 0, nil
		})
	restore := engine.Lookup(b.cloud, "what a restore discards", aws.FindRestore)
	for path, group := range b.groups {
		boot, err := b.addBoot(path, group)
		if err != nil {
			return added, err
		}
		var admission engine.Task
		if group.Role == nodeconfig.Worker {
			admission = engine.Add(b.cloud, group.Name, aws.Admission{Role: b.identityOf(group).role, Karpenter: isKarpenter(group), Labels: nodeconfig.ReservedLabels(group.Labels)})
		}
		if isKarpenter(group) {
			added.karpenter = append(added.karpenter, b.forKarpenter(path, group, boot, admission))
			continue
		}
		machine := b.machine(group, boot)
		template := engine.Add(b.cloud, group.Name, aws.LaunchTemplate{Machine: machine, Tags: b.tags(group.Tags), Running: b.isRunning(group), Firewall: b.firewallOf(group)})
		switch group.Role {
		case nodeconfig.Bastion:
			b.addScalingGroup(group.Name, group, template, machine)
		case nodeconfig.Worker:
			added.workers = append(added.workers, b.addScalingGroup(group.Name, group, template, machine, admission))
		case nodeconfig.ControlPlane:
			for i, member := range group.Members() {
				one := group
				one.Min, one.Max, one.Subnets = new(1), new(1), []string{group.Subnets[i%len(group.Subnets)]}
				disk := b.spec.EtcdVolume
				volume := engine.Add(b.cloud, member, aws.EtcdVolume{
					Zone: b.subnets[one.Subnets[0]].zone, Size: disk.Size, Type: disk.Type, IOPS: disk.IOPS, Throughput: disk.Throughput, KMSKey: disk.KMSKey, Tags: b.tags(), AllLost: allLost,
					Restore: restore,
				})
				restore = engine.Value[aws.Restore]{} // The first volume's plan speaks for all.
				added.controlPlanes = append(added.controlPlanes, b.addScalingGroup(member, one, template, machine, volume, record))
			}
		}
	}
	return added, nil
}

// A boot is a group's user data.
type boot struct {
	id      engine.Value[engine.ID[tasks.UserData]]
	content engine.Value[string]
}

// addBoot has the plan fail on user data that EC2 would not take, even while that is only a preview.
func (b *builder) addBoot(path string, group models.NodeGroup) (boot, error) {
	var room ec2userdata.Room
	if isKarpenter(group) {
		room.Plain = "which Karpenter cannot compress"
	}
	measure := func(document string) error { return b.measure(path, group, room, document) }
	if group.Role == nodeconfig.Bastion {
		if len(group.UserData) == 0 {
			return boot{}, nil
		}
		document, err := userdata.Render(group.UserData)
		b.Documents[engine.Address("UserData/"+group.Name)] = []engine.Value[string]{engine.Known(document)}
		return boot{content: engine.Known(document)}, cmp.Or(err, measure(document))
	}
	settings, err := b.Settings(group)
	if err != nil {
		return boot{}, err
	}
	settings.Cloud, settings.CloudRegistry = "aws", b.spec.IAM.ContainerRegistry
	if group.Role == nodeconfig.ControlPlane {
		b.completeAPIServer(&settings.Components.APIServer)
	} else if isKarpenter(group) {
		settings.Taints = append(settings.Taints, "karpenter.sh/unregistered:NoExecute")
	}
	address := cmp.Or(b.Options.Store, &store.Address{Bucket: "the-store", Prefix: b.names.Cluster, Region: b.names.Region})
	documents := b.AddDocuments(
		tasks.NodeupConfig{Settings: settings, APIServers: b.apiServers, Assets: b.assets.ForRole(group.Role, b.nodeArchs(group))},
		tasks.UserData{Boot: nodeconfig.Boot{Region: b.names.Region, Store: address.String()}, Nodeup: b.assets.Nodeup(group.Name, b.nodeArchs(group)), Parts: group.UserData, Check: measure})
	return boot{documents.UserData.ID, documents.UserData.Contents}, nil
}

func (b *builder) machine(group models.NodeGroup, boot boot) aws.Machine {
	images := b.imagesOf(group)
	m := b.baseMachine(group, boot.content)
	m.Image = nodes.Pick(images, func(found []aws.Image) string { return found[0].ID })
	m.RootDevice = nodes.Pick(images, func(found []aws.Image) string { return found[0].RootDevice })
	m.Profile, m.KeyPair, m.SecurityGroups, m.UserDataID = b.identityOf(group).profile, b.keyPair, b.securityGroupsOf(group), boot.id
	if strings.HasPrefix(group.Image, "ami-") {
		m.Image = engine.Known(group.Image)
	}
	if group.Role != nodeconfig.Bastion {
		m.Kubernetes = b.Cluster.Spec.Kubernetes.Version
	}
	return m
}

// addScalingGroup comes after all that its machines need to boot.
func (b *builder) addScalingGroup(name string, group models.NodeGroup, template templateRef, machine aws.Machine, needs ...engine.Task) groupRef {
	wanted := b.scalingGroup(name, group, template, machine)
	wanted.Alone = nodes.Pick(b.scaling, func(groups []scalingGroup) bool {
		return !slices.ContainsFunc(groups, func(g scalingGroup) bool { return g.Spec.Role == nodeconfig.ControlPlane && g.Name != name })
	})
	wanted.TargetGroups, wanted.Tags = append(wanted.TargetGroups, b.targets[group.Role]...), b.tags(group.Tags, b.autoscalerTags(group))
	return after(engine.Add(b.cloud, name, wanted), slices.Concat(needs, b.prerequisites(group)))
}

func (b *builder) prerequisites(group models.NodeGroup) []engine.Task {
	return slices.Concat(b.rules[string(group.Role)], b.fronts[group.Role], b.routesOf(group))
}

func (b *builder) forKarpenter(path string, group models.NodeGroup, boot boot, admission engine.Task) karpenterGroup {
	images := b.imagesOf(group)
	return karpenterGroup{
		path: path, NodeGroup: group, family: "Custom", userData: boot.content, userDataID: boot.id, profile: b.identityOf(group).profile, firewalls: b.securityGroupsOf(group),
		images: images, rootDevice: nodes.Pick(images, func(found []aws.Image) string { return found[0].RootDevice }), needs: append(b.prerequisites(group), admission),
	}
}

func (b *builder) autoscalerTags(group models.NodeGroup) map[string]string {
	if !b.spec.Autoscales(group) {
		return nil
	}
	tags := map[string]string{models.AutoscalerTag + "enabled": "true", models.AutoscalerTag + b.names.Cluster: "owned"}
	if *group.Min > 0 {
		return tags
	}
	// An empty group has no Node for the autoscaler to learn these from.
	for key, value := range group.Labels {
		tags[models.AutoscalerTag+"node-template/label/"+key] = value
	}
	for _, text := range group.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		tags[models.AutoscalerTag+"node-template/taint/"+taint.Key] = taint.Value + ":" + string(taint.Effect)
	}
	return tags
}
