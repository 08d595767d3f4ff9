package aws

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// Members are a scaling group's machines.
type Members struct {
	// Held are the outdated ones that this run leaves alone.
	Held []string
	// desired is EC2's, and size is that without the spares of a rollout.
	desired, size int32
	instances     []member
	cloudOnly     bool
	survey        rollout.Survey
}

type member struct {
	rollout.Machine
	// template is the version that it started from.
	template          string
	zone, machineType string
	held              bool
}

func (c *Client) readMembers(found types.AutoScalingGroup, tags AllTags, g AutoScalingGroup, instances map[string]ec2types.Instance) Members {
	members := Members{desired: sdk.ToInt32(found.DesiredCapacity), cloudOnly: c.CloudOnly}
	members.size = members.desired
	if size, err := strconv.ParseInt(tags[surgeTag], 10, 32); err == nil {
		members.size = int32(size)
	}
	for _, instance := range found.Instances {
		if strings.HasPrefix(string(instance.LifecycleState), "Terminat") {
			continue
		}
		id := *instance.InstanceId
		own := ec2Tags(instances[id].Tags)
		m := member{template: sdk.ToString(awsapi.OrZero(instance.LaunchTemplate).Version), held: c.Run.Holds(cmp.Or(own[awsapi.GroupTag], tags[awsapi.NameTag]))}
		m.zone, m.machineType = sdk.ToString(instance.AvailabilityZone), sdk.ToString(instance.InstanceType)
		m.Machine = rollout.Progress{}.Judge(rollout.Machine{
			Name: id, Instance: id, Fingerprint: own[bootTag], Phase: rollout.Joined, Running: instance.LifecycleState == types.LifecycleStateInService,
			Version: own[kubernetesTag], Created: sdk.ToTime(instances[id].LaunchTime),
		}, g.Role)
		if m.Fingerprint == "" && m.template == g.Version.Get() { // EC2 does not list it yet
			m.Fingerprint = g.Fingerprint.Get()
		}
		if own[replaceTag] != "" {
			m.Stale = "marked for replacement"
		}
		members.instances = append(members.instances, m)
	}
	slices.SortFunc(members.instances, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// Machines returns them as a rollout sees them.
func (m Members) Machines() (machines []rollout.Machine) {
	for _, instance := range m.instances {
		machines = append(machines, instance.Machine)
	}
	return machines
}

func (m Members) ids() (ids []string) {
	for _, instance := range m.instances {
		ids = append(ids, instance.Name)
	}
	return ids
}

func (g AutoScalingGroup) isOrdered(m member) bool {
	return g.Replace.IsKnown() && slices.Contains(g.Replace.Get(), m.Name)
}

// isCurrent judges a machine's type apart from its fingerprint, since a mix lets it have another than its template's.
func (g AutoScalingGroup) isCurrent(m member) bool {
	sameTemplate := g.Version.IsKnown() && m.template == g.Version.Get()
	if !g.Fingerprint.IsKnown() {
		return sameTemplate
	}
	wanted, templateType, _ := strings.Cut(g.Fingerprint.Get(), " ")
	has, _, _ := strings.Cut(m.Fingerprint, " ")
	allowed := []string{templateType}
	if g.Mix != nil {
		allowed = g.Mix.InstanceTypes
	}
	return (sameTemplate || has == wanted) && (m.machineType == "" || templateType == "" || slices.Contains(allowed, m.machineType))
}

// outdated returns the machines that are to be replaced, and those that would be. Without the API server only a machine that is named goes.
func (g AutoScalingGroup) outdated(members Members) (going, held []string) {
	for _, m := range members.instances {
		switch {
		case g.isCurrent(m) && m.Stale == "" && !g.isOrdered(m):
		case m.held || slices.Contains(g.SuspendedProcesses, "Launch") || (members.cloudOnly && !g.isOrdered(m)):
			held = append(held, m.Name)
		default:
			going = append(going, m.Name)
		}
	}
	return going, held
}
