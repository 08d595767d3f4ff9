package aws

import (
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/describe"
)

// Describe says who can assume the role, and what it may do.
func (Role) Describe(change engine.Change) engine.Description {
	d := describe.AccessExcept(change, "tags")
	if change.Action != engine.Create {
		return d
	}
	fields := describe.Fields(change.Fields)
	d.Grants = nil
	grant := func(lead string, items ...string) {
		if len(items) > 0 {
			d.Grants = append(d.Grants, engine.Grant{Lead: lead, Items: items})
		}
	}
	grant("can be assumed by", fields.Values("trust")...)
	for _, statement := range fields.Items("trust") {
		d.Grants = append(d.Grants, trustGrant(statement.Fields))
	}
	for _, path := range []string{"policy", "overflowPolicy"} {
		if fields.Is(path) {
			grant("has a policy", describe.Unknown)
		}
		for _, statement := range fields.Items(path) {
			d.Grants = append(d.Grants, policyGrant(statement.Fields))
		}
	}
	grant("has the policies", fields.Values("managedPolicies")...)
	grant("is bounded by", fields.Values("permissionsBoundary")...)
	return d
}

func trustGrant(statement describe.Fields) engine.Grant {
	var principals []string
	for _, kind := range statement.Items("Principal") {
		principals = append(principals, kind.Values("")...)
	}
	if statement.Text("Effect") == "Deny" {
		return engine.Grant{Lead: conditionWords(statement) + "cannot be assumed by", Items: principals}
	}
	return engine.Grant{Lead: conditionWords(statement) + "can be assumed by", Items: principals, Public: slices.Contains(principals, "*")}
}

func policyGrant(statement describe.Fields) engine.Grant {
	verb := "may "
	if statement.Text("Effect") == "Deny" {
		verb = "may not "
	}
	actions := statement.Text("Action")
	if statement.Is("NotAction") {
		actions = "do anything but " + statement.Text("NotAction")
	}
	lead := conditionWords(statement) + verb + actions + " on"
	if statement.Is("NotResource") {
		// Two such statements allow more than one with both lists would, so their lists must not be joined.
		return engine.Grant{Lead: lead + " anything but " + statement.Text("NotResource")}
	}
	return engine.Grant{Lead: lead, Items: statement.Values("Resource")}
}

// conditionWords returns the start of a statement's sentence, or "" if it has no conditions.
func conditionWords(statement describe.Fields) string {
	var conditions []string
	for _, operator := range statement.Items("Condition") {
		for _, field := range operator.Fields {
			key := strings.TrimSuffix(strings.TrimPrefix(field.Path, `["`), `"]`)
			conditions = append(conditions, key+" "+operator.Key+" "+strings.Join(describe.ValuesOf(field), "|"))
		}
	}
	if len(conditions) == 0 {
		return ""
	}
	return "if " + strings.Join(conditions, " and ") + ", "
}
