package aws

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An EKSPodIdentity gives a service account's pods a role. Its ID is its association's.
type EKSPodIdentity struct {
	Namespace      string               `plan:"namespace,replace"`
	ServiceAccount string               `plan:"serviceAccount,replace"`
	Role           engine.Value[string] `plan:"role,update"`
	// TargetRole is one that the Role assumes in turn.
	TargetRole         string `plan:"targetRole,update"`
	DisableSessionTags bool   `plan:"disableSessionTags,update,omitempty"`
	Tags               Tags   `plan:"tags,update,detail"`
}

// The output is its ARN.
type podIdentityObject = engine.Object[EKSPodIdentity, string]

// Kind implements engine.Kind.
func (EKSPodIdentity) Kind() string { return "eks.PodIdentity" }

// List leaves out those that belong to an add-on.
func (EKSPodIdentity) List(ctx context.Context, c *Client) ([]podIdentityObject, error) {
	return listInCluster(ctx, c, func() ([]string, error) {
		in := &eks.ListPodIdentityAssociationsInput{ClusterName: &c.Cluster}
		return awsapi.Pages(ctx, c.eks().ListPodIdentityAssociations, in, &in.NextToken, func(page *eks.ListPodIdentityAssociationsOutput) (ids []string, _ *string) {
			for _, association := range page.Associations {
				if association.OwnerArn == nil {
					ids = append(ids, *association.AssociationId)
				}
			}
			return ids, page.NextToken
		})
	}, func(id string) (podIdentityObject, allTags, error) { return c.readPodIdentity(ctx, id) })
}

func (c *Client) readPodIdentity(ctx context.Context, id string) (podIdentityObject, allTags, error) {
	answer, err := c.eks().DescribePodIdentityAssociation(ctx, &eks.DescribePodIdentityAssociationInput{ClusterName: &c.Cluster, AssociationId: &id})
	if err != nil {
		return podIdentityObject{}, nil, err
	}
	found := answer.Association
	return podIdentityObject{ID: engine.ID[EKSPodIdentity](id), Out: *found.AssociationArn, Uses: []engine.Reference{roleIn(found.RoleArn)}, Spec: EKSPodIdentity{
		*found.Namespace, *found.ServiceAccount, engine.Known(*found.RoleArn), sdk.ToString(found.TargetRoleArn), sdk.ToBool(found.DisableSessionTags), allTags(found.Tags).wanted(),
	}}, found.Tags, nil
}

// Create implements engine.Kind.
func (p EKSPodIdentity) Create(ctx context.Context, c *Client, request engine.Request) (podIdentityObject, error) {
	made, err := c.eks().CreatePodIdentityAssociation(ctx, &eks.CreatePodIdentityAssociationInput{
		ClusterName: &c.Cluster, Namespace: &p.Namespace, ServiceAccount: &p.ServiceAccount, RoleArn: text(p.Role), TargetRoleArn: optional(p.TargetRole),
		DisableSessionTags: optional(p.DisableSessionTags), Tags: c.tagsFor(request.Name, p.Tags),
	})
	return createdByName(ctx, c, p, request.Name, sdk.ToString(orZero(orZero(made).Association).AssociationId), err, "ResourceInUseException")
}

// Update implements engine.Updater.
func (p EKSPodIdentity) Update(ctx context.Context, c *Client, current podIdentityObject) (podIdentityObject, error) {
	had := current.Spec
	if p.Role.Get() != had.Role.Get() || p.TargetRole != had.TargetRole || p.DisableSessionTags != had.DisableSessionTags {
		in := &eks.UpdatePodIdentityAssociationInput{ClusterName: &c.Cluster, AssociationId: new(string(current.ID)), RoleArn: text(p.Role), DisableSessionTags: &p.DisableSessionTags}
		if p.TargetRole+had.TargetRole != "" {
			in.TargetRoleArn = &p.TargetRole
		}
		if _, err := c.eks().UpdatePodIdentityAssociation(ctx, in); err != nil {
			return current, err
		}
	}
	current.Spec = p
	return current, c.retagEKS(ctx, current.Out, current.Name, had.Tags, p.Tags)
}

// Delete implements engine.Kind.
func (EKSPodIdentity) Delete(ctx context.Context, c *Client, object podIdentityObject) error {
	_, err := c.eks().DeletePodIdentityAssociation(ctx, &eks.DeletePodIdentityAssociationInput{ClusterName: &c.Cluster, AssociationId: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
