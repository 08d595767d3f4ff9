package eks

import (
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/describe"
)

// everywhere is what EKS takes for a range that is not given.
const everywhere = "0.0.0.0/0"

// Describe says who can reach the API, and who is let in.
func (Cluster) Describe(change engine.Change) engine.Description {
	paths := []string{"authentication", "creatorAdmin", "securityGroups", "remoteNetworks", "autoMode.nodeRole"}
	d := describe.AccessAt(change, append(paths, "endpoint")...)
	if change.Action != engine.Create {
		return d
	}
	fields := describe.Fields(change.Fields)
	d.Brief = fields.Text("version")
	d.Grants = slices.Concat(endpointGrants(fields), describe.AccessAt(change, paths...).Grants)
	return d
}

func endpointGrants(fields describe.Fields) (grants []engine.Grant) {
	if fields.Is("endpoint.public") {
		ranges := fields.Values("endpoint.ranges")
		if len(ranges) == 0 {
			ranges = []string{everywhere}
		}
		sources, isPublic := describe.Sources(ranges...)
		grants = append(grants, engine.Grant{Lead: sources + " can reach the API at its public address", Public: isPublic})
	}
	if fields.Is("endpoint.private") {
		grants = append(grants, engine.Grant{Lead: "the API has an address in the VPC"})
	}
	return grants
}

// Describe says whether EKS replaces its nodes, and who can log in to them.
func (NodeGroup) Describe(change engine.Change) engine.Description {
	fields := describe.Fields(change.Fields)
	d := describe.AccessAt(change, "keyName", "sshFrom")
	d.Brief = describe.Range(fields.Text("minSize"), fields.Text("maxSize"))
	if types := fields.Text("instanceTypes"); types != "" && !strings.HasPrefix(types, "(") { // The types may not be known yet.
		d.Brief += ", " + types
	}
	switch change.Action {
	case engine.Create:
		if fields.Is("keyName") && !fields.Is("sshFrom") {
			sources, _ := describe.Sources(everywhere)
			d.Grants = append(d.Grants, engine.Grant{Lead: sources + " can reach its nodes on tcp 22", Public: true})
		}
	case engine.Replace:
		d.ReplacesMachines = true
	case engine.Update:
		d.ReplacesMachines = slices.ContainsFunc(change.Fields, func(field engine.FieldChange) bool {
			return slices.Contains([]string{"launchTemplateVersion", "version", "releaseVersion", machinesWork}, field.Path)
		})
	}
	return d
}

// Describe implements engine.Describer.
func (AccessEntry) Describe(change engine.Change) engine.Description {
	if change.Action == engine.Create && describe.Fields(change.Fields).Text("principal") == change.Name {
		return describe.AccessExcept(change, "tags", "roleID", "principal")
	}
	return describe.AccessExcept(change, "tags", "roleID")
}

// Describe implements engine.Describer.
func (PodIdentity) Describe(change engine.Change) engine.Description {
	// Its name has the namespace and the service account.
	return describe.AccessExcept(change, "tags", "namespace", "serviceAccount")
}

// Describe implements engine.Describer.
func (IdentityProvider) Describe(change engine.Change) engine.Description {
	return describe.AccessExcept(change, "tags")
}

// Describe implements engine.Describer.
func (OIDCProvider) Describe(change engine.Change) engine.Description {
	return describe.AccessExcept(change)
}

// Describe implements engine.Describer.
func (Addon) Describe(change engine.Change) engine.Description {
	return describe.AccessAt(change, "role", "podIdentities")
}

// Describe implements engine.Describer.
func (FargateProfile) Describe(change engine.Change) engine.Description {
	return describe.AccessIfChanged(change, "role")
}
