package eks

import (
	"context"
	"encoding/base64"

	"github.com/planner/planner/internal/state/outputs"
	"github.com/planner/planner/tasks/aws"
)

// ReadOutputs is the aws.OutputSource of what only a cluster on EKS has.
func ReadOutputs(ctx context.Context, c *aws.Client, to outputs.Set) error {
	plane, err := FindControlPlane(ctx, c)
	if err != nil {
		return err
	}
	ca, err := base64.StdEncoding.DecodeString(plane.CA)
	if err != nil {
		return err
	}
	to.Add(outputs.APIServer, plane.Endpoint)
	to.Add(outputs.CACertificate, string(ca))
	to.Add(aws.IssuerOutput, plane.Issuer)
	to.Add("cluster.securityGroup", string(plane.SecurityGroup))

	clusters, err := Cluster{}.List(ctx, c)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		to.Add("cluster.arn", cluster.Out.arn)
	}
	providers, err := OIDCProvider{}.List(ctx, c)
	if err != nil {
		return err
	}
	for _, provider := range providers {
		to.Add(aws.IssuerProviderOutput, string(provider.ID))
	}
	groups, err := listNodeGroups(ctx, c)
	for _, group := range groups {
		to.Add("nodeGroup."+group.Name+".name", string(group.ID))
		to.Add("nodeGroup."+group.Name+".arn", group.Out.arn)
		to.Add("scalingGroup."+group.Name+".name", group.Out.scalingGroup)
	}
	return err
}
