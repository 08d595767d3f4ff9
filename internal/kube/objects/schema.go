package objects

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const (
	keepsUnknown = "x-kubernetes-preserve-unknown-fields"
	isEmbedded   = "x-kubernetes-embedded-resource"
	// anyName stands for the members of an object that its schema does not list.
	anyName = "*"
)

// keepsAll is the schema of a value from which nothing is pruned.
var keepsAll = mapping{keepsUnknown: true}

// memberSchema returns the schema that a member of an object is pruned by, or nil if the member itself is pruned.
func memberSchema(schema mapping, name string, isRoot bool) mapping {
	isResource := isRoot || schema[isEmbedded] == true
	switch {
	case isResource && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name):
		return keepsAll
	case member(schema, "properties")[name] != nil:
		return member(member(schema, "properties"), name)
	case member(schema, "additionalProperties") != nil:
		return member(schema, "additionalProperties")
	case schema["additionalProperties"] == true: // The member stays, but none of its own do.
		return mapping{}
	case schema[keepsUnknown] == true:
		return keepsAll
	}
	return nil
}

// itemSchema returns the schema that a list's items are pruned by.
func itemSchema(schema mapping) mapping {
	items := mapping{}
	maps.Copy(items, member(schema, "items"))
	if schema[keepsUnknown] == true {
		items[keepsUnknown] = true
	}
	return items
}

// droppedFields returns the paths that one schema keeps and the next prunes.
func droppedFields(path string, before, after mapping) []string {
	isIntOrString := after["x-kubernetes-int-or-string"] == true
	isScalar := isIntOrString || slices.Contains(list{"string", "integer", "number", "boolean"}, after["type"])
	if reflect.DeepEqual(after, keepsAll) || (isScalar && reflect.DeepEqual(before, keepsAll)) {
		return nil
	}
	if before["items"] != nil || after["items"] != nil {
		return droppedFields(path+"[]", itemSchema(before), itemSchema(after))
	}
	names := []string{anyName}
	if before[isEmbedded] == true {
		names = append(names, "apiVersion", "kind", "metadata")
	}
	names = slices.AppendSeq(names, maps.Keys(member(before, "properties")))
	names = slices.AppendSeq(names, maps.Keys(member(after, "properties")))
	slices.Sort(names)
	var dropped []string
	for _, name := range slices.Compact(names) {
		had, next := memberSchema(before, name, path == ""), memberSchema(after, name, path == "")
		memberPath := strings.TrimPrefix(path+"."+name, ".")
		switch {
		case had == nil:
		case next == nil:
			dropped = append(dropped, memberPath)
		default:
			dropped = append(dropped, droppedFields(memberPath, had, next)...)
		}
	}
	return dropped
}

// CheckAgainst returns why a server with a definition would refuse an object: its version, an unknown field or a wrong value.
func CheckAgainst(definition, o *Object) error {
	version := versionsOf(definition)[o.GroupVersionKind().Version]
	if version["served"] != true {
		return fmt.Errorf("the definition %s serves no version %s", definition.GetName(), o.GroupVersionKind().Version)
	}
	if paths := droppedFields("", shapeOf(o.Object), schemaOf(version)); len(paths) > 0 {
		slices.Sort(paths)
		return fmt.Errorf("the definition %s has no field %s", definition.GetName(), strings.Join(paths, ", "))
	}
	if problems := violations("", schemaOf(version), o.Object); len(problems) > 0 {
		slices.Sort(problems)
		return fmt.Errorf("by the definition %s, %s", definition.GetName(), strings.Join(problems, "; "))
	}
	return nil
}

// violations checks types and choices. Other rules are left to the server, since a default or a webhook may yet meet them.
func violations(path string, schema mapping, value tree) []string {
	if schema == nil || value == nil {
		return nil
	}
	if wanted, _ := schema["type"].(string); wanted != "" && !slices.Contains(typesOf(value), wanted) {
		return []string{path + " must be of the type " + wanted}
	}
	choices, _ := schema["enum"].(list)
	if len(choices) > 0 && !slices.ContainsFunc(choices, func(choice tree) bool { return includes(value, choice) }) {
		return []string{fmt.Sprintf("%s must be one of %v", path, choices)}
	}
	var problems []string
	switch value := value.(type) {
	case mapping:
		for name, inner := range value {
			innerSchema := member(member(schema, "properties"), name)
			if innerSchema == nil {
				innerSchema = member(schema, "additionalProperties")
			}
			problems = append(problems, violations(strings.TrimPrefix(path+"."+name, "."), innerSchema, inner)...)
		}
	case list:
		for i, item := range value {
			problems = append(problems, violations(fmt.Sprintf("%s[%d]", path, i), member(schema, "items"), item)...)
		}
	}
	return problems
}

func typesOf(value tree) []string {
	switch value.(type) {
	case mapping:
		return []string{"object"}
	case list:
		return []string{"array"}
	case string:
		return []string{"string"}
	case bool:
		return []string{"boolean"}
	case int64:
		return []string{"integer", "number"}
	}
	return []string{"number"}
}

// shapeOf returns the narrowest schema that keeps all of a value.
func shapeOf(values ...tree) mapping {
	members := map[string][]tree{}
	var items []tree
	for _, value := range values {
		switch value := value.(type) {
		case mapping:
			for name, inner := range value {
				members[name] = append(members[name], inner)
			}
		case list:
			items = append(items, value...)
		}
	}
	properties := mapping{}
	for name, inner := range members {
		properties[name] = shapeOf(inner...)
	}
	shape := mapping{"properties": properties}
	if len(items) > 0 {
		shape["items"] = shapeOf(items...)
	}
	return shape
}
