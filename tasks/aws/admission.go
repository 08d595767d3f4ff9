package aws

import (
	"context"
	"slices"

	"github.com/planner/planner/tasks"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An Admission tells the control planes which machines may join as a worker group's. Its task's name is the group's.
type Admission struct {
	Role      engine.Value[engine.ID[Role]] `plan:"role,update"`
	Karpenter bool                          `plan:"karpenter,update,omitempty"`
	// Labels are those that a kubelet may not give itself.
	Labels map[string]string `plan:"labels,update"`
}

type admissionObject = engine.Object[Admission, struct{}]

// Kind implements engine.Kind.
func (Admission) Kind() string { return "aws.Admission" }

// List implements engine.Kind.
func (Admission) List(ctx context.Context, c *Client) (objects []admissionObject, _ error) {
	if c.Store == nil {
		return nil, nil
	}
	records, err := join.Admissions.ReadAll(ctx, c.Store)
	for name, r := range records {
		objects = append(objects, admissionObject{ID: engine.ID[Admission](name), Name: name, Spec: Admission{awsapi.Known[Role](&r.Role), r.ScalingGroup == "", r.Labels}})
	}
	// Karpenter's groups have no template to keep what their machines start from.
	if err != nil || !slices.ContainsFunc(objects, func(o admissionObject) bool { return o.Spec.Karpenter }) {
		return objects, err
	} else if !c.CloudOnly {
		return keepUserData(ctx, c, objects)
	}
	// Their EC2NodeClass is not being updated, and may have any of it.
	stored, err := tasks.UserData{}.List(ctx, c.Store)
	for i, object := range objects {
		for _, data := range stored {
			if data.Name == object.Name && object.Spec.Karpenter {
				objects[i].Uses = append(objects[i].Uses, data.ID)
			}
		}
	}
	return objects, err
}

// keepUserData has each admission keep in the store whatever its group's machines started from.
func keepUserData(ctx context.Context, c *Client, objects []admissionObject) ([]admissionObject, error) {
	instances, err := awsapi.Instances(ctx, c.Config, c.Cluster, awsapi.Filter("tag-key", awsapi.NodePoolTag))
	for _, instance := range instances {
		tags := ec2Tags(instance.Tags)
		if i := slices.IndexFunc(objects, func(o admissionObject) bool { return o.Name == tags[awsapi.GroupTag] }); i >= 0 {
			objects[i].Uses = append(objects[i].Uses, engine.ID[tasks.UserData](tags[awsapi.UserDataTag]))
		}
	}
	return objects, err
}

// Create implements engine.Kind.
func (a Admission) Create(ctx context.Context, c *Client, request engine.Request) (admissionObject, error) {
	return a.Update(ctx, c, admissionObject{ID: engine.ID[Admission](request.Name), Name: request.Name})
}

// Update implements engine.Updater.
func (a Admission) Update(ctx context.Context, c *Client, object admissionObject) (admissionObject, error) {
	record := join.Admission{Role: string(a.Role.Get()), Labels: a.Labels}
	if object.Spec = a; !a.Karpenter {
		record.ScalingGroup = c.Long(object.Name)
	}
	return object, join.Admissions.Row(object.Name).Write(ctx, c.Store, record)
}

// Delete implements engine.Kind.
func (Admission) Delete(ctx context.Context, c *Client, object admissionObject) error {
	return join.Admissions.Row(object.Name).Delete(ctx, c.Store)
}
