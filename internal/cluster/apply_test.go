package cluster

import (
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestASecondPlanReplacesNoMachineAgain(t *testing.T) {
	replacing := func(group, machines string) engine.Change {
		return engine.Change{Name: group, Fields: []engine.FieldChange{{Path: "replace", After: []byte(machines)}}}
	}
	first := engine.Plan{
		Changes:  []engine.Change{replacing("control", `["control-1"]`), replacing("web", `["web-1","web-2"]`)},
		Deferred: []engine.Address{"local.NodeGroup/batch"},
	}
	testrig.Equal(t, "what is left to replace", notReplaced([]string{"control-1", "web", "batch"}, first), []string{"batch"})
}
