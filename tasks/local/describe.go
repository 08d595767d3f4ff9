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

// Describe says which of the host's ports lead into the cluster.
func (Ports) Describe(change engine.Change) engine.Description {
	d := describe.AccessAt(change, "ports")
	d.Grants = nil
	for _, port := range describe.Fields(change.Fields).Items("ports") {
		lead := "this host can reach the machines' port " + port.Text("nodePort") + " at"
		address := port.Text("protocol") + " 127.0.0.1:" + port.Text("hostPort")
		d.Grants = append(d.Grants, engine.Grant{Lead: lead, Items: []string{address}})
	}
	return d
}
