//go:build e2e && linux

package conformance_test

import "github.com/planner/planner/internal/testing/conformance"

type (
	awsDrift      = conformance.Drift[*awsWorld]
	awsDriftTable = map[string]conformance.Drifts[*awsWorld]
)

// awsDrifts returns the drifts of a kind of tasks/aws.
func awsDrifts(kind string) conformance.Drifts[*awsWorld] {
	for _, table := range []awsDriftTable{machineDrifts()} {
		if drifts, ok := table[kind]; ok {
			return drifts
		}
	}
	return conformance.Drifts[*awsWorld]{}
}
