package local

import (
	_ "embed"

	"github.com/planner/planner/internal/cluster"
)

//go:embed starter.yaml
var starterSpec string

// Starter implements cluster.StarterSource.
func (Provider) Starter() cluster.Starter {
	return cluster.Starter{Spec: starterSpec, Steps: []string{
		"See what it makes: planner plan --offline",
		"Check this host: sudo planner doctor",
		"Make the cluster: sudo planner apply",
		"Point kubectl at it: sudo planner kubeconfig --merge",
	}}
}
