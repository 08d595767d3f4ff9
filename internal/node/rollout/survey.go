package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/state/store"
)

// A Survey is what the cluster's Nodes held when the groups were listed. That is before a run moves any pod,
// so a plan and its apply see the same. The zero Survey is of a cluster that holds nothing.
type Survey struct {
	kubeapi.Survey
	// Failure is why the API server could not be asked.
	Failure error
}

// A Connector returns planner's own client of the API server.
type Connector func(context.Context) (API, error)

// Survey asks the API server, through the login if there is one. A failure does not fail the run, which may be the repair.
func (connect Connector) Survey(ctx context.Context, login *rest.Config) Survey {
	if login != nil {
		connect = func(context.Context) (API, error) { return kubeapi.Connect(login) }
	}
	api, err := connect(ctx)
	if err != nil {
		return Survey{Failure: err}
	}
	found, err := api.Survey(ctx, "")
	return Survey{Survey: found, Failure: err}
}

// SurveyOnceInitialised is Survey for a cluster whose control plane planner runs.
func (connect Connector) SurveyOnceInitialised(ctx context.Context, s *store.Store, login *rest.Config) Survey {
	record, _, err := initialisationRecord.Read(ctx, s)
	switch {
	case err != nil || !record.Done:
		return Survey{Failure: err}
	case record.Restore != "":
		return Survey{Failure: errors.New("the cluster is being restored")}
	}
	return connect.Survey(ctx, login)
}

// Review adds to a verdict what goes with some Nodes, and the budgets that would keep them from being drained.
func (s Survey) Review(verdict *engine.Verdict, nodes []string) {
	verdict.Losses = slices.Concat(verdict.Losses, s.LossesOn(nodes))
	for _, obstacle := range s.Obstacles(nodes) {
		verdict.Notes = append(verdict.Notes, "the drain will be blocked: "+obstacle)
	}
}

// NoteFailure is for a change in which planner drains machines. That takes the API server, so the apply can still look before one goes.
func (s Survey) NoteFailure(verdict *engine.Verdict) {
	if s.Failure != nil {
		const note = "what the machines hold could not be read (%v); the apply stops at any with a volume, or a pod that has no controller"
		verdict.Notes = append(verdict.Notes, fmt.Sprintf(note, s.Failure))
	}
}

// IsOfNoCluster reports whether no machine has become a Node yet.
func (s Survey) IsOfNoCluster() bool { return s.Failure == nil && len(s.Nodes) == 0 }

// NodesOf returns the names of the Nodes that some of a cloud's instances have.
func (s Survey) NodesOf(instances []string) []string {
	var names []string
	for _, node := range s.Nodes {
		if slices.Contains(instances, kubeapi.InstanceOf(&node)) {
			names = append(names, node.Name)
		}
	}
	return names
}

// LossesOn returns what goes with some Nodes.
func (s Survey) LossesOn(nodes []string) []engine.Loss {
	return slices.Concat(loss.VolumesOn(s.Survey, nodes), loss.PodsOn(s.Survey, nodes))
}

// unbindVolumes is for a machine whose disk has gone. Its successor has its name, and would otherwise pass for it.
func (r *Rollout) unbindVolumes(ctx context.Context, name string) error {
	return call(ctx, "unbind the volumes of "+name, func(ctx context.Context) error {
		survey, err := r.API.Survey(ctx, name)
		if err != nil {
			return err
		}
		for _, volume := range loss.BoundOnlyTo(survey, name) {
			if err := r.API.Unbind(ctx, volume, name); err != nil {
				return err
			}
			engine.ReportProgress(ctx, "the data of PersistentVolume/"+volume+" has gone with "+name+", so its claim is now Lost")
		}
		return nil
	})
}
