package decode

import "slices"

// LayeredSchemaOf is SchemaOf for a type whose documents may be overlays, which is so if they have a certain top-level field.
func LayeredSchemaOf[T any](field string) *Schema {
	s := SchemaOf[T]()
	s.allowOverlay()
	s.If = &Schema{Required: []string{field}}
	s.Else = SchemaOf[T]()
	s.Else.Dialect = ""
	s.Else.dropDescriptions()
	return s
}

// allowOverlay lets a document leave any field to its base or remove it, and remove a named item.
func (s *Schema) allowOverlay() {
	s.Required = nil
	for _, field := range s.Properties {
		field.allowOverlay()
		field.allowNull()
	}
	if s.Others != nil {
		s.Others.allowOverlay()
		s.Others.allowNull()
	}
	if s.Items == nil {
		return
	}
	s.Items.allowOverlay()
	if len(namingFields(s.Items.Source)) > 0 {
		s.Items.Properties[removeField] = &Schema{Types: []string{"boolean"}, Description: "Drops the base's item of this name."}
	}
}

func (s *Schema) allowNull() {
	if len(s.Types) > 0 && !slices.Contains(s.Types, "null") {
		s.Types = append(s.Types, "null")
	}
	if len(s.Enum) > 0 {
		s.AnyOf = []*Schema{{Enum: s.Enum}, {Types: []string{"null"}}}
		s.Enum = nil
	}
}

func (s *Schema) dropDescriptions() {
	if s == nil {
		return
	}
	s.Description = ""
	for _, field := range s.Properties {
		field.dropDescriptions()
	}
	s.Others.dropDescriptions()
	s.Items.dropDescriptions()
}
