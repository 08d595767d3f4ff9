package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An EKSOIDCProvider has IAM trust the issuer that EKS publishes for the cluster. Its ID is its ARN.
type EKSOIDCProvider struct {
	URL engine.Value[string] `plan:"url,replace"`
}

type eksProviderObject = engine.Object[EKSOIDCProvider, struct{}]

// Kind implements engine.Kind.
func (EKSOIDCProvider) Kind() string { return "eks.OIDCProvider" }

// List reads those of all the region's clusters, since one can outlive the cluster that would say which it is.
func (EKSOIDCProvider) List(ctx context.Context, c *Client) ([]eksProviderObject, error) {
	if !c.EKS {
		return nil, nil
	}
	found, err := c.issuers(ctx, func(arn string) bool { return strings.Contains(arn, "eks."+c.Region+".") })
	return collect(c, found, err, func(i foundIssuer) (eksProviderObject, allTags) {
		return eksProviderObject{ID: engine.ID[EKSOIDCProvider](i.arn), Spec: EKSOIDCProvider{engine.Known(i.url)}}, i.tags
	})
}

// Create implements engine.Kind.
func (p EKSOIDCProvider) Create(ctx context.Context, c *Client, request engine.Request) (eksProviderObject, error) {
	_, err := c.iam().CreateOpenIDConnectProvider(ctx, &iam.CreateOpenIDConnectProviderInput{Url: text(p.URL), ClientIDList: []string{Audience}, Tags: c.tagsFor(request.Name, nil).forIAM()})
	arn := "arn:" + c.Partition() + ":iam::" + c.Account + ":oidc-provider/" + strings.TrimPrefix(p.URL.Get(), "https://")
	return createdByName(ctx, c, p, request.Name, arn, err, "EntityAlreadyExists")
}

// Delete implements engine.Kind.
func (EKSOIDCProvider) Delete(ctx context.Context, c *Client, object eksProviderObject) error {
	_, err := c.iam().DeleteOpenIDConnectProvider(ctx, &iam.DeleteOpenIDConnectProviderInput{OpenIDConnectProviderArn: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
