package models

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/tasks/system"
)

// A Model is a cluster's tasks, as a provider's package makes them.
type Model struct {
	Graph *engine.Graph
	// Documents are what machines read, by task. Each has its stored form, if any, ahead of its preview.
	Documents map[engine.Address][]engine.Value[string]
	// Warnings are those that depend on what a run looks up.
	Warnings engine.Value[[]string]
	// Cost is zero where it is not known.
	Cost engine.Value[Cost]
	// Survey looks at the Nodes and the system add-ons afresh, to tell whether the cluster is ready.
	// It is nil if the model cannot look.
	Survey func(context.Context) (system.Survey, error)
}

// A Cost is what a cluster costs in a month, before and after an apply.
type Cost struct {
	Currency      string
	Before, After float64
}
