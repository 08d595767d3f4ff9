package nodegroup

import (
	"context"
	"maps"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// List returns every group that has a record or a machine, each with a survey of what the cluster's Nodes hold.
func (l Lifecycle[K, R, M]) List(ctx context.Context) ([]engine.Object[K, Status[R, M]], error) {
	groups, err := l.byName(ctx)
	if err != nil {
		return nil, err
	}
	objects := slices.Collect(maps.Values(groups))
	if len(objects) == 0 || l.Destroying {
		return objects, nil
	}
	survey := rollout.Connector(l.Provider.ConnectForSurvey).SurveyOnceInitialised(ctx, l.Store, l.Login)
	if survey.Survey, err = l.withoutShared(ctx, survey.Survey); err != nil {
		return nil, err
	}
	for i := range objects {
		objects[i].Out.survey = survey
	}
	return objects, nil
}

// ReadRecords returns the stored records, by the name of their group.
func (l Lifecycle[K, R, M]) ReadRecords(ctx context.Context) (map[string]R, error) {
	if l.Records == nil {
		return map[string]R{}, nil
	}
	return l.Table.ReadAll(ctx, l.Records)
}

func (l Lifecycle[K, R, M]) byName(ctx context.Context) (map[string]engine.Object[K, Status[R, M]], error) {
	records, err := l.ReadRecords(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := l.Provider.Machines(ctx)
	if err != nil {
		return nil, err
	}
	// A machine is listed even if its group's record is lost, so that it can still be deleted.
	for name, members := range machines {
		if _, recorded := records[name]; !recorded {
			records[name] = l.Provider.RecordOf(members[0])
		}
	}
	// Every group needs the control planes, so those are deleted last.
	var controlPlanes []engine.Reference
	for name, record := range records {
		if record.Common().Role == nodeconfig.ControlPlane {
			controlPlanes = append(controlPlanes, engine.ID[K](name))
		}
	}
	groups := map[string]engine.Object[K, Status[R, M]]{}
	for name, record := range records {
		group, err := l.toObject(ctx, name, record, machines[name])
		if err != nil {
			return nil, err
		}
		group.Uses = append(group.Uses, controlPlanes...)
		groups[name] = group
	}
	return groups, nil
}

func (l Lifecycle[K, R, M]) toObject(ctx context.Context, name string, record R, listed []M) (engine.Object[K, Status[R, M]], error) {
	common := record.Common()
	machines := Judge(record, listed)
	states, held := rollout.States(machines, common.Fingerprint, l.Run.Holds(name))
	object := engine.Object[K, Status[R, M]]{
		ID:   engine.ID[K](name),
		Name: name,
		Out:  Status[R, M]{Held: held, record: record, listed: listed, machines: machines},
	}
	object.Spec, object.Uses = l.Provider.Describe(record, listed, states)
	if common.Progress.Unfinished {
		object.Unfinished = []engine.Work{engine.NeedsUpdate("unfinished", true)}
	}
	if l.Store == nil {
		return object, nil
	}
	// This comes after the states are taken, because a phase that needs correcting is a change to make.
	return object, rollout.Settle(ctx, l.Store, object.Out.machines)
}
