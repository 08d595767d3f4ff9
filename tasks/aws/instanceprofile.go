package aws

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An InstanceProfile gives machines a role. Its ID is its name.
type InstanceProfile struct {
	Role engine.Value[engine.ID[Role]] `plan:"role,update"`
}

type profileObject = engine.Object[InstanceProfile, struct{}]

// Kind implements engine.Kind.
func (InstanceProfile) Kind() string { return "aws.InstanceProfile" }

// List goes by name, which holds that of the task.
func (InstanceProfile) List(ctx context.Context, c *Client) (objects []profileObject, _ error) {
	in := &iam.ListInstanceProfilesInput{PathPrefix: new(c.iamPath())}
	profiles, err := awsapi.Pages(ctx, c.iam().ListInstanceProfiles, in, &in.Marker,
		func(page *iam.ListInstanceProfilesOutput) ([]types.InstanceProfile, *string) {
			return page.InstanceProfiles, page.Marker
		})
	for _, profile := range profiles {
		if name, ours := strings.CutPrefix(*profile.InstanceProfileName, c.Stem()+"-"); ours {
			object := profileObject{ID: awsapi.IDOf[InstanceProfile](profile.InstanceProfileName), Name: name}
			for _, role := range profile.Roles {
				object.Spec.Role = awsapi.Known[Role](role.RoleName)
			}
			objects = append(objects, object)
		}
	}
	return objects, err
}

// Create implements engine.Kind.
func (p InstanceProfile) Create(ctx context.Context, c *Client, request engine.Request) (profileObject, error) {
	_, err := c.iam().CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{
		InstanceProfileName: new(c.Stem() + "-" + request.Name), Path: new(c.iamPath()), Tags: c.TagsFor(request.Name, nil).ForIAM(),
	})
	return CreatedByName(ctx, c, p, request.Name, "", err, "EntityAlreadyExists")
}

// Update implements engine.Updater.
func (p InstanceProfile) Update(ctx context.Context, c *Client, current profileObject) (profileObject, error) {
	if err := removeRole(ctx, c, current); err != nil {
		return current, err
	}
	_, err := c.iam().AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: new(string(current.ID)), RoleName: awsapi.Text(p.Role)})
	if awsapi.Code(err) == "LimitExceeded" { // it holds one role, which an earlier attempt may have added
		if found, _ := FindProfile(ctx, c, string(current.ID)); found.Role == p.Role.Get() {
			err = nil
		}
	}
	current.Spec = p
	return current, err
}

func removeRole(ctx context.Context, c *Client, object profileObject) error {
	if object.Spec.Role.Get() == "" {
		return nil
	}
	_, err := c.iam().RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: new(string(object.ID)), RoleName: awsapi.Text(object.Spec.Role)})
	return awsapi.UnlessMissing(err)
}

// Delete implements engine.Kind.
func (InstanceProfile) Delete(ctx context.Context, c *Client, object profileObject) error {
	name, err := new(string(object.ID)), removeRole(ctx, c, object)
	if err == nil {
		_, err = c.iam().DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: name})
	}
	return unlessGone(awsapi.UnlessMissing(err), func() error {
		_, err := c.iam().GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: name})
		return err
	})
}

// A FoundProfile is the role of an instance profile that exists.
type FoundProfile struct {
	Role    engine.ID[Role]
	RoleARN string
}

// FindProfile looks one up by name.
func FindProfile(ctx context.Context, c *Client, name string) (FoundProfile, error) {
	found, err := c.iam().GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	switch {
	case awsapi.IsMissing(err):
		return FoundProfile{}, fmt.Errorf("the account %s has no instance profile %s", c.Account, name)
	case err != nil:
		return FoundProfile{}, err
	case len(found.InstanceProfile.Roles) == 0:
		return FoundProfile{}, fmt.Errorf("the instance profile %s has no role", name)
	}
	role := found.InstanceProfile.Roles[0]
	return FoundProfile{awsapi.IDOf[Role](role.RoleName), *role.Arn}, nil
}
