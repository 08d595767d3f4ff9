package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// FindBoundary returns the ARN of the policy that an administrator has made to bound the cluster's roles, or "" if there is none.
func (c *Client) FindBoundary(ctx context.Context) (string, error) {
	arn := "arn:" + c.Partition() + ":iam::" + c.Account + ":policy/" + c.Boundary()
	_, err := c.iam().GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: &arn})
	if awsapi.IsMissing(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("looking for the permissions boundary %s, as docs/aws-policy-read.json allows: %w", c.Boundary(), err)
	}
	return arn, nil
}

// explainDenial adds the likely cause to IAM's refusal to change a role that has no boundary.
func (r Role) explainDenial(c *Client, err error) error {
	if r.Boundary != "" || awsapi.Code(err) != "AccessDenied" {
		return err
	}
	return fmt.Errorf("%w; docs/aws-policy-roles.json allows only roles with a permissions boundary, "+
		"so have an administrator make the policy %s from docs/aws-boundary.json", err, c.Boundary())
}
