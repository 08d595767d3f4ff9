package aws

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

const resyncLimit = 5 * time.Minute

// isRestoring reports whether the group is a control plane's that is about to start from a snapshot.
func (g AutoScalingGroup) isRestoring(ctx context.Context, c *Client) (bool, error) {
	if g.Role != nodeconfig.ControlPlane {
		return false, nil
	}
	state, err := rollout.ReadControlPlaneState(ctx, c.Store, "")
	return state.Restore.Begun, err
}

// resync has a restored cluster match its machines and its CA. nodeup deletes the Nodes too, for when planner is
// not there, but a cluster keeps the build of nodeup that it was made with.
func (c *Client) resync(ctx context.Context) error {
	config, err := c.APIConfig(ctx)
	if err != nil {
		return err
	}
	api, err := kubeapi.Connect(config)
	if err != nil {
		return err
	}
	return engine.Wait(ctx, "the Nodes to match the machines", resyncLimit, func(ctx context.Context) error {
		if err := controlplane.DeleteNodesOfGoneMachines(ctx, api, c.isGone); err != nil {
			return err
		}
		return api.RestartPodsOfAnOlderCA(ctx, config.CAData)
	})
}

// isGone reports whether an instance has been terminated, or is being so. A Node that is not EC2's is not planner's to judge.
func (c *Client) isGone(ctx context.Context, instance string) (bool, error) {
	if !awsapi.IsInstanceID(instance) {
		return false, nil
	}
	found, err := awsapi.InstancesWith(ctx, c.Config, awsapi.Filter("instance-id", instance))
	stays := func(i types.Instance) bool { return i.State.Name != types.InstanceStateNameShuttingDown }
	return !slices.ContainsFunc(found, stays), err
}
