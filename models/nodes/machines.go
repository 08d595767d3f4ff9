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
	// RoleAndPhase returns what the provider has on record.
	RoleAndPhase() (nodeconfig.Role, rollout.Phase)
	ToRollout() rollout.Machine
}

// FoundMachines are the machines that planner has launched, and what follows from them.
type FoundMachines[M Machine] struct {
	Machines engine.Value[[]M]
	// InUse is whether any machine trusts the keysets, or ever has.
	InUse    engine.Value[bool]
	Rollouts Rollouts
}

// FindMachines adds a lookup of the machines. It fails if they form a cluster that the store has no record of.
func FindMachines[C any, M Machine](
	b *Builder, scope *engine.Scope[C], name string, list func(context.Context, C) ([]M, error),
) FoundMachines[M] {
	initialised := engine.Lookup(b.Store, "initialisation", rollout.Initialised)
	machines := engine.Lookup(scope, name, func(ctx context.Context, client C) ([]M, error) {
		all, err := list(ctx, client)
		if err != nil {
			return nil, err
		}
		// This is read after the list, since another run may be initialising the cluster.
		recorded, err := rollout.Initialised(ctx, b.store)
		if err == nil && !recorded && slices.ContainsFunc(all, isMember[M]) {
			err = rollout.ErrNoInitialisation
		}
		return all, err
	})
	inUse := engine.Map2(initialised, machines, func(initialised bool, all []M) (bool, error) {
		return initialised || len(all) > 0, nil
	})
	rollouts := b.AddRollouts(Pick(machines, controlPlanesOf[M]), false)
	return FoundMachines[M]{Machines: machines, InUse: inUse, Rollouts: rollouts}
}

func isMember[M Machine](m M) bool {
	_, phase := m.RoleAndPhase()
	return phase.Member()
}

func controlPlanesOf[M Machine](all []M) (controlPlanes []rollout.Machine) {
	for _, m := range all {
		if role, _ := m.RoleAndPhase(); role == nodeconfig.ControlPlane {
			controlPlanes = append(controlPlanes, m.ToRollout())
		}
	}
	return controlPlanes
}
