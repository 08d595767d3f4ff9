package conformance_test

import "github.com/planner/planner/internal/testing/conformance"

// hetznerDrifts returns the drifts of a kind of tasks/hetzner.
func hetznerDrifts(kind string) conformance.Drifts[*hetznerWorld] {
	return map[string]conformance.Drifts[*hetznerWorld]{}[kind]
}
