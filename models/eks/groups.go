package eks

import (
	"cmp"
	"errors"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/models"
	awsmodel "github.com/planner/planner/models/aws"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

func isManaged(group models.NodeGroup) bool { return group.Manager == models.Managed }

func isWindows(group models.NodeGroup) bool { return group.Family.System() == eksboot.Windows }

// addedGroups are the tasks that the cluster's contents come between.
type addedGroups struct {
	// tasks are the managed groups and the scaling groups. Each function of dependsOn adds an edge to one of them.
	tasks     []engine.Task
	dependsOn []func(engine.Task)
	// settled has a value for each of those groups, which is unknown while the group has a change pending.
	settled   map[string][]engine.Value[struct{}]
	karpenter []awsmodel.KarpenterGroup
	// roles are the ARNs of the machines' roles, by group.
	roles map[string]engine.Value[string]
}

// A plannedGroup is a node group with the tasks that have been declared for it so far.
type plannedGroup struct {
	models.NodeGroup
	path     string
	identity *nodeIdentity
	// needs are the tasks that its machines cannot boot without.
	needs []engine.Task
	// securityGroups and document, which is the user data, are not set if the group has a launch template of the user's own.
	securityGroups []awsmodel.SecurityGroupID
	document       engine.Value[string]
}

// track has a group's task wait for all that the group needs, and records it.
func track[R, O any](added *addedGroups, g plannedGroup, task engine.Ref[R, O]) {
	added.tasks = append(added.tasks, nodes.After(task, g.needs...))
	added.dependsOn = append(added.dependsOn, task.DependsOn)
	added.settled[g.Name] = []engine.Value[struct{}]{contents.Settled(task)}
}

func (b *builder) addGroups() (*addedGroups, error) {
	added := &addedGroups{settled: map[string][]engine.Value[struct{}]{}, roles: map[string]engine.Value[string]{}}
	var errs []error
	for path, group := range b.Groups {
		errs = append(errs, b.addGroup(added, path, group))
	}
	return added, errors.Join(errs...)
}

func (b *builder) addGroup(added *addedGroups, path string, group models.NodeGroup) error {
	g := plannedGroup{NodeGroup: group, path: path, identity: b.addIdentity(path, group)}
	g.needs = slices.Concat([]engine.Task{b.cluster, g.identity.entry}, b.nodeAddons, b.waysOut(group.Subnets))
	if hasSelector(group) {
		g.needs = append(g.needs, b.typePins)
	}
	added.roles[g.Name] = g.identity.roleARN
	if g.LaunchTemplate != nil {
		track(added, g, b.addManaged(g, b.withSuppliedTemplate(g)))
		return nil
	}
	securityGroups, rules := b.addFirewall(path, group)
	g.securityGroups = securityGroups
	g.needs = append(g.needs, rules...)
	g.document = b.userData(path, group)
	if awsmodel.IsKarpenter(group) {
		added.karpenter = append(added.karpenter, b.karpenterGroup(g))
		return nil
	}
	machine, err := b.machine(g)
	template := engine.Add(b.Cloud, g.Name, aws.LaunchTemplate{Machine: machine, Tags: b.Tags(g.Tags), Managed: isManaged(group)}).
		From(b.TemplateOrigin(path).With(engine.Origins{
			"keyPair":             engine.At(path + ".ssh"),
			"capacityReservation": engine.Under(path + ".capacityReservation"),
		}))
	if isManaged(group) {
		track(added, g, b.addManaged(g, b.withTemplate(g, template, machine)))
		return err
	}
	wanted := b.NewScalingGroup(g.Name, group, template, machine)
	wanted.Entry = nodes.Pick(g.identity.roleARN, func(arn string) engine.ID[aws.EKSAccessEntry] {
		return engine.ID[aws.EKSAccessEntry](arn)
	})
	wanted.MaxPods = b.maxPods(group)
	wanted.HoldSeconds = holdSeconds(group)
	wanted.Metrics = group.Metrics
	origin := b.ScalingGroupOrigin(path).WithSame("metrics").With(engine.Origins{"holdSeconds": engine.At(path + ".rollout.drainTimeout")})
	track(added, g, engine.Add(b.Cloud, g.Name, wanted).From(origin))
	return err
}

func (b *builder) karpenterGroup(g plannedGroup) awsmodel.KarpenterGroup {
	// Karpenter adds what a node needs to join, so the group may have no user data at all. g.document reports any error.
	if document, _ := g.Boot().Render(eksboot.Cluster{}); document == "" {
		g.document = engine.Known("")
	}
	families := map[eksboot.Family]string{eksboot.AL2023: "AL2023", eksboot.Bottlerocket: "Bottlerocket"}
	return awsmodel.KarpenterGroup{
		NodeGroup:      g.NodeGroup,
		Path:           g.path,
		AMIFamily:      families[g.Family.System()],
		Document:       g.document,
		Profile:        g.identity.profile,
		SecurityGroups: g.securityGroups,
		Images:         b.imagesOf(g.NodeGroup),
		RootDevice:     b.dataDevice(g.NodeGroup),
		Needs:          g.needs,
	}
}

// withTemplate returns the fields of a managed group that follow from the launch template that planner makes for it.
func (b *builder) withTemplate(g plannedGroup, template awsmodel.TemplateRef, machine aws.Machine) eks.NodeGroup {
	wanted := eks.NodeGroup{
		Template:        template.ID(),
		TemplateVersion: b.templateVersion(g, template, machine),
		NewestVersion:   awsmodel.LatestVersion(template),
		InstanceTypes:   engine.Known(g.Types()),
	}
	if machine.InstanceType != "" {
		wanted.InstanceTypes = engine.Known[[]string](nil)
	}
	if !g.HasOwnImage() {
		wanted.Version = engine.Known(b.versionOf(g.NodeGroup))
	}
	return wanted
}

// withSuppliedTemplate is withTemplate for a launch template of the user's own, which has to be looked up.
func (b *builder) withSuppliedTemplate(g plannedGroup) eks.NodeGroup {
	found := b.hardware[g.Name]
	wanted := eks.NodeGroup{
		Template:        awsmodel.ExistingID[aws.LaunchTemplate](g.LaunchTemplate.ID),
		TemplateVersion: engine.Known(g.LaunchTemplate.Version),
	}
	switch {
	case g.HasNoTemplate():
		wanted = eks.NodeGroup{Plain: eks.PlainMachines{DiskSize: g.RootVolume.Size, KeyName: g.SSH.KeyName, SSHFrom: g.SSH.From}}
	case g.LaunchTemplate.Version == "":
		wanted.TemplateVersion = nodes.Pick(found, func(h hardware) string { return h.template.Version })
	}
	wanted.Version = nodes.Pick(found, func(h hardware) string {
		if h.amiType == eks.CustomImage {
			return ""
		}
		return b.versionOf(g.NodeGroup)
	})
	wanted.InstanceTypes = nodes.Pick(found, func(h hardware) []string {
		if h.template.InstanceType == "" && len(g.Types()) == 0 {
			return []string{defaultManagedType}
		}
		return g.Types()
	})
	return wanted
}

// versionOf returns the minor version of Kubernetes that a group's machines run.
func (b *builder) versionOf(group models.NodeGroup) string {
	return cmp.Or(group.KubernetesVersion, b.Cluster.Spec.Kubernetes.Minor())
}

// addManaged completes a managed group, and declares it.
func (b *builder) addManaged(g plannedGroup, wanted eks.NodeGroup) engine.Ref[eks.NodeGroup, eks.NodeGroupStatus] {
	wanted.Role = g.identity.roleARN
	wanted.Subnets = b.SubnetIDs(g.Subnets)
	wanted.Spot = g.Spot != nil
	wanted.Lags = b.versionOf(g.NodeGroup) != b.Cluster.Spec.Kubernetes.Minor()
	wanted.AMIType = nodes.Pick(b.hardware[g.Name], func(h hardware) string { return h.amiType })
	wanted.Release = b.release(g)
	wanted.MinSize = int32(*g.Min)
	wanted.MaxSize = int32(*g.Max)
	wanted.Desired = awsmodel.DesiredSize(g.NodeGroup)
	wanted.Labels = g.Labels
	wanted.Repair = g.Repair
	wanted.RepairLimits = repairLimits(g.RepairLimits)
	wanted.CapacityBlock = g.CapacityReservation.Block
	wanted.ScalingGroupTags = g.ScalingGroupTags
	wanted.Rollout = managedRollout(g.Rollout)
	wanted.Tags = b.Tags(g.Tags)
	wanted.MaxPods = b.maxPods(g.NodeGroup)
	wanted.MaxGroups = b.Cluster.Policy(g.NodeGroup).MaxGroups
	wanted.LastWorkers = b.Rollouts.GroupSettings(g.NodeGroup).LastWorkers
	for _, taint := range nodes.ParsedTaints(g.NodeGroup) {
		wanted.Taints = append(wanted.Taints, taint.ToString())
	}
	return engine.Add(b.Cloud, g.Name, wanted).From(b.GroupOrigin(g.path).WithSame("releaseVersion", "repair", "spot").With(engine.Origins{
		"capacityBlock":    engine.At(g.path + ".capacityReservation.block"),
		"repairLimits":     engine.Under(g.path + ".repairLimits"),
		"scalingGroupTags": engine.Under(g.path + ".scalingGroupTags"),

		"amiType": engine.At(g.path+".amiType", g.path+".family"),
		"role":    engine.At(g.path + ".iam"),
		"rollout": engine.Under(g.path + ".rollout"),
		"version": engine.At(g.path+".kubernetesVersion", "spec.kubernetes.version"),
	}))
}

func managedRollout(r models.Rollout) eks.Rollout {
	if r.MaxUnavailablePercent != 0 {
		return eks.Rollout{MaxUnavailablePercent: int32(r.MaxUnavailablePercent)}
	}
	return eks.Rollout{MaxUnavailable: int32(cmp.Or(r.MaxUnavailable, 1))}
}

func repairLimits(limits *models.RepairLimits) eks.RepairLimits {
	if limits == nil {
		return eks.RepairLimits{}
	}
	wanted := eks.RepairLimits{
		MaxUnhealthy:        limits.MaxUnhealthy,
		MaxUnhealthyPercent: limits.MaxUnhealthyPercent,
		MaxParallel:         limits.MaxParallel,
		MaxParallelPercent:  limits.MaxParallelPercent,
	}
	for _, override := range limits.Overrides {
		wanted.Overrides = append(wanted.Overrides, eks.RepairOverride(override))
	}
	return wanted
}
