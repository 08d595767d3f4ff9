package cluster

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/planner/planner/internal/text/decode"
)

// A Starter is a spec to start from. It validates and plans offline as it is.
type Starter struct {
	// Spec names its cluster dev.
	Spec string
	// Steps lead from the spec to a cluster.
	Steps []string
}

// A StarterSource is a [Provider] that has a [Starter].
type StarterSource interface {
	Starter() Starter
}

// Named returns the starter with another name for its cluster.
func (s Starter) Named(name string) Starter {
	s.Spec = strings.Replace(s.Spec, "name: dev", "name: "+strconv.Quote(name), 1)
	return s
}

// StarterNames returns the names of the providers that have a starter, in their order.
func StarterNames(providers []Provider) (names []string) {
	for _, provider := range providers {
		if _, hasStarter := provider.(StarterSource); hasStarter {
			names = append(names, provider.Name())
		}
	}
	return names
}

// FindStarter returns the starter of the provider with a name.
func FindStarter(providers []Provider, name string) (Starter, error) {
	for _, provider := range providers {
		if source, hasStarter := provider.(StarterSource); hasStarter && provider.Name() == name {
			return source.Starter(), nil
		}
	}
	return Starter{}, fmt.Errorf("unknown provider %q; %s", name, decode.Suggest(name, StarterNames(providers)...))
}
