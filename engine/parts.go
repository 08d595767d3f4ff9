package engine

// NewPart returns a change to one of the objects that a task's object consists of, for a [Verdict]'s Parts.
// A part that is replaced is deleted first, and its fields are those of the new one.
func NewPart(action Action, kind, name string, fields []FieldChange) Change {
	part := Change{
		Address: Address(kind + "/" + name), Kind: kind, Name: name, Action: action,
		DependsOn: []Address{}, Fields: append([]FieldChange{}, fields...),
	}
	if action != Create {
		part.ID = name
	}
	part.DeleteFirst = action == Replace
	return part
}

// adoptParts fills in what a kind need not say of its parts.
func (c *Change) adoptParts() {
	var parts []Change
	for _, part := range c.Parts {
		part.PartOf = c.Address
		part.Scope = c.Scope
		part.Destructive = part.Destructive || len(part.Losses) > 0
		parts = append(parts, part)
	}
	c.Parts = parts
}

// All returns the plan's changes in one list: each task's, and then its parts.
func (p Plan) All() []Change {
	all := make([]Change, 0, len(p.Changes))
	for _, change := range p.Changes {
		parts := change.Parts
		change.Parts = nil
		all = append(all, change)
		all = append(all, parts...)
	}
	return all
}
