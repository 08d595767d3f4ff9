package cluster

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/tasks/kube"
)

// Seal returns the plan in a form that another process can check a later one against. It holds no value, and so no secret.
func (p *Plan) Seal(key []byte) cloud.Sealed {
	r := p.run
	input := [][]byte{[]byte(r.location.Store), []byte(r.location.Server), []byte(r.Spec.Digest)}
	for _, source := range r.cluster.sources {
		input = append(input, source.Data)
	}
	return cloud.Seal(key, p.Plan, input...)
}

// Location returns where the plan found its cluster.
func (p *Plan) Location() Location { return p.run.location }

// Identity returns a random text that is the same by whichever address the cluster is reached, and that takes
// its credentials to read. It is "" before the first apply, and if the cluster could not be read.
func (p *Plan) Identity(ctx context.Context) (string, error) {
	if p.run.Offline {
		return "", nil
	}
	if owner, hasStore := p.run.backend.(StoreOwner); hasStore {
		return owner.Store().ID(ctx)
	}
	client, known := engine.ClientOf(p.result, kube.Object{})
	if !known {
		return "", nil
	}
	return string(client.Objects.InventoryUID()), nil
}
