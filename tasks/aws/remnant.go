package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A Remnant is something that the cluster's own controllers made, and that would outlive it. Only a destroy lists them.
type Remnant struct{}

// Removal is how a Remnant goes.
type Removal struct{ remove func(context.Context) error }

type remnantObject = engine.Object[Remnant, Removal]

// Kind implements engine.Kind.
func (Remnant) Kind() string { return "aws.Remnant" }

func remnant(what, id string, remove func(context.Context) error) remnantObject {
	return remnantObject{ID: engine.ID[Remnant](id), Name: what, Out: Removal{remove}}
}

// List finds them in the order in which they must go: machines, load balancers, and then what those use.
func (Remnant) List(ctx context.Context, c *Client) (all []remnantObject, err error) {
	if !c.Destroying {
		return nil, nil
	}
	// A controller's tag holds only the cluster's name, so its VPC must match too. The cluster's own groups go last, and say which that is.
	own, err := SecurityGroup{}.List(ctx, c)
	if err != nil {
		return nil, err
	}
	stages := []func(context.Context, *Client, string) ([]remnantObject, error){karpenterMachines, karpenterTemplates, leftVolumes}
	var vpc string
	if len(own) > 0 {
		vpc, stages = *awsapi.Text(own[0].Spec.VPC), append(stages, classicBalancers, controllerBalancers, controllerTargetGroups, controllerSecurityGroups)
	}
	for _, stage := range stages {
		found, err := stage(ctx, c, vpc)
		if err != nil {
			return nil, err
		}
		for i := range all {
			for _, later := range found {
				all[i].Uses = append(all[i].Uses, later.ID)
			}
		}
		all = append(all, found...)
	}
	return all, nil
}

// Create implements engine.Kind.
func (Remnant) Create(context.Context, *Client, engine.Request) (remnantObject, error) {
	return remnantObject{}, errors.New("only a controller makes one")
}

// Delete implements engine.Kind.
func (Remnant) Delete(ctx context.Context, _ *Client, object remnantObject) error {
	return awsapi.UnlessMissing(object.Out.remove(ctx))
}

func karpenterMachines(ctx context.Context, c *Client, _ string) (found []remnantObject, _ error) {
	instances, err := awsapi.Instances(ctx, c.Config, c.Cluster, awsapi.Filter("tag-key", awsapi.NodePoolTag))
	for _, instance := range instances {
		id := *instance.InstanceId
		found = append(found, remnant("instance", id, func(ctx context.Context) error {
			if _, err := c.ec2().TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}}); err != nil {
				return err
			}
			return engine.Wait(ctx, id+" to be terminated", goneLimit, func(ctx context.Context) error {
				left, err := awsapi.Instances(ctx, c.Config, c.Cluster, awsapi.Filter("instance-id", id))
				if len(left) > 0 {
					return engine.Transient(fmt.Errorf("it is %s", left[0].State.Name))
				}
				return err
			})
		}))
	}
	return found, err
}

func karpenterTemplates(ctx context.Context, c *Client, _ string) (found []remnantObject, _ error) {
	templates, err := c.launchTemplates(ctx)
	for _, template := range templates {
		if tags := ec2Tags(template.Tags); tags[awsapi.NameTag] == "" && tags[awsapi.ClusterTag] == c.Cluster {
			found = append(found, remnant("launch-template", *template.LaunchTemplateId, func(ctx context.Context) error {
				return LaunchTemplate{}.Delete(ctx, c, templateObject{ID: awsapi.IDOf[LaunchTemplate](template.LaunchTemplateId)})
			}))
		}
	}
	return found, err
}

// DataVolumes returns those that outlive the cluster unless they are deleted: its PersistentVolumes', and those that groups keep.
func (c *Client) DataVolumes(ctx context.Context) ([]types.Volume, error) {
	volumes, err := awsapi.VolumesWith(ctx, c.Config, c.membersFilter())
	return slices.DeleteFunc(volumes, func(volume types.Volume) bool {
		return ec2Tags(volume.Tags)[awsapi.NameTag] != "" || slices.ContainsFunc(volume.Attachments, func(a types.VolumeAttachment) bool { return sdk.ToBool(a.DeleteOnTermination) })
	}), err
}

func leftVolumes(ctx context.Context, c *Client, _ string) (found []remnantObject, _ error) {
	if !c.DeleteVolumes {
		return nil, nil
	}
	volumes, err := c.DataVolumes(ctx)
	for _, volume := range volumes {
		found = append(found, remnant("volume", *volume.VolumeId, func(ctx context.Context) error {
			return EtcdVolume{}.Delete(ctx, c, volumeObject{ID: awsapi.IDOf[EtcdVolume](volume.VolumeId)})
		}))
	}
	return found, err
}

// membersFilter matches the cluster's machines and volumes. On EKS, a group's own template and the EBS add-on give only Kubernetes's tag.
func (c *Client) membersFilter() types.Filter {
	if c.OnEKS() {
		return awsapi.Filter("tag:"+c.KubernetesTag(), "owned")
	}
	return c.ownedFilter()[0]
}

// Machines returns the cluster's.
func (c *Client) Machines(ctx context.Context) ([]types.Instance, error) {
	return awsapi.InstancesWith(ctx, c.Config, c.membersFilter())
}
