package models_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/aws"
	"github.com/planner/planner/models/eks"
	"github.com/planner/planner/models/eksctl"
	"github.com/planner/planner/models/existing"
	"github.com/planner/planner/models/hetzner"
	"github.com/planner/planner/models/kops"
	"github.com/planner/planner/models/local"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/targets/dryrun"
)

// An offlinePlan is a spec's model, and its plan against an empty world.
type offlinePlan struct {
	t       *testing.T
	cluster *models.Cluster
	model   models.Model
	changes []engine.Change
	err     error
}

func planSources(t *testing.T, sources []models.Source) offlinePlan {
	t.Helper()
	cluster, err := models.Loader{
		Providers:   []models.Rules{local.Rules{}, existing.Rules{}, aws.Rules{}, eks.Rules{}, hetzner.Rules{}},
		Translators: []models.Translator{kops.Options{}.Translate, eksctl.Options{}.Translate},
	}.Load(sources)
	testrig.Must(t, err)
	model, err := buildOffline(cluster)
	testrig.Must(t, err)
	plan, _, err := dryrun.Plan(t.Context(), model.Graph, engine.Options{})
	return offlinePlan{t: t, cluster: cluster, model: model, changes: plan.Changes, err: err}
}

func buildOffline(cluster *models.Cluster) (models.Model, error) {
	host := nodes.Host{FS: afero.NewOsFs()}
	onAWS := aws.Options{Host: host, Store: &store.Address{Bucket: "state", Prefix: "shop", Region: "eu-west-1"}}
	switch cluster.ProviderName() {
	case "aws":
		return aws.Build(cluster, onAWS)
	case "eks":
		return eks.Build(cluster, onAWS)
	case "hetzner":
		return hetzner.Build(cluster, hetzner.Options{Host: host})
	case "local":
		return local.Build(cluster, local.Options{FS: host.FS, Arch: "amd64"})
	}
	return existing.Build(cluster, existing.Options{FS: host.FS})
}

// tryPlan plans the cluster shop, whose spec has the lines. The first of them is line 5 of c.yaml.
func tryPlan(t *testing.T, lines ...string) offlinePlan {
	t.Helper()
	text := "apiVersion: planner/v1\nkind: Cluster\nmetadata: {name: shop}\nspec:\n  " + strings.Join(lines, "\n  ") + "\n"
	return planSources(t, []models.Source{{Name: "c.yaml", Data: []byte(text)}})
}

// mustPlan is tryPlan for a spec whose plan must succeed.
func mustPlan(t *testing.T, lines ...string) offlinePlan {
	t.Helper()
	p := tryPlan(t, lines...)
	testrig.Must(t, p.err)
	return p
}

// names returns the names of a kind's tasks, sorted.
func (p offlinePlan) names(kind string) (names []string) {
	for _, change := range p.changes {
		if change.Kind == kind {
			names = append(names, change.Name)
		}
	}
	return names
}

func (p offlinePlan) change(address string) engine.Change {
	p.t.Helper()
	for _, change := range p.changes {
		if string(change.Address) == address {
			return change
		}
	}
	p.t.Fatalf("the plan has no %s", address)
	return engine.Change{}
}

// field returns a field's value as text, or the task that an unknown value comes from. It returns "" for a field that is absent.
func (p offlinePlan) field(address, path string) string {
	p.t.Helper()
	for _, field := range p.change(address).Fields {
		if field.Path != path {
			continue
		}
		if field.Unknown {
			return string(field.CausedBy)
		}
		var text string
		if json.Unmarshal(field.After, &text) == nil {
			return text
		}
		return string(field.After)
	}
	return ""
}

// origin returns what `planner why` says of a field.
func (p offlinePlan) origin(address, field string) string {
	p.t.Helper()
	return p.model.Origin(p.cluster)(p.change(address), field)
}
