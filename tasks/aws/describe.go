package aws

import (
	"cmp"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/describe"
)

// Describe says who can reach what. It takes the groups' names from the rule's own, since its fields have only their IDs.
func (SecurityGroupRule) Describe(change engine.Change) engine.Description {
	d := describe.AccessExcept(change)
	fields := describe.Fields(change.Fields)
	ports := fields.Text("ports")
	direction := "from"
	if fields.Is("egress") {
		direction = "to"
	}
	group, other, isNamedSo := strings.Cut(change.Name, "-"+ports+"-"+direction+"-")
	if change.Action != engine.Create || !isNamedSo {
		return d
	}
	other, isPublic := describe.Sources(other)
	grant := engine.Grant{Lead: other + " can reach " + group + " on", Items: []string{portWords(ports)}, Public: isPublic}
	if fields.Is("egress") {
		grant = engine.Grant{Lead: group + " can reach " + other + " on", Items: grant.Items}
	}
	d.Grants = []engine.Grant{grant}
	d.Pooled = true
	return d
}

func portWords(ports string) string {
	if ports == (Ports{}).String() {
		return "all ports"
	}
	return strings.Replace(ports, "-", " ", 1)
}

// Describe says whether it is public. Its security groups' rules say who can reach it.
func (LoadBalancer) Describe(change engine.Change) engine.Description {
	if change.Action != engine.Create {
		return describe.AccessAt(change, "public", "securityGroups", "listeners", "certificates", listenerProtocols)
	}
	d := describe.AccessAt(change, "public")
	if !d.Access {
		return d
	}
	grant := engine.Grant{Lead: "has a public address, with"}
	for _, listener := range describe.Fields(change.Fields).Items("listeners") {
		grant.Items = append(grant.Items, "port "+listener.Key)
	}
	d.Grants = []engine.Grant{grant}
	return d
}

// Describe says how its machines can be reached, and what they may do.
func (LaunchTemplate) Describe(change engine.Change) engine.Description {
	if change.Action != engine.Create {
		return describe.AccessAt(change, "keyPair", "publicIP", "securityGroups", "instanceProfile", "metadata")
	}
	d := describe.AccessWhere(change, func(field engine.FieldChange) bool {
		switch field.Path {
		case "keyPair":
			return true
		case "publicIP":
			return string(field.After) != "false"
		case "metadata.tokens":
			return string(field.After) != `"required"`
		case "securityGroups", "instanceProfile":
			// While they are unknown, they are made by this plan, which shows what they allow.
			return !field.Unknown
		}
		return false
	})
	d.Brief = describe.Fields(change.Fields).Text("instanceType")
	return d
}

// Describe says which role's machines may join as the group.
func (Admission) Describe(change engine.Change) engine.Description {
	d := describe.AccessExcept(change, "labels")
	if change.Action != engine.Create {
		return d
	}
	for _, field := range change.Fields {
		if field.Path == "role" {
			role := cmp.Or(string(field.CausedBy), describe.Fields(change.Fields).Text("role"))
			d.Grants = []engine.Grant{{Lead: "machines with " + role + " may join as", Items: []string{change.Name}}}
			d.Pooled = true
		}
	}
	return d
}

// Describe implements engine.Describer.
func (KeyPair) Describe(change engine.Change) engine.Description {
	return describe.AccessExcept(change, "publicKey")
}

// Describe implements engine.Describer.
func (OIDCProvider) Describe(change engine.Change) engine.Description {
	if change.Action == engine.Create {
		return describe.AccessAt(change, "url")
	}
	return describe.AccessExcept(change)
}

// Describe implements engine.Describer.
func (InstanceProfile) Describe(change engine.Change) engine.Description {
	return describe.AccessIfChanged(change, "role")
}

// Describe implements engine.Describer.
func (SecurityGroup) Describe(change engine.Change) engine.Description {
	return describe.AccessIfChanged(change, egressPath)
}

// Describe implements engine.Describer.
func (RouteTable) Describe(change engine.Change) engine.Description {
	return describe.AccessIfChanged(change, "routes", addedRoutes, divertedRoutes)
}

// Describe implements engine.Describer.
func (VPCEndpoint) Describe(change engine.Change) engine.Description {
	return describe.AccessIfChanged(change, "securityGroups")
}

// Describe implements engine.Describer.
func (Queue) Describe(change engine.Change) engine.Description {
	return describe.AccessIfChanged(change, "policy")
}

// Describe implements engine.Describer.
func (Subnet) Describe(change engine.Change) engine.Description {
	return describe.AccessAt(change, "publicIPs")
}

// Describe implements engine.Describer.
func (VPC) Describe(change engine.Change) engine.Description {
	return engine.Description{Brief: describe.Fields(change.Fields).Text("cidr")}
}

// Describe implements engine.Describer.
func (AutoScalingGroup) Describe(change engine.Change) engine.Description {
	fields := describe.Fields(change.Fields)
	d := describe.AccessIfChanged(change, "targetGroups", "loadBalancers")
	d.Brief = describe.Range(fields.Text("minSize"), fields.Text("maxSize"))
	return d
}
