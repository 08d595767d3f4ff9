package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

type eksGroups struct {
	// tasks are those of the groups that planner or EKS sizes. Each of settled is unknown while one has a change pending.
	tasks     []engine.Task
	settled   []engine.Value[struct{}]
	dependsOn []func(engine.Task)
	karpenter []karpenterGroup
	roles     map[string]engine.Value[string] // ARNs, by group
}

func track[R, O any](groups *eksGroups, task engine.Ref[R, O], needs []engine.Task) {
	groups.tasks, groups.settled = append(groups.tasks, after(task, needs)), append(groups.settled, contents.Settled(task))
	groups.dependsOn = append(groups.dependsOn, task.DependsOn)
}

func (b *eksBuilder) addGroups() (added eksGroups, err error) {
	added.roles = map[string]engine.Value[string]{}
	for path, group := range b.groups {
		id := b.addIdentity(path, group)
		needs := slices.Concat([]engine.Task{b.cluster, id.entry}, b.beforeNodes, b.routesOf(group))
		if added.roles[group.Name] = id.roleARN; group.LaunchTemplate != nil {
			version := nodes.Pick(b.hardware[group.Name], func(h eksHardware) string { return h.template.Version })
			if group.LaunchTemplate.Version != "" {
				version = engine.Known(group.LaunchTemplate.Version)
			}
			track(&added, b.addManaged(group, id, existing[aws.LaunchTemplate](group.LaunchTemplate.ID)[0], version), needs)
			continue
		}
		firewalls, rules := b.addFirewall(group)
		userData, needs := b.userData(path, group), append(needs, rules...)
		if isKarpenter(group) {
			if document, _ := group.Boot().Render(eksboot.Cluster{}); document == "" { // a mistake shows in userData
				userData = engine.Known("")
			}
			added.karpenter = append(added.karpenter, karpenterGroup{
				path: path, NodeGroup: group, family: map[eksboot.Family]string{eksboot.AL2023: "AL2023", eksboot.Bottlerocket: "Bottlerocket"}[group.Family.System()],
				userData: userData, profile: id.profile, firewalls: firewalls, images: b.imagesOf(group), rootDevice: b.dataDevice(group), needs: needs,
			})
			continue
		}
		machine, machineErr := b.machine(path, group, userData)
		machine.SecurityGroups, machine.Profile, err = firewalls, id.profile, errors.Join(err, machineErr)
		template := engine.Add(b.cloud, group.Name, aws.LaunchTemplate{Machine: machine, Tags: b.tags(group.Tags), Managed: group.Manager == models.Managed})
		if group.Manager == models.Managed {
			track(&added, b.addManaged(group, id, template.ID(), latestVersion(template)), needs)
			continue
		}
		wanted := b.scalingGroup(group.Name, group, template, machine)
		wanted.Entry = nodes.Pick(id.roleARN, func(arn string) engine.ID[aws.EKSAccessEntry] { return engine.ID[aws.EKSAccessEntry](arn) })
		wanted.MaxPods = b.maxPods(group)
		track(&added, engine.Add(b.cloud, group.Name, wanted), needs)
	}
	return added, err
}

// userData has the plan fail on what EC2 would not take, even while that is only a preview.
func (b *eksBuilder) userData(path string, group models.NodeGroup) engine.Value[string] {
	node, cluster := group.Boot(), engine.Value[eksboot.Cluster]{}
	if node.Joins {
		cluster = b.joinDetails()
	}
	document := engine.Map(cluster, func(cluster eksboot.Cluster) (string, error) {
		document, err := node.Render(cluster)
		if err != nil {
			return "", b.Cluster.Blame(path, err)
		}
		return document, b.measure(path, group, node.Room(), document)
	})
	b.Documents[engine.Address("UserData/"+group.Name)] = []engine.Value[string]{document}
	return engine.Preview(document)
}

func (b *eksBuilder) dataDevice(group models.NodeGroup) engine.Value[string] {
	if group.Image == "" && group.Family.System() != eksboot.Ubuntu {
		return engine.Known(group.Family.DataDevice(""))
	}
	return nodes.Pick(b.imagesOf(group), func(images []aws.Image) string { return group.Family.DataDevice(images[0].RootDevice) })
}

func (b *eksBuilder) machine(path string, group models.NodeGroup, userData engine.Value[string]) (m aws.Machine, err error) {
	m = b.baseMachine(group, userData)
	if m.RootDevice = b.dataDevice(group); strings.HasPrefix(group.Image, "ami-") {
		m.Image = engine.Known(group.Image)
	} else if group.HasOwnImage() {
		m.Image = nodes.Pick(b.imagesOf(group), func(images []aws.Image) string { return images[0].ID })
	}
	if group.Manager == models.Managed { // the group has its types, and EKS refuses them in both
		m.InstanceType = ""
	}
	if m.PlacementGroup = existing[aws.PlacementGroup](group.PlacementGroup)[0]; group.PlacementGroup != "" {
		b.check("the placement group of "+group.Name, func(ctx context.Context, c *aws.Client) error {
			found, err := aws.HasPlacementGroup(ctx, c, group.PlacementGroup)
			if err == nil && !found {
				err = fmt.Errorf("there is no placement group %s in %s", group.PlacementGroup, c.Region)
			}
			return b.Cluster.Blame(path+".placementGroup", err)
		})
	} else if group.EFA {
		m.PlacementGroup = engine.Add(b.cloud, group.Name, aws.PlacementGroup{Strategy: "cluster"}).ID()
	}
	if group.EFA {
		m.EFACards = nodes.Pick(b.hardware[group.Name], func(h eksHardware) int32 { return h.types[0].EFACards })
	}
	m.KeyPair, err = b.keyPair(path+".ssh", group)
	return m, err
}

func (b *eksBuilder) maxPods(group models.NodeGroup) engine.Value[string] {
	return nodes.Pick(b.hardware[group.Name], func(h eksHardware) string {
		if len(h.template.UserData) > 0 { // which may say anything
			return ""
		}
		return group.Boot().DescribeMaxPods(h.types, b.addressing())
	})
}

func (b *eksBuilder) addManaged(group models.NodeGroup, id nodeIdentity, template engine.Value[engine.ID[aws.LaunchTemplate]], version engine.Value[string]) engine.Ref[eks.NodeGroup, eks.NodeGroupStatus] {
	hardware := b.hardware[group.Name]
	wanted := eks.NodeGroup{
		Role: id.roleARN, Subnets: b.subnetsOf(group.Subnets), InstanceTypes: engine.Known(group.Types()), Spot: group.Spot != nil,
		AMIType: nodes.Pick(hardware, func(h eksHardware) string { return h.amiType }), Template: template, TemplateVersion: version, Release: engine.Known(group.ReleaseVersion),
		MinSize: int32(*group.Min), MaxSize: int32(*group.Max), Desired: desiredOf(group), Labels: group.Labels, Repair: group.Repair,
		Rollout: managedRollout(group.Rollout),
		Tags:    b.tags(group.Tags), MaxPods: b.maxPods(group), LastWorkers: b.rollouts.GroupSettings(group).LastWorkers,
	}
	for _, text := range group.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		wanted.Taints = append(wanted.Taints, taint.ToString())
	}
	if minor := b.Cluster.Spec.Kubernetes.Minor(); group.LaunchTemplate != nil {
		wanted.Version = nodes.Pick(hardware, func(h eksHardware) string {
			if h.amiType == eks.CustomImage {
				return ""
			}
			return minor
		})
		wanted.InstanceTypes = nodes.Pick(hardware, func(h eksHardware) []string {
			if h.template.InstanceType == "" && len(group.Types()) == 0 {
				return []string{defaultManagedType}
			}
			return group.Types()
		})
	} else if !group.HasOwnImage() {
		wanted.Version = engine.Known(minor)
	}
	return engine.Add(b.cloud, group.Name, wanted)
}

func managedRollout(r models.Rollout) eks.Rollout {
	if r.MaxUnavailablePercent != 0 {
		return eks.Rollout{MaxUnavailablePercent: int32(r.MaxUnavailablePercent)}
	}
	return eks.Rollout{MaxUnavailable: int32(cmp.Or(r.MaxUnavailable, 1))}
}
