//go:build e2e && linux

package conformance_test

import "github.com/planner/planner/internal/testing/conformance"

// eksDrifts returns the drifts of a kind that onEKS runs.
func eksDrifts(kind string) conformance.Drifts[*awsWorld] {
	return awsDrifts(kind)
}
