package engine

// A Describer is a kind that tells a reviewer what its changes mean, so that a long plan can lead with what matters.
// Describe is called on the kind's zero value. It sees only what the plan shows, so it cannot give a secret away.
type Describer interface {
	Describe(change Change) Description
}

// A Description decides where a change stands in a plan for people. It has no bearing on what is applied.
type Description struct {
	// Access says that the change alters who can reach what, or who may do what.
	Access bool
	// AccessFields are the paths of the change's fields that do so. A plan never leaves them out as details.
	AccessFields []string
	// Grants say what a create allows. A long plan shows them in place of its fields.
	Grants []Grant
	// Pooled says that the grants say all that the name does, so those of the whole kind can be shown as one list.
	Pooled bool
	// ReplacesMachines says that machines are replaced for a reason that the verdict's Because does not give.
	ReplacesMachines bool
	// Group names the creates that share a line with this one. If it is empty, they are those of its kind.
	Group string
	// Brief is the few words that follow a create's name on that line, such as a size.
	Brief string
}

// A Grant is a sentence that ends in a list. Grants that begin alike are shown as one.
type Grant struct {
	Lead  string
	Items []string
	// Public says that it is given to everyone.
	Public bool
}

// Describe returns what a change's kind says of it. A part is described by the graph's kind of the same name.
func (g *Graph) Describe(change Change) Description {
	kind, isManaged := g.kinds[change.Kind]
	if !isManaged {
		return Description{}
	}
	return kind.describe(change)
}

func (*boundKind[C, O, R]) describe(change Change) Description {
	var zero R
	describer, ok := any(zero).(Describer)
	if !ok {
		return Description{}
	}
	return describer.Describe(change)
}
