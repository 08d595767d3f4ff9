package nodes

import (
	"context"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// A Machine is one that planner launches itself.
type Machine interface {
	// RoleAndPhase is what its provider has on record.
	RoleAndPhase() (nodeconfig.Role, rollout.Phase)
	ToRollout() rollout.Machine
}

// A FoundMachines says how far such a provider's cluster has come.
type FoundMachines[M Machine] struct {
	Machines engine.Value[[]M]
	// InUse is whether any machine trusts the keysets, or ever has.
	InUse    engine.Value[bool]
	Rollouts Rollouts
}

// FindMachines looks the machines up under a name. It fails if the store does not know of their cluster.
func FindMachines[C any, M Machine](b *Builder, scope *engine.Scope[C], name string, list func(context.Context, C) ([]M, error)) (c FoundMachines[M]) {
	initialised := engine.Lookup(b.Store, "initialisation", rollout.Initialised)
	c.Machines = engine.Lookup(scope, name, func(ctx context.Context, client C) ([]M, error) {
		all, err := list(ctx, client)
		if err != nil {
			return nil, err
		}
		// Read after the list, since another run may be initialising the cluster.
		recorded, err := rollout.Initialised(ctx, b.store.Get())
		if err == nil && !recorded && slices.ContainsFunc(all, func(m M) bool { _, phase := m.RoleAndPhase(); return phase.Member() }) {
			err = rollout.ErrNoInitialisation
		}
		return all, err
	})
	c.InUse = engine.Map2(initialised, c.Machines, func(initialised bool, all []M) (bool, error) { return initialised || len(all) > 0, nil })
	c.Rollouts = b.AddRollouts(Pick(c.Machines, func(all []M) (controlPlanes []rollout.Machine) {
		for _, m := range all {
			if role, _ := m.RoleAndPhase(); role == nodeconfig.ControlPlane {
				controlPlanes = append(controlPlanes, m.ToRollout())
			}
		}
		return controlPlanes
	}), false)
	return c
}
