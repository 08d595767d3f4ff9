package aws

import (
	"context"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks"
)

// An Admission tells the control planes which machines may join as a worker group's. Its task has the group's name.
type Admission struct {
	Role      engine.Value[engine.ID[Role]] `plan:"role,update"`
	Karpenter bool                          `plan:"karpenter,update,omitempty"`
	// Labels are those that a kubelet may not give itself.
	Labels map[string]string `plan:"labels,update"`
}

type admissionObject = engine.Object[Admission, struct{}]

// Kind implements engine.Kind.
func (Admission) Kind() string { return "aws.Admission" }

// List has the admissions keep in the store the user data of Karpenter's machines, which have no template of planner's to keep it.
func (Admission) List(ctx context.Context, c *Client) ([]admissionObject, error) {
	if c.Store == nil {
		return nil, nil
	}
	records, err := join.Admissions.ReadAll(ctx, c.Store)
	if err != nil {
		return nil, err
	}
	var objects []admissionObject
	for name, record := range records {
		spec := Admission{Role: awsapi.Known[Role](&record.Role), Karpenter: record.ScalingGroup == "", Labels: record.Labels}
		objects = append(objects, admissionObject{ID: engine.ID[Admission](name), Name: name, Spec: spec})
	}
	switch {
	case !slices.ContainsFunc(objects, func(o admissionObject) bool { return o.Spec.Karpenter }):
		return objects, nil
	case c.CloudOnly:
		return objects, keepAllUserData(ctx, c, objects)
	}
	return objects, keepRunningUserData(ctx, c, objects)
}

// keepAllUserData keeps every version of a Karpenter group's user data. It is for a run that does not update
// the group's EC2NodeClass, which may name any of them.
func keepAllUserData(ctx context.Context, c *Client, objects []admissionObject) error {
	stored, err := tasks.UserData{}.List(ctx, c.Store)
	for i, object := range objects {
		for _, data := range stored {
			if data.Name == object.Name && object.Spec.Karpenter {
				objects[i].Uses = append(objects[i].Uses, data.ID)
			}
		}
	}
	return err
}

// keepRunningUserData keeps the user data that each group's machines started from.
func keepRunningUserData(ctx context.Context, c *Client, objects []admissionObject) error {
	instances, err := c.karpenterInstances(ctx)
	for _, instance := range instances {
		tags := ec2Tags(instance.Tags)
		if i := slices.IndexFunc(objects, func(o admissionObject) bool { return o.Name == tags[awsapi.GroupTag] }); i >= 0 {
			objects[i].Uses = append(objects[i].Uses, engine.ID[tasks.UserData](tags[awsapi.UserDataTag]))
		}
	}
	return err
}

// Create implements engine.Kind.
func (a Admission) Create(ctx context.Context, c *Client, request engine.Request) (admissionObject, error) {
	return a.Update(ctx, c, admissionObject{ID: engine.ID[Admission](request.Name), Name: request.Name})
}

// Update implements engine.Updater.
func (a Admission) Update(ctx context.Context, c *Client, object admissionObject) (admissionObject, error) {
	record := join.Admission{Role: string(a.Role.Get()), Labels: a.Labels}
	if !a.Karpenter {
		record.ScalingGroup = c.Long(object.Name)
	}
	object.Spec = a
	return object, join.Admissions.Row(object.Name).Write(ctx, c.Store, record)
}

// Delete implements engine.Kind.
func (Admission) Delete(ctx context.Context, c *Client, object admissionObject) error {
	return join.Admissions.Row(object.Name).Delete(ctx, c.Store)
}
