package decode

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
)

// A Schema is the part of JSON Schema that describes what Into reads.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Types       []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// Others describes the values of a map. For a struct it allows nothing.
	Others *Schema `json:"additionalProperties,omitempty"`
	Items  *Schema `json:"items,omitempty"`

	AnyOf []*Schema `json:"anyOf,omitempty"`
	// Else is what a value must also fit if it does not fit If.
	If   *Schema `json:"if,omitempty"`
	Else *Schema `json:"else,omitempty"`

	// Doc, Default and Change are the tags of the field, for the manual.
	Doc, Default, Change string `json:"-"`
	// Order has the names of the Properties as their struct declares them, and Source is that struct.
	Order  []string     `json:"-"`
	Source reflect.Type `json:"-"`

	// nothing makes this the schema that no value fits.
	nothing bool
}

// MarshalJSON implements json.Marshaler.
func (s Schema) MarshalJSON() ([]byte, error) {
	if s.nothing {
		return []byte("false"), nil
	}
	type plain Schema
	return json.Marshal(plain(s))
}

// SchemaOf describes a type by its fields' tags: doc, default (or "required"), enum, and change, which says what changing one does.
func SchemaOf[T any]() *Schema {
	s := schemaOf(reflect.TypeFor[T]())
	s.Dialect = "http://json-schema.org/draft-07/schema#"
	return s
}

func schemaOf(t reflect.Type) *Schema {
	t, optional := underlying(t)
	switch {
	case t == freeType:
		return &Schema{}
	case t.Implements(reflect.TypeFor[ListOrItem]()):
		return &Schema{Types: []string{"array", "string", "number", "boolean"}}
	case decodesItself(t) || t.Kind() == reflect.String:
		return &Schema{Types: []string{"string", "number"}} // Where text is wanted, 1.30 is read as text.
	case t.Kind() == reflect.Struct:
		s := &Schema{Types: []string{"object"}, Properties: map[string]*Schema{}, Others: &Schema{nothing: true}, Source: t}
		s.addFields(t)
		if optional {
			s.Types = append(s.Types, "null")
		}
		if t.Implements(reflect.TypeFor[Shorthand]()) {
			s.Types = append(s.Types, "string")
		}
		return s
	case t.Kind() == reflect.Map && t.Elem().Kind() == reflect.String:
		return &Schema{Types: []string{"object"}, Others: &Schema{Types: []string{"string", "number", "boolean", "null"}}}
	case t.Kind() == reflect.Map:
		return &Schema{Types: []string{"object"}, Others: schemaOf(t.Elem())}
	case t.Kind() == reflect.Slice:
		return &Schema{Types: []string{"array"}, Items: schemaOf(t.Elem())}
	case t.Kind() == reflect.Bool:
		return &Schema{Types: []string{"boolean"}}
	case reflect.Zero(t).CanFloat():
		return &Schema{Types: []string{"number"}}
	}
	return &Schema{Types: []string{"integer"}}
}

func (s *Schema) addFields(t reflect.Type) {
	for field := range t.Fields() {
		name := jsonName(field)
		if name == "" && field.Anonymous {
			s.addFields(field.Type)
		}
		if name == "" || name == "-" || field.Tag.Get("doc") == "-" {
			continue
		}
		member := schemaOf(field.Type)
		member.Doc = field.Tag.Get("doc")
		member.Default = field.Tag.Get("default")
		member.Change = field.Tag.Get("change")
		if enum := field.Tag.Get("enum"); enum != "" {
			values := cmp.Or(member.Items, member)
			values.Types = []string{"string"}
			values.Enum = strings.Split(enum, ",")
		}
		member.Description = member.Doc
		switch {
		case member.Default == "required":
			s.Required = append(s.Required, name)
		case member.Default != "":
			member.Description += " Default: " + member.Default + "."
		}
		s.Properties[name] = member
		s.Order = append(s.Order, name)
	}
}
