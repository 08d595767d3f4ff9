package aws

import (
	"context"
	"errors"

	"github.com/planner/planner/internal/node/rollout"
)

var errCloudOnly = errors.New("--cloud-only leaves it alone")

// Survey reads what the cluster's Nodes hold, for the groups to say what would go with their machines.
func (c *Client) Survey(ctx context.Context) rollout.Survey {
	if c.Destroying {
		return rollout.Survey{}
	}
	connect := rollout.Connector(func(ctx context.Context) (rollout.API, error) {
		if c.CloudOnly {
			return nil, errCloudOnly
		}
		return c.API(ctx) // This uses the login, if there is one.
	})
	if c.OnEKS() {
		return connect.Survey(ctx, nil)
	}
	return connect.SurveyOnceInitialised(ctx, c.Store, nil)
}
