package models

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/planner/planner/engine"
)

// Origin returns a function that says where in the input a field of a change comes from. An empty field stands for the whole task.
// The function returns "" for a task whose model has recorded no origin.
func (m Model) Origin(cluster *Cluster) func(change engine.Change, field string) string {
	return func(change engine.Change, field string) string {
		if change.Action == engine.Delete {
			return "the spec no longer asks for it"
		}
		task, recorded := m.Graph.Origin(change.Address)
		if !recorded {
			return ""
		}
		return cluster.describeOrigin(task.Field(field))
	}
}

// quotedKey matches a key such as ["example.com/team"], which a path in a plan has in brackets and a path in the spec after a dot.
var quotedKey = regexp.MustCompile(`\["([^"]*)"\]`)

// describeOrigin gives the line of the first path that the spec sets. If it sets none, the first path has a default.
func (c *Cluster) describeOrigin(origin engine.Origin) string {
	if len(origin.Paths) == 0 {
		return origin.Note
	}
	var paths []string
	for _, path := range origin.Paths {
		paths = append(paths, quotedKey.ReplaceAllString(path, ".$1"))
	}
	path := paths[max(0, slices.IndexFunc(paths, c.Sets))]
	written := c.document.Origin(path)
	if c.document.IsDerived() && (written.Path == "" || !written.Document.Has(written.Path)) {
		return c.Locate(path) + ": a default, which no field here sets"
	}
	return c.Locate(path) + ": " + written.Path
}

// ItemPath returns the path of an item of a list in the spec.
func ItemPath(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

// NewGraph returns the cluster's graph, with no tasks yet. Their origins would take a third of a large one's memory.
func (c *Cluster) NewGraph() *engine.Graph {
	g := engine.NewGraph(c.Metadata.Name)
	if c.DiscardOrigins {
		g.DiscardOrigins()
	}
	return g
}
