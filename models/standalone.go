package models

import (
	"slices"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// IsStandalone reports whether the control planes are all that the spec has, and it does not ask for their taint.
// A group of workers that is scaled to zero still counts, since that is a way to stop its pods.
func (s Spec) IsStandalone() bool {
	isReserved := func(text string) bool {
		taint, _ := nodeconfig.ParseTaint(text) // Validation reports a malformed one.
		return taint.MatchTaint(&nodeconfig.ControlPlaneTaint)
	}
	return !slices.ContainsFunc(s.NodeGroups, func(g NodeGroup) bool {
		return g.Role != nodeconfig.ControlPlane || slices.ContainsFunc(g.Taints, isReserved)
	})
}
