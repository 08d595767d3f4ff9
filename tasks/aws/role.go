package aws

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
)

// A Role is an IAM role. Its ID is its name.
type Role struct {
	// Name is empty for one that follows from its task's.
	Name   string                         `plan:"name,replace"`
	Trust  engine.Value[iampolicy.Policy] `plan:"trust,update,detail"`
	Policy engine.Value[iampolicy.Policy] `plan:"policy,update,detail"`
	// Managed and Boundary are the ARNs of policies.
	Managed  []string `plan:"managedPolicies,update,set"`
	Boundary string   `plan:"permissionsBoundary,update"`
	Tags     Tags     `plan:"tags,update,detail"`
}

const (
	maxIAMName = 64
	// inlinePolicy is the name of the only one that planner writes, and maxInline IAM's limit on it.
	inlinePolicy = "planner"
	maxInline    = 10_240
)

// A RoleIdentity is a Role's output. A role that is made again has the same ARN, and another UniqueID.
type RoleIdentity struct{ ARN, UniqueID string }

type roleObject = engine.Object[Role, RoleIdentity]

// Kind implements engine.Kind.
func (Role) Kind() string { return "aws.Role" }

// iamPath is what roles and instance profiles are listed by, since IAM's lists have no tags.
func (c *Client) iamPath() string { return "/planner/" + c.Region + "/" + c.Cluster + "/" }

func iamTags(list []types.Tag) AllTags {
	return tagMap(list, func(tag types.Tag) (*string, *string) { return tag.Key, tag.Value })
}

func (t AllTags) ForIAM() []types.Tag {
	return tagList(t, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

// List implements engine.Kind.
func (Role) List(ctx context.Context, c *Client) ([]roleObject, error) {
	in := &iam.ListRolesInput{PathPrefix: new(c.iamPath())}
	roles, err := awsapi.Pages(ctx, c.iam().ListRoles, in, &in.Marker, func(page *iam.ListRolesOutput) ([]types.Role, *string) { return page.Roles, page.Marker })
	err = cmp.Or(err, forEach(roles, func(role *types.Role) error {
		found, err := c.iam().GetRole(ctx, &iam.GetRoleInput{RoleName: role.RoleName})
		if *role = (types.Role{}); err == nil {
			*role = *found.Role
		}
		return awsapi.UnlessMissing(err)
	}))
	whole := slices.DeleteFunc(roles, func(role types.Role) bool { return role.RoleName == nil })
	objects, err := Collect(c, whole, err, func(role types.Role) (roleObject, AllTags) {
		tags := iamTags(role.Tags)
		spec := Role{Trust: engine.Known(iampolicy.Parse(sdk.ToString(role.AssumeRolePolicyDocument))), Tags: tags.Wanted()}
		if *role.RoleName != c.Short(tags[awsapi.NameTag], maxIAMName) {
			spec.Name = *role.RoleName
		}
		if role.PermissionsBoundary != nil {
			spec.Boundary = sdk.ToString(role.PermissionsBoundary.PermissionsBoundaryArn)
		}
		return roleObject{ID: awsapi.IDOf[Role](role.RoleName), Spec: spec, Out: RoleIdentity{*role.Arn, sdk.ToString(role.RoleId)}}, tags
	})
	return objects, cmp.Or(err, forEach(objects, func(object *roleObject) error {
		name := new(string(object.ID))
		return together(func() error { return object.Spec.readInline(ctx, c, name) }, func() error { return object.Spec.readAttached(ctx, c, name) })
	}))
}

func (r *Role) readInline(ctx context.Context, c *Client, name *string) error {
	inline, err := c.iam().GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: name, PolicyName: new(inlinePolicy)})
	if err == nil {
		r.Policy = engine.Known(iampolicy.Parse(*inline.PolicyDocument))
	}
	return awsapi.UnlessMissing(err)
}

func (r *Role) readAttached(ctx context.Context, c *Client, name *string) error {
	in := &iam.ListAttachedRolePoliciesInput{RoleName: name}
	attached, err := awsapi.Pages(ctx, c.iam().ListAttachedRolePolicies, in, &in.Marker,
		func(page *iam.ListAttachedRolePoliciesOutput) ([]types.AttachedPolicy, *string) {
			return page.AttachedPolicies, page.Marker
		})
	for _, policy := range attached {
		r.Managed = append(r.Managed, *policy.PolicyArn)
	}
	return err
}

// Create takes over the role of a task that has been renamed, and has kept the name that it was given.
func (r Role) Create(ctx context.Context, c *Client, request engine.Request) (roleObject, error) {
	name := cmp.Or(r.Name, c.Short(request.Name, maxIAMName))
	_, err := c.iam().CreateRole(ctx, &iam.CreateRoleInput{
		RoleName: &name, Path: new(c.iamPath()), AssumeRolePolicyDocument: new(r.Trust.Get().String()),
		PermissionsBoundary: awsapi.Optional(r.Boundary), Tags: c.TagsFor(request.Name, r.Tags).ForIAM(),
	})
	found, err := CreatedByName(ctx, c, r, request.Name, name, err, "EntityAlreadyExists")
	if err == nil && found.Name != request.Name {
		found.Name = request.Name
		_, err = c.iam().TagRole(ctx, &iam.TagRoleInput{RoleName: &name, Tags: c.TagsFor(request.Name, found.Spec.Tags).ForIAM()})
	}
	return found, err
}

// Update implements engine.Updater.
func (r Role) Update(ctx context.Context, c *Client, current roleObject) (_ roleObject, err error) {
	name, had := new(string(current.ID)), current.Spec
	switch r.Boundary {
	case had.Boundary:
	case "":
		_, err = c.iam().DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: name})
	default:
		_, err = c.iam().PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: name, PermissionsBoundary: &r.Boundary})
	}
	if trust := r.Trust.Get().String(); err == nil && trust != had.Trust.Get().String() {
		_, err = c.iam().UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: name, PolicyDocument: &trust})
	}
	if err == nil {
		err = r.setPolicies(ctx, c, name, had)
	}
	if err != nil {
		return current, err
	}
	current.Spec = r
	return current, c.Retag(current.Name, had.Tags, r.Tags, func(keys []string) error {
		_, err := c.iam().UntagRole(ctx, &iam.UntagRoleInput{RoleName: name, TagKeys: keys})
		return err
	}, func(tags AllTags) error {
		_, err := c.iam().TagRole(ctx, &iam.TagRoleInput{RoleName: name, Tags: tags.ForIAM()})
		return err
	})
}

func (r Role) setPolicies(ctx context.Context, c *Client, name *string, had Role) (err error) {
	for _, arn := range awsapi.Without(r.Managed, had.Managed) {
		if _, err := c.iam().AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: name, PolicyArn: &arn}); err != nil {
			return err
		}
	}
	switch policy := r.Policy.Get(); {
	case policy.String() == had.Policy.Get().String():
	case len(policy) == 0:
		_, err = c.iam().DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: name, PolicyName: new(inlinePolicy)})
		err = awsapi.UnlessMissing(err)
	default:
		_, err = c.iam().PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: name, PolicyName: new(inlinePolicy), PolicyDocument: new(policy.String())})
	}
	for _, arn := range awsapi.Without(had.Managed, r.Managed) {
		if err == nil {
			_, err = c.iam().DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: &arn})
			err = awsapi.UnlessMissing(err)
		}
	}
	return err
}

// Delete leaves a role that another task has taken over since it was listed.
func (r Role) Delete(ctx context.Context, c *Client, object roleObject) error {
	in := &iam.GetRoleInput{RoleName: new(string(object.ID))}
	if now, err := c.iam().GetRole(ctx, in); err != nil || iamTags(now.Role.Tags)[awsapi.NameTag] != object.Name {
		return awsapi.UnlessMissing(err)
	}
	return unlessGone(r.remove(ctx, c, in.RoleName), func() error {
		_, err := c.iam().GetRole(ctx, in)
		return err
	})
}

// unlessGone forgives a denial if the object is missing: it then has no path for planner's policy to match.
func unlessGone(err error, get func() error) error {
	if awsapi.Code(err) == "AccessDenied" && awsapi.IsMissing(get()) {
		return nil
	}
	return err
}

// remove also deletes inline policies that others have added, which cannot outlive the role.
func (r Role) remove(ctx context.Context, c *Client, name *string) error {
	if err := (Role{}).setPolicies(ctx, c, name, r); err != nil {
		return err
	}
	in := &iam.ListRolePoliciesInput{RoleName: name}
	others, err := awsapi.Pages(ctx, c.iam().ListRolePolicies, in, &in.Marker, func(page *iam.ListRolePoliciesOutput) ([]string, *string) { return page.PolicyNames, page.Marker })
	for _, policy := range others {
		if _, err := c.iam().DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: name, PolicyName: &policy}); awsapi.UnlessMissing(err) != nil {
			return err
		}
	}
	if err == nil {
		_, err = c.iam().DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: name})
	}
	return awsapi.UnlessMissing(err)
}

// CheckPolicy returns why IAM would not take a role's.
func CheckPolicy(policy iampolicy.Policy) error {
	if size := len(policy.String()); size > maxInline {
		return fmt.Errorf("its policy has %d characters, and IAM takes %d; move some statements to a managed policy", size, maxInline)
	}
	return nil
}

// RoleARN returns the one that a task's role has, or will have. name is the role's Name.
func (c *Client) RoleARN(task, name string) string {
	return "arn:" + c.Partition() + ":iam::" + c.Account + ":role" + c.iamPath() + cmp.Or(name, c.Short(task, maxIAMName))
}

// roleIn refers to the role of an ARN.
func RoleReference(arn *string) engine.Reference {
	return engine.ID[Role](path.Base(sdk.ToString(arn)))
}
