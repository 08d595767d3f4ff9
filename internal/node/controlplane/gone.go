package controlplane

import (
	"context"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// DeleteNodesOfGoneMachines is for a restored cluster whose machines a cloud names. isGone says whether one has been terminated.
func DeleteNodesOfGoneMachines(ctx context.Context, api *kubeapi.Client, isGone func(context.Context, string) (bool, error)) error {
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return kubeapi.Classify(err)
	}
	for name, node := range nodes {
		gone, err := isGone(ctx, node.Instance)
		if err != nil {
			return err
		}
		if !gone {
			continue
		}
		if err := api.DeleteNode(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
