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

// List takes the name of each profile's task from the profile's own name.
func (InstanceProfile) List(ctx context.Context, c *Client) (objects []profileObject, _ error) {
	in := &iam.ListInstanceProfilesInput{PathPrefix: new(c.iamPath())}
	profiles, err := awsapi.Pages(ctx, c.iam().ListInstanceProfiles, in, &in.Marker,
		func(page *iam.ListInstanceProfilesOutput) ([]types.InstanceProfile, *string) {
			return page.InstanceProfiles, page.Marker
		})
	for _, profile := range profiles {
		name, owned := strings.CutPrefix(*profile.InstanceProfileName, c.Stem()+"-")
		if !owned {
			continue
		}
		object := profileObject{ID: awsapi.IDOf[InstanceProfile](profile.InstanceProfileName), Name: name}
		for _, role := range profile.Roles {
			object.Spec.Role = awsapi.Known[Role](role.RoleName)
		}
		objects = append(objects, object)
	}
	return objects, err
}

// Create leaves the role to Update.
func (p InstanceProfile) Create(ctx context.Context, c *Client, request engine.Request) (profileObject, error) {
	_, err := c.iam().CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{
		InstanceProfileName: new(c.Stem() + "-" + request.Name),
		Path:                new(c.iamPath()),
		Tags:                c.TagsFor(request.Name, nil).ForIAM(),
	})
	return CreatedByName(ctx, c, p, request.Name, "", err, "EntityAlreadyExists")
}

// Update implements engine.Updater.
func (p InstanceProfile) Update(ctx context.Context, c *Client, current profileObject) (profileObject, error) {
	if err := removeRole(ctx, c, current); err != nil {
		return current, err
	}
	name := string(current.ID)
	current.Spec = p
	in := &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: awsapi.Text(p.Role)}
	_, err := c.iam().AddRoleToInstanceProfile(ctx, in)
	if awsapi.Code(err) == "LimitExceeded" { // a profile holds one role, which an earlier attempt may have added
		if found, _ := FindProfile(ctx, c, name); found.Role == p.Role.Get() {
			return current, nil
		}
	}
	return current, err
}

func removeRole(ctx context.Context, c *Client, object profileObject) error {
	if object.Spec.Role.Get() == "" {
		return nil
	}
	_, err := c.iam().RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{
		InstanceProfileName: new(string(object.ID)),
		RoleName:            awsapi.Text(object.Spec.Role),
	})
	return awsapi.UnlessMissing(err)
}

// Delete implements engine.Kind.
func (InstanceProfile) Delete(ctx context.Context, c *Client, object profileObject) error {
	return unlessGone(removeProfile(ctx, c, object), func() error {
		_, err := c.iam().GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: new(string(object.ID))})
		return err
	})
}

func removeProfile(ctx context.Context, c *Client, object profileObject) error {
	if err := removeRole(ctx, c, object); err != nil {
		return err
	}
	_, err := c.iam().DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}

// A FoundProfile is the role of an instance profile that exists.
type FoundProfile struct {
	Role    engine.ID[Role]
	RoleARN string
}

// FindProfile looks up an instance profile by name, and refuses one without a role.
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
	return FoundProfile{Role: awsapi.IDOf[Role](role.RoleName), RoleARN: *role.Arn}, nil
}
