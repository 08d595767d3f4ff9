package kube

import (
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/describe"
)

const rbacGroup = "rbac.authorization.k8s.io"

// everyone are the subjects that stand for any caller, or for any who has logged in.
var everyone = []string{"system:anonymous", "system:unauthenticated", "system:authenticated"}

// describeRBAC says what a role allows, or who a binding gives one to.
func describeRBAC(change engine.Change) engine.Description {
	isAggregation := func(field engine.FieldChange) bool {
		return field.Overlaps("aggregationRule") || (field.Overlaps("metadata.labels") && strings.Contains(field.Path, "aggregate"))
	}
	d := describe.AccessWhere(change, func(field engine.FieldChange) bool {
		return isAggregation(field) || slices.ContainsFunc([]string{"rules", "subjects", "roleRef"}, field.Overlaps)
	})
	d.Access = d.Access || change.Action != engine.Update
	if change.Action != engine.Create {
		return d
	}
	// A list that is not shown item by item, because it is unknown or secret, keeps the sentence that says so.
	d.Grants = describe.AccessWhere(change, func(field engine.FieldChange) bool {
		return isAggregation(field) || field.Path == "rules" || field.Path == "subjects"
	}).Grants
	fields := describe.Fields(change.Fields)
	for _, rule := range fields.Items("rules") {
		d.Grants = append(d.Grants, ruleGrant(rule.Fields))
	}
	for _, subject := range fields.Items("subjects") {
		name := strings.TrimPrefix(subject.Text("namespace")+"/"+subject.Text("name"), "/")
		d.Grants = append(d.Grants, engine.Grant{
			Lead:   "gives the " + fields.Text("roleRef.kind") + " " + fields.Text("roleRef.name") + " to",
			Items:  []string{subject.Text("kind") + " " + name},
			Public: slices.Contains(everyone, name),
		})
	}
	return d
}

func ruleGrant(rule describe.Fields) engine.Grant {
	grant := engine.Grant{Lead: "may " + rule.Text("verbs") + ":", Items: rule.Values("nonResourceURLs")}
	var only string
	if names := rule.Text("resourceNames"); names != "" {
		only = " (only " + names + ")"
	}
	groups := rule.Values("apiGroups")
	if len(groups) == 0 {
		groups = []string{""}
	}
	for _, group := range groups {
		for _, resource := range rule.Values("resources") {
			grant.Items = append(grant.Items, strings.TrimSuffix(resource+"."+group, ".")+only)
		}
	}
	return grant
}
