package hetzner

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
		"Put your own addresses in spec.network.apiAccess and sshAccess, and set HCLOUD_TOKEN to your API token.",
		"Make the cluster: planner apply",
		"Point kubectl at it: planner kubeconfig --merge",
	}}
}
