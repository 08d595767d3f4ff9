package existing

import (
	_ "embed"

	"github.com/planner/planner/internal/cluster"
)

//go:embed starter.yaml
var starterSpec string

// Starter implements cluster.StarterSource.
func (Provider) Starter() cluster.Starter {
	return cluster.Starter{Spec: starterSpec, Steps: []string{
		"Put your cluster's context in spec.provider.existing.context, and add your objects and add-ons.",
		"See what would change: planner plan",
		"Make the changes: planner apply",
	}}
}
