package eks

import (
	"context"
	"errors"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// EKS answers a write of an access entry or a pod identity before the API server knows of it.
const (
	accessSpread   = time.Minute
	identitySpread = 10 * time.Second
)

// Ready waits until new pods get the role. A pod that starts earlier never does.
func (p PodIdentity) Ready(ctx context.Context, _ *aws.Client, object podIdentityObject) error {
	if !p.Awaited {
		return nil
	}
	// The bound holds even if this host's clock is behind.
	until := time.Now().Add(min(identitySpread, time.Until(object.Out.modified.Add(identitySpread))))
	return engine.Wait(ctx, "it to take effect", 2*identitySpread, func(context.Context) error {
		if time.Now().Before(until) {
			return engine.Transient(errors.New("it is new"))
		}
		return nil
	})
}

// AwaitAccess repeats a refused login for as long as an access entry is so new that the API server may not know of it.
// login reports whether it was refused.
func AwaitAccess(ctx context.Context, c *aws.Client, login func(context.Context) (refused bool)) error {
	if !login(ctx) {
		return nil
	}
	changed, err := lastAccessChange(ctx, c)
	if err != nil {
		return err
	}
	until := time.Now().Add(min(accessSpread, time.Until(changed.Add(accessSpread))))
	return engine.Wait(ctx, "the access entries to take effect", 2*accessSpread, func(ctx context.Context) error {
		if time.Now().Before(until) && login(ctx) {
			return engine.Transient(errors.New("the API server refuses the login"))
		}
		return nil
	})
}

// lastAccessChange returns when an access entry, or one of its policies, was last written.
func lastAccessChange(ctx context.Context, c *aws.Client) (last time.Time, _ error) {
	note := func(modified *time.Time) {
		if sdk.ToTime(modified).After(last) {
			last = *modified
		}
	}
	principals, err := FindPrincipals(ctx, c)
	if err != nil {
		return last, err
	}
	for _, principal := range principals {
		found, err := api(c).DescribeAccessEntry(ctx, &ekssdk.DescribeAccessEntryInput{ClusterName: &c.Cluster, PrincipalArn: &principal})
		if awsapi.IsMissing(err) {
			continue
		}
		if err != nil {
			return last, err
		}
		if sdk.ToString(found.AccessEntry.Type) != standardEntry {
			continue
		}
		note(found.AccessEntry.ModifiedAt)
		policies, err := associatedPolicies(ctx, c, principal)
		if awsapi.UnlessMissing(err) != nil {
			return last, err
		}
		for _, policy := range policies {
			note(policy.ModifiedAt)
		}
	}
	return last, nil
}
