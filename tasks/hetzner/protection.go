package hetzner

import "github.com/planner/planner/engine"

// protectionBlocker keeps a plan from deleting what someone has protected. An update takes the protection off,
// as it would stop a later rollout or destroy half way, but never in the same apply as the delete.
func protectionBlocker(action engine.Action, protected bool) string {
	if !protected || action == engine.Update || action == engine.Create {
		return ""
	}
	return "someone has protected it from deletion; turn that off in Hetzner's console, and run this again"
}
