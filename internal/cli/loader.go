package cli

import (
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/aws"
	"github.com/planner/planner/models/eks"
	"github.com/planner/planner/models/existing"
	"github.com/planner/planner/models/hetzner"
	"github.com/planner/planner/models/local"
)

// specLoader returns a Loader that takes every provider.
func specLoader(translators ...models.Translator) models.Loader {
	return models.Loader{
		Providers:   []models.Rules{local.Rules{}, existing.Rules{}, aws.Rules{}, eks.Rules{}, hetzner.Rules{}},
		Translators: translators,
	}
}
