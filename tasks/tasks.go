// Package tasks holds the kinds that every provider shares. They live in the cluster's store.
package tasks

import (
	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/store"
)

// Manage has every kind of this package listed, and so pruned.
func Manage(scope *engine.Scope[*store.Store]) {
	engine.Manage(scope, Cluster{})
	engine.Manage(scope, Keyset{})
	engine.Manage(scope, Secret{})
	engine.Manage(scope, Pins{})
	engine.Manage(scope, Uploads{})
	engine.Manage(scope, NodeupConfig{})
	engine.Manage(scope, UserData{})
}
