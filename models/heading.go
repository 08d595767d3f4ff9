package models

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/planner/planner/internal/text/decode"
)

// A Heading is what says where a spec stands among others. Much of it can be read from a spec that has mistakes.
type Heading struct {
	Metadata
	// IsSure says that no mistake can have hidden a label or a base.
	IsSure bool
	// Files are the absolute paths of the files that were read because the spec names them. Its bases are among them.
	Files []string
	// Charts are the absolute paths of its local charts.
	Charts []string
}

// Heading returns that of a spec that has been loaded.
func (c *Cluster) Heading() Heading {
	heading := Heading{Metadata: c.Metadata, IsSure: true, Files: sets.List(c.named.seen)}
	for _, addon := range c.Spec.Addons {
		if addon.IsLocal() {
			heading.Charts = append(heading.Charts, decode.Absolute(c.Path(addon.Chart)))
		}
	}
	return heading
}

// ReadHeading returns as much of the heading as can be told of an input that Load refuses.
func (l Loader) ReadHeading(sources []Source) Heading {
	l.named = newNamedFiles(l.FS)
	documents, problems := splitSources(sources)
	documents, inBases := l.extend(documents)
	heading := Heading{Files: sets.List(l.named.seen)}
	i := findSpec(documents)
	if i < 0 {
		return heading
	}
	heading.Metadata = l.decodeCluster(documents[i].Document).Metadata
	isOutsideSpec := func(problem decode.Problem) bool { return !strings.HasPrefix(problem.Message, "spec.") }
	heading.IsSure = !slices.ContainsFunc(slices.Concat(problems, inBases, documents[i].Problems()), isOutsideSpec)
	return heading
}
