package aws

import (
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
)

const (
	// addedPolicies is where a plan shows the inline policies that others have given a role.
	addedPolicies = "addedPolicies"
	// sessionSeconds is IAM's default for how long a role's credentials can last.
	sessionSeconds = 3600
)

var roleSettings = settings{"MaxSessionDuration": strconv.Itoa(sessionSeconds)}

// inlinePolicies returns the names of a role's.
func (c *Client) inlinePolicies(ctx context.Context, role *string) ([]string, error) {
	in := &iam.ListRolePoliciesInput{RoleName: role}
	return awsapi.Pages(ctx, c.iam().ListRolePolicies, in, &in.Marker,
		func(page *iam.ListRolePoliciesOutput) ([]string, *string) { return page.PolicyNames, page.Marker })
}

func readAddedPolicies(ctx context.Context, c *Client, object *roleObject) error {
	role := new(string(object.ID))
	names, err := c.inlinePolicies(ctx, role)
	if err != nil {
		return err
	}
	for _, name := range awsapi.Without(names, []string{inlinePolicy}) {
		found, err := c.iam().GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: role, PolicyName: &name})
		if awsapi.IsMissing(err) {
			continue
		}
		if err != nil {
			return err
		}
		object.Unfinished = append(object.Unfinished, stray(addedPolicies, name, iampolicy.Parse(*found.PolicyDocument)))
	}
	return nil
}

func undoRoleDrift(ctx context.Context, c *Client, current roleObject) error {
	role := new(string(current.ID))
	for _, name := range strays(current.Unfinished, addedPolicies) {
		if err := c.deleteInlinePolicy(ctx, role, name); err != nil {
			return err
		}
	}
	if len(roleSettings.toRestore(current.Unfinished)) == 0 {
		return nil
	}
	_, err := c.iam().UpdateRole(ctx, &iam.UpdateRoleInput{RoleName: role, MaxSessionDuration: new(int32(sessionSeconds))})
	return err
}

// Review implements engine.Reviewer.
func (Role) Review(p engine.Proposal[Role, RoleIdentity]) (verdict engine.Verdict) {
	verdict.Losses = strayLosses(p, addedPolicies, loss.AddedPolicy)
	if len(verdict.Losses) > 0 {
		verdict.Notes = []string{"to keep a policy that someone else added, put its statements among the role's in the spec"}
	}
	return verdict
}
