package models

import (
	"github.com/planner/planner/engine"
)

// A Model is a cluster's tasks, as a provider's package makes them.
type Model struct {
	Graph *engine.Graph
	// Documents are what machines read, by task. Each has its stored form, if any, ahead of its preview.
	Documents map[engine.Address][]engine.Value[string]
	// Warnings come from what a run looks up.
	Warnings engine.Value[[]string]
}
