package kube

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/kube/objects"
)

// machineLosses returns what goes with the machines that Karpenter ends after a change to an object. next is nil for a deletion.
func (c *Client) machineLosses(ctx context.Context, live, next *objects.Object) []engine.Loss {
	if !loss.EndsKarpentersMachines(live, next) {
		return nil
	}
	// Karpenter acts while planner is not running, so there is no later check. Machines that cannot be read now need consent.
	unseen := []engine.Loss{loss.UnseenGroup(live.GetName())}
	api, err := kubeapi.Connect(c.Objects.Config)
	if err != nil {
		return unseen
	}
	survey, err := api.Survey(ctx, "")
	if err != nil {
		return unseen
	}
	return loss.OnKarpentersMachines(survey, live)
}
