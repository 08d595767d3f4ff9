package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A plan shows under these paths the audiences that others have given a provider, and that they have taken away its own.
const (
	addedAudiences = "addedAudiences"
	ownAudience    = "audience"
)

var issuerSettings = settings{"Thumbprints": amazonRoot}

// AudienceDrift returns the work that leaves the provider with [Audience] alone.
func (i FoundIssuer) AudienceDrift() (work []engine.Work) {
	if !slices.Contains(i.Audiences, Audience) {
		work = append(work, engine.NeedsUpdate(ownAudience, "none instead of "+Audience))
	}
	for _, audience := range awsapi.Without(i.Audiences, []string{Audience}) {
		work = append(work, stray(addedAudiences, audience, "accepted"))
	}
	return work
}

// AudienceLosses returns what is lost with the work of [FoundIssuer.AudienceDrift].
func AudienceLosses[R, O any](p engine.Proposal[R, O]) []engine.Loss {
	return strayLosses(p, addedAudiences, loss.AddedAudience)
}

// RestoreAudience does the work of [FoundIssuer.AudienceDrift].
func (c *Client) RestoreAudience(ctx context.Context, arn string, work []engine.Work) error {
	if slices.ContainsFunc(work, func(item engine.Work) bool { return item.Name == ownAudience }) {
		in := &iam.AddClientIDToOpenIDConnectProviderInput{OpenIDConnectProviderArn: &arn, ClientID: new(Audience)}
		if _, err := c.iam().AddClientIDToOpenIDConnectProvider(ctx, in); err != nil {
			return err
		}
	}
	for _, audience := range strays(work, addedAudiences) {
		in := &iam.RemoveClientIDFromOpenIDConnectProviderInput{OpenIDConnectProviderArn: &arn, ClientID: &audience}
		if _, err := c.iam().RemoveClientIDFromOpenIDConnectProvider(ctx, in); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) restoreThumbprint(ctx context.Context, current providerObject) error {
	if len(issuerSettings.toRestore(current.Unfinished)) == 0 {
		return nil
	}
	_, err := c.iam().UpdateOpenIDConnectProviderThumbprint(ctx, &iam.UpdateOpenIDConnectProviderThumbprintInput{
		OpenIDConnectProviderArn: new(string(current.ID)),
		ThumbprintList:           []string{amazonRoot},
	})
	return err
}
