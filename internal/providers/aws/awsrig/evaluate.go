//go:build linux

package awsrig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/internal/providers/aws/iampolicy"
)

// An access is one of the permissions that a call needs.
type access struct {
	action string
	// resource is empty for an object that does not exist, of which the service tells anyone who may take the action at all.
	resource string
	// keys holds only the condition keys that AWS supplies for this action and resource.
	keys conditionKeys
}

type conditionKeys map[string][]string

// with returns a copy of the keys, with one more. An empty value leaves that one out.
func (k conditionKeys) with(key, value string) conditionKeys {
	more := conditionKeys{}
	maps.Copy(more, k)
	if value != "" {
		more[key] = []string{value}
	}
	return more
}

// withTags returns a copy of the keys, with a key for each tag. The prefix is resourceTag or requestTag.
func (k conditionKeys) withTags(prefix string, tags map[string]string) conditionKeys {
	more := conditionKeys{}
	maps.Copy(more, k)
	for key, value := range tags {
		more[prefix+key] = []string{value}
	}
	return more
}

const resourceTag, requestTag = "aws:ResourceTag/", "aws:RequestTag/"

// refusal returns why a policy does not give an access, or "" if it does. As in IAM, a denial outweighs any allowance.
func refusal(policy iampolicy.Policy, wanted access) string {
	var allowed bool
	var nearMisses []string
	for _, sid := range slices.Sorted(maps.Keys(policy)) {
		s := policy[sid]
		if !covers(s.Action, s.NotAction, wanted.action) {
			continue
		}
		miss := mismatch(s, wanted)
		switch {
		case s.Effect == "Deny" && miss == "" && wanted.resource != "":
			return "with an explicit deny in " + sid
		case s.Effect == "Allow" && miss == "":
			allowed = true
		case s.Effect == "Allow":
			nearMisses = append(nearMisses, sid+" "+miss)
		}
	}
	switch {
	case allowed:
		return ""
	case len(nearMisses) == 0:
		return "because no statement has the action"
	}
	return "because no statement allows it: " + strings.Join(nearMisses, "; ")
}

// mismatch returns why a statement that has an access's action does not apply to it, or "".
func mismatch(s iampolicy.Statement, wanted access) string {
	if wanted.resource == "" {
		return ""
	}
	if !covers(s.Resource, s.NotResource, wanted.resource) {
		return "is for other resources"
	}
	for _, operator := range slices.Sorted(maps.Keys(s.Condition)) {
		for key, values := range s.Condition[operator] {
			if !holds(operator, values, wanted.keys[key]) {
				return fmt.Sprintf("needs %s %s %v, and the request has %v", key, operator, values, wanted.keys[key])
			}
		}
	}
	return ""
}

// covers reports whether a name is in a statement's Action or Resource, or outside its NotAction or NotResource.
func covers(patterns, exceptions []string, name string) bool {
	isLike := func(pattern string) bool { return like(pattern, name) }
	if len(exceptions) > 0 {
		return !slices.ContainsFunc(exceptions, isLike)
	}
	return slices.ContainsFunc(patterns, isLike)
}

// like matches with IAM's wildcards, which unlike a path's span slashes.
func like(pattern, name string) bool {
	switch {
	case pattern == "":
		return name == ""
	case pattern[0] == '*':
		return like(pattern[1:], name) || (name != "" && like(pattern, name[1:]))
	}
	return name != "" && (pattern[0] == '?' || pattern[0] == name[0]) && like(pattern[1:], name[1:])
}

// holds evaluates one condition, given the values that the request has for its key.
func holds(operator string, wanted, got []string) bool {
	if operator == "Null" {
		return slices.Contains(wanted, fmt.Sprint(len(got) == 0))
	}
	operator, forAll := strings.CutPrefix(operator, "ForAllValues:")
	operator, ifExists := strings.CutSuffix(strings.TrimPrefix(operator, "ForAnyValue:"), "IfExists")
	matches := func(value string) bool {
		switch operator {
		case "StringEquals", "Bool":
			return slices.Contains(wanted, value)
		case "StringLike", "ArnLike", "ArnEquals":
			return covers(wanted, nil, value)
		}
		panic("the rig does not know the condition operator " + operator)
	}
	if forAll {
		return !slices.ContainsFunc(got, func(value string) bool { return !matches(value) })
	}
	return (ifExists && len(got) == 0) || slices.ContainsFunc(got, matches)
}
