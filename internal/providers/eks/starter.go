package eks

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
		"Put your own addresses in spec.network.apiAccess. Check the region and the zones.",
		"Make the cluster, with your AWS credentials: planner apply",
		"Point kubectl at it: planner kubeconfig --merge",
	}}
}
