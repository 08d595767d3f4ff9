package hetzner

import (
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/describe"
)

// Describe says who can reach which ports.
func (Firewall) Describe(change engine.Change) engine.Description {
	d := describe.AccessExcept(change)
	if change.Action != engine.Create {
		return d
	}
	fields := describe.Fields(change.Fields)
	d.Grants = nil
	for _, rule := range fields.Items("rules") {
		sources, isPublic := describe.Sources(rule.Values("sources")...)
		ports := strings.TrimSpace(rule.Text("protocol")+" "+rule.Text("port")) + " (" + rule.Key + ")"
		grant := engine.Grant{Lead: sources + " can reach", Items: []string{ports}, Public: isPublic}
		if rule.Is("outbound") {
			grant = engine.Grant{Lead: "its servers can reach " + sources + " on", Items: grant.Items}
		}
		d.Grants = append(d.Grants, grant)
	}
	d.Grants = append(d.Grants, engine.Grant{Lead: "applies to the servers with", Items: fields.Values("servers")})
	return d
}

// Describe says whether it is public. No firewall stands in front of one of Hetzner's balancers.
func (LoadBalancer) Describe(change engine.Change) engine.Description {
	if change.Action != engine.Create {
		return describe.AccessAt(change, "public", "services", "targets")
	}
	fields := describe.Fields(change.Fields)
	d := describe.AccessAt(change, "public")
	d.Brief = fields.Text("type")
	if !d.Access {
		return d
	}
	grant := engine.Grant{Lead: "anyone can reach it on", Public: true}
	for _, service := range fields.Items("services") {
		grant.Items = append(grant.Items, "port "+service.Key)
	}
	d.Grants = []engine.Grant{grant}
	return d
}

// Describe implements engine.Describer.
func (Network) Describe(change engine.Change) engine.Description {
	d := describe.AccessIfChanged(change, "routes", "subnets", "exposeRoutes")
	d.Brief = describe.Fields(change.Fields).Text("cidr")
	return d
}

// Describe implements engine.Describer.
func (NodeGroup) Describe(change engine.Change) engine.Description {
	fields := describe.Fields(change.Fields)
	d := describe.AccessAt(change, "sshKeys", "adminPeer", "drift")
	d.Brief = fields.Text("count") + " of " + fields.Text("machineType")
	return d
}

// Describe implements engine.Describer.
func (SSHKey) Describe(change engine.Change) engine.Description { return describe.AccessExcept(change) }
