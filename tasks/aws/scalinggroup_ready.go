package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
)

const joinLimit = 20 * time.Minute

// nodesByInstance goes by each Node's provider ID, since EKS names them after their addresses.
func nodesByInstance(ctx context.Context, api *kubeapi.Client) (map[string]kubeapi.Node, error) {
	nodes, err := api.Nodes(ctx)
	return kubeapi.ByInstance(nodes), kubeapi.Classify(err)
}

// nodesOf returns the names of the Nodes that some instances have.
func nodesOf(ctx context.Context, api *kubeapi.Client, instances []string) (names []string, _ error) {
	nodes, err := nodesByInstance(ctx, api)
	for _, id := range instances {
		if node, joined := nodes[id]; joined {
			names = append(names, node.Name)
		}
	}
	return names, err
}

// Ready waits until the fewest machines that the group may have are nodes. A control plane's need not be Ready, which may take an add-on.
func (g AutoScalingGroup) Ready(ctx context.Context, c *Client, object groupObject) error {
	if c.CloudOnly || g.Role == nodeconfig.Bastion || g.MinSize == 0 || slices.Contains(g.SuspendedProcesses, "Launch") {
		return nil
	}
	api, err := c.api(ctx)
	if err != nil {
		return err
	}
	err = engine.Wait(ctx, "its machines to join", joinLimit, func(ctx context.Context) error {
		inService, err := g.inService(ctx, c, object.ID)
		if err != nil {
			return err
		} else if initialised, err := c.initialised(ctx); !initialised {
			return engine.Transient(cmp.Or(err, errors.New("no control plane has initialised the cluster")))
		} else if err := api.Ready(ctx); err != nil {
			return err
		}
		nodes, err := nodesByInstance(ctx, api)
		waiting := slices.DeleteFunc(slices.Clone(inService), func(id string) bool {
			node, joined := nodes[id]
			return joined && g.works(node)
		})
		if len(inService)-len(waiting) >= int(g.MinSize) {
			return nil
		}
		return engine.Transient(cmp.Or(err, fmt.Errorf("there is no working Node for %s", strings.Join(waiting, ", "))))
	})
	if err != nil && ctx.Err() == nil && c.OnEKS() {
		return fmt.Errorf("%w; check that network.apiAccess and an access entry let this run in, and a machine's console output", err)
	} else if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; check that network.apiAccess lets this host in, and a machine's %s", err, nodeconfig.LogPath)
	}
	return err
}

func (g AutoScalingGroup) works(node kubeapi.Node) bool {
	return g.Role == nodeconfig.ControlPlane || !g.GroupSettings.HasPodNetwork || strings.HasPrefix(node.Status, "Ready")
}

// inService returns a Transient error, with EC2's own cause, while there are too few.
func (g AutoScalingGroup) inService(ctx context.Context, c *Client, id engine.ID[AutoScalingGroup]) (ids []string, _ error) {
	groups, err := c.scalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{string(id)}})
	for _, group := range groups {
		for _, instance := range group.Instances {
			if instance.LifecycleState == types.LifecycleStateInService {
				ids = append(ids, *instance.InstanceId)
			}
		}
	}
	if err != nil || len(ids) >= int(g.MinSize) {
		return ids, err
	}
	cause := fmt.Sprintf("%d of %d are in service", len(ids), g.MinSize)
	if found, err := c.scaling().DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: new(string(id)), MaxRecords: sdk.Int32(1)}); err == nil {
		for _, activity := range found.Activities {
			if activity.StatusMessage != nil {
				cause += ": " + *activity.StatusMessage
			}
		}
	}
	return nil, engine.Transient(errors.New(cause))
}
