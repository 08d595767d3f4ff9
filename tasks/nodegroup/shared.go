package nodegroup

import (
	"context"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/node/rollout"
)

// withoutShared leaves out of a survey the volumes that outlive the machines.
func (l Lifecycle[K, R, M]) withoutShared(ctx context.Context, survey kubeapi.Survey) (kubeapi.Survey, error) {
	if l.SharedFolders == nil {
		return survey, nil
	}
	folders, err := l.SharedFolders(ctx)
	return loss.WithoutVolumesIn(survey, folders), err
}

// A narrowedAPI makes a rollout's own surveys agree with its plan's.
type narrowedAPI struct {
	rollout.API
	narrow func(context.Context, kubeapi.Survey) (kubeapi.Survey, error)
}

func (a narrowedAPI) Survey(ctx context.Context, node string) (kubeapi.Survey, error) {
	survey, err := a.API.Survey(ctx, node)
	if err != nil {
		return survey, err
	}
	return a.narrow(ctx, survey)
}
