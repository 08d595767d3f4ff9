package hetzner_test

import (
	"context"
	"testing"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

func TestARemovedGroupIsDrainedByItsOwnTimeout(t *testing.T) {
	w := newWorld(t, "", twoGroups)
	w.converge()
	w.edit("name: batch,", "name: batch, rollout: {drainTimeout: 1s},")
	testrig.Equal(t, "the servers", w.replaced(), nil)
	w.edit(", {name: batch, rollout: {drainTimeout: 1s}, machineType: cx43}", "")
	w.nodes.Cluster.Undrainable = "edge-batch-1"

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, model := w.start()
	plan, _, err := dryrun.Plan(ctx, model.Graph, engine.Options{})
	testrig.Must(t, err)
	_, err = cloud.Apply(ctx, model.Graph, cloud.Approval{Plan: plan, Destructive: true}, w, engine.Options{})
	testrig.Fails(t, err, "gave up after 1s of waiting for edge-batch-1 to drain")
}
