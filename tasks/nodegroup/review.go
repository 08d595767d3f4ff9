package nodegroup

import (
	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
)

// A Review is what a plan says of a change to a group. A provider may add its own refusals to the verdict.
type Review struct {
	Verdict engine.Verdict
	// Launched are the machines that the change launches. Added are those of them whose names no machine has now.
	Launched, Added []string
}

// ReviewChange forecasts a change. The names of the group's machines start with prefix.
// causes are the kind's fields in which a change replaces the machines.
func ReviewChange[K any, R Record[R, M], M Machine](
	p engine.Proposal[K, Status[R, M]], wanted Wanted[R], prefix string, causes ...string,
) Review {
	status := p.Current.Out
	common := wanted.Record.Common()
	progress := status.record.Common().Progress
	// The machines are judged by what is wanted, and keep any phase that the listing has corrected.
	machines := Judge(wanted.Record.With(common.Count, progress), status.listed)
	for i := range machines {
		machines[i].Phase = status.machines[i].Phase
	}
	forecast := rollout.Forecast{
		Name:          p.Name,
		Group:         prefix,
		Role:          common.Role,
		Count:         common.Count,
		Fingerprint:   common.Fingerprint,
		Causes:        causes,
		Replace:       wanted.Replace,
		GroupSettings: wanted.Settings,
		Progress:      progress,
		Machines:      machines,
		Survey:        status.survey,
	}
	review := Review{Verdict: forecast.Verdict(p.Action, p.Destroy)}
	if p.Action != engine.Delete {
		outcome := forecast.Outcome()
		review.Launched = outcome.Launched
		review.Added = forecast.Added(outcome)
	}
	return review
}
