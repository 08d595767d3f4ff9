package eks

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// An PodIdentity gives a service account's pods a role. Its ID is its association's.
type PodIdentity struct {
	Namespace      string               `plan:"namespace,replace"`
	ServiceAccount string               `plan:"serviceAccount,replace"`
	Role           engine.Value[string] `plan:"role,update"`
	// TargetRole is one that the Role assumes in turn.
	TargetRole         string   `plan:"targetRole,update"`
	DisableSessionTags bool     `plan:"disableSessionTags,update,omitempty"`
	Tags               aws.Tags `plan:"tags,update,detail"`
}

// The output is its ARN.
type podIdentityObject = engine.Object[PodIdentity, string]

// Kind implements engine.Kind.
func (PodIdentity) Kind() string { return "eks.PodIdentity" }

// List leaves out those that belong to an add-on.
func (PodIdentity) List(ctx context.Context, c *aws.Client) ([]podIdentityObject, error) {
	return listInCluster(ctx, c, func() ([]string, error) {
		in := &eks.ListPodIdentityAssociationsInput{ClusterName: &c.Cluster}
		return awsapi.Pages(ctx, service(c).ListPodIdentityAssociations, in, &in.NextToken, func(page *eks.ListPodIdentityAssociationsOutput) (ids []string, _ *string) {
			for _, association := range page.Associations {
				if association.OwnerArn == nil {
					ids = append(ids, *association.AssociationId)
				}
			}
			return ids, page.NextToken
		})
	}, func(id string) (podIdentityObject, aws.AllTags, error) { return readPodIdentity(ctx, c, id) })
}

func readPodIdentity(ctx context.Context, c *aws.Client, id string) (podIdentityObject, aws.AllTags, error) {
	answer, err := service(c).DescribePodIdentityAssociation(ctx, &eks.DescribePodIdentityAssociationInput{ClusterName: &c.Cluster, AssociationId: &id})
	if err != nil {
		return podIdentityObject{}, nil, err
	}
	found := answer.Association
	return podIdentityObject{ID: engine.ID[PodIdentity](id), Out: *found.AssociationArn, Uses: []engine.Reference{aws.RoleReference(found.RoleArn)}, Spec: PodIdentity{
		*found.Namespace, *found.ServiceAccount, engine.Known(*found.RoleArn), sdk.ToString(found.TargetRoleArn), sdk.ToBool(found.DisableSessionTags), aws.AllTags(found.Tags).Wanted(),
	}}, found.Tags, nil
}

// Create implements engine.Kind.
func (p PodIdentity) Create(ctx context.Context, c *aws.Client, request engine.Request) (podIdentityObject, error) {
	made, err := service(c).CreatePodIdentityAssociation(ctx, &eks.CreatePodIdentityAssociationInput{
		ClusterName: &c.Cluster, Namespace: &p.Namespace, ServiceAccount: &p.ServiceAccount, RoleArn: awsapi.Text(p.Role), TargetRoleArn: awsapi.Optional(p.TargetRole),
		DisableSessionTags: awsapi.Optional(p.DisableSessionTags), Tags: c.TagsFor(request.Name, p.Tags),
	})
	return aws.CreatedByName(ctx, c, p, request.Name, sdk.ToString(awsapi.OrZero(awsapi.OrZero(made).Association).AssociationId), err, "ResourceInUseException")
}

// Update implements engine.Updater.
func (p PodIdentity) Update(ctx context.Context, c *aws.Client, current podIdentityObject) (podIdentityObject, error) {
	had := current.Spec
	if p.Role.Get() != had.Role.Get() || p.TargetRole != had.TargetRole || p.DisableSessionTags != had.DisableSessionTags {
		in := &eks.UpdatePodIdentityAssociationInput{ClusterName: &c.Cluster, AssociationId: new(string(current.ID)), RoleArn: awsapi.Text(p.Role), DisableSessionTags: &p.DisableSessionTags}
		if p.TargetRole+had.TargetRole != "" {
			in.TargetRoleArn = &p.TargetRole
		}
		if _, err := service(c).UpdatePodIdentityAssociation(ctx, in); err != nil {
			return current, err
		}
	}
	current.Spec = p
	return current, retagEKS(ctx, c, current.Out, current.Name, had.Tags, p.Tags)
}

// Delete implements engine.Kind.
func (PodIdentity) Delete(ctx context.Context, c *aws.Client, object podIdentityObject) error {
	_, err := service(c).DeletePodIdentityAssociation(ctx, &eks.DeletePodIdentityAssociationInput{ClusterName: &c.Cluster, AssociationId: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
