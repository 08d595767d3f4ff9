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
	"github.com/planner/planner/internal/providers/aws/awsapi"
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

// Ready waits until the fewest machines that the group may have are nodes.
// A control plane's Node need not be Ready, which may take an add-on.
func (g AutoScalingGroup) Ready(ctx context.Context, c *Client, object groupObject) error {
	if c.CloudOnly || g.Role == nodeconfig.Bastion || g.MinSize == 0 || slices.Contains(g.SuspendedProcesses, "Launch") {
		return nil
	}
	api, err := c.API(ctx)
	if err != nil {
		return err
	}
	restoring, err := g.isRestoring(ctx, c)
	if err != nil {
		return err
	}
	boots := new(bootWatch)
	err = engine.Wait(ctx, "its machines to join", joinLimit, func(ctx context.Context) error {
		working, err := g.checkJoined(ctx, c, api, object.ID)
		if err == nil {
			return nil
		}
		return cmp.Or(g.checkBoots(ctx, c, boots, object.ID, working), err)
	})
	switch {
	case err == nil && restoring:
		return c.resync(ctx)
	case err == nil || ctx.Err() != nil || errors.As(err, new(bootFailure)):
		return err
	case c.OnEKS():
		return fmt.Errorf("%w; check that network.apiAccess and an access entry let this run in, and a machine's console output", err)
	}
	return fmt.Errorf("%w; check that network.apiAccess lets this host in, and `planner logs MACHINE`%s", err, boots.lastWords())
}

// checkBoots returns an error once so many machines keep failing to boot that the group cannot reach its size.
func (g AutoScalingGroup) checkBoots(ctx context.Context, c *Client, boots *bootWatch, id engine.ID[AutoScalingGroup], up []string) error {
	if c.OnEKS() || !boots.isDue() {
		return nil
	}
	// Until the cluster is initialised, every group waits for the control planes.
	initialised, err := c.initialised(ctx)
	if err == nil && !initialised {
		if failures := boots.read(ctx, c, c.controlPlaneInstances(ctx)); len(failures) > 0 {
			return failures[0]
		}
	}
	inService, _ := g.inService(ctx, c, id) // The wait reports what keeps this from being read.
	failures := boots.read(ctx, c, awsapi.Without(inService, up))
	if len(failures) > 0 && len(inService)-len(failures) < int(g.MinSize) {
		return failures[0]
	}
	return nil
}

// checkJoined returns the machines that have a working Node, and a Transient error while those are too few.
func (g AutoScalingGroup) checkJoined(
	ctx context.Context, c *Client, api *kubeapi.Client, id engine.ID[AutoScalingGroup],
) (working []string, _ error) {
	inService, err := g.inService(ctx, c, id)
	if err != nil {
		return nil, err
	}
	initialised, err := c.initialised(ctx)
	if !initialised {
		return nil, engine.Transient(cmp.Or(err, errors.New("no control plane has initialised the cluster")))
	}
	if err := api.Ready(ctx); err != nil {
		return nil, err
	}
	nodes, err := nodesByInstance(ctx, api)
	if err != nil {
		return nil, engine.Transient(err)
	}
	waiting := slices.DeleteFunc(slices.Clone(inService), func(id string) bool {
		node, joined := nodes[id]
		return joined && g.works(node)
	})
	working = awsapi.Without(inService, waiting)
	if len(working) >= int(g.MinSize) {
		return working, nil
	}
	return working, engine.Transient(fmt.Errorf("there is no working Node for %s", strings.Join(waiting, ", ")))
}

func (g AutoScalingGroup) works(node kubeapi.Node) bool {
	return g.Role == nodeconfig.ControlPlane || !g.GroupSettings.HasPodNetwork || strings.HasPrefix(node.Status, "Ready")
}

// inService returns the machines that are in service. While there are too few, it returns a Transient error with EC2's own cause.
func (g AutoScalingGroup) inService(ctx context.Context, c *Client, id engine.ID[AutoScalingGroup]) (ids []string, _ error) {
	groups, err := c.describeGroup(ctx, string(id))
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
	latest := &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: new(string(id)), MaxRecords: sdk.Int32(1)}
	if found, err := c.scaling().DescribeScalingActivities(ctx, latest); err == nil {
		for _, activity := range found.Activities {
			if activity.StatusMessage != nil {
				cause += ": " + *activity.StatusMessage
			}
		}
	}
	return nil, engine.Transient(errors.New(cause))
}
