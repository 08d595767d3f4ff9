package local

import (
	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/describe"
)

// Describe implements engine.Describer.
func (Network) Describe(change engine.Change) engine.Description {
	d := describe.AccessIfChanged(change, "egress")
	d.Brief = describe.Fields(change.Fields).Text("cidr")
	return d
}

// Describe implements engine.Describer.
func (NodeGroup) Describe(change engine.Change) engine.Description {
	return engine.Description{Brief: "size " + describe.Fields(change.Fields).Text("count")}
}
