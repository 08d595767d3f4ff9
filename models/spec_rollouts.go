package models

import "github.com/planner/planner/internal/node/nodeconfig"

// ClusterRollout holds the settings of rollouts that are not one group's own.
type ClusterRollout struct {
	MaxGroups int `json:"maxGroups" doc:"How many worker groups may replace machines at the same time. The control plane always goes first, and alone." default:"1, which does not count the managed groups of eks" change:"Applies to the next rollout"`
}

// maxGroups returns how many groups may roll while one does, or zero if the spec gives it no such limit.
func (c *Cluster) maxGroups(group NodeGroup) int {
	if group.Role != nodeconfig.Worker {
		return 0
	}
	return c.Spec.Rollout.MaxGroups
}

func (v Validator) clusterRollout() {
	const path = "spec.rollout.maxGroups"
	if limit := v.Cluster.Spec.Rollout.MaxGroups; v.Has(path) && !v.Broken(path) && limit < 1 {
		v.Errorf(path, "%d would let no group roll; give 1 or more, or pass --no-rollout to hold every group back", limit)
	}
}
