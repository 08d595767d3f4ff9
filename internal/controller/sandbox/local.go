package sandbox

import (
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/models"
)

// withoutLocal keeps the local provider's name, so that a spec which names it is told why it is refused.
func withoutLocal(providers []cluster.Provider) (allowed []cluster.Provider) {
	for _, provider := range providers {
		if provider.Name() == "local" {
			provider = refused{provider}
		}
		allowed = append(allowed, provider)
	}
	return allowed
}

type refused struct {
	cluster.Provider
}

// Validate implements models.Rules.
func (refused) Validate(v models.Validator) {
	v.Errorf(v.ProviderPath, "the controller refuses the local provider, whose machines would run in the controller's own pod")
}
