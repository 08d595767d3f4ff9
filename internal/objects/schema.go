package objects

import (
	"fmt"
	"slices"
	"strings"
)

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
