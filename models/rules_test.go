package models_test

import (
	"cmp"
	"testing"

	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

type toySettings struct {
	Size int `json:"size"`
}

// toyRules are those of a provider that has no field in models.Provider.
type toyRules struct{}

func (toyRules) Name() string          { return "toy" }
func (toyRules) Traits() models.Traits { return models.Traits{} }
func (toyRules) NewSettings() any      { return &toySettings{} }

func (toyRules) SetDefaults(spec *models.Spec) {
	settings := spec.Provider.Settings.(*toySettings)
	settings.Size = cmp.Or(settings.Size, 1)
}

func (toyRules) Validate(v models.Validator) {
	if v.Cluster.Spec.Provider.Settings.(*toySettings).Size > 9 {
		v.Errorf(v.ProviderPath+".size", "a toy is at most 9")
	}
}

func loadToy(spec string) (*models.Cluster, error) {
	text := "apiVersion: planner/v1\nkind: Cluster\nmetadata: {name: demo}\nspec:\n  " + spec + "\n"
	return models.Loader{Providers: []models.Rules{toyRules{}}}.Load([]models.Source{{Name: "c.yaml", Data: []byte(text)}})
}

func TestAProviderFromAnotherPackageGetsItsSettings(t *testing.T) {
	for provider, size := range map[string]int{"{toy: {size: 3}}": 3, "{toy: {}}": 1, "{toy: }": 1} {
		cluster, err := loadToy("provider: " + provider)
		testrig.Must(t, err)
		testrig.Equal(t, "the name for "+provider, cluster.ProviderName(), "toy")
		testrig.Equal(t, "the size for "+provider, cluster.Spec.Provider.Settings.(*toySettings).Size, size)
	}
}

func TestAProviderFromAnotherPackageIsReadStrictly(t *testing.T) {
	const toy = "provider: {toy: {}}\n  "
	for spec, want := range map[string]string{
		"provider: {toy: {sise: 3}}":                      `c.yaml:5:20: spec.provider.toy: unknown field "sise"; did you mean "size"?`,
		"provider: {toy: {size: big}}":                    "spec.provider.toy.size: expected a whole number",
		"provider: {toy: {size: 10}}":                     "c.yaml:5:20: spec.provider.toy.size: a toy is at most 9",
		"provider: {toy: 3}":                              "expected a mapping",
		"provider: {tyo: {}}":                             `did you mean "toy"?`,
		"provider: {toy: {}, local: {}}":                  "keep either this or toy",
		"provider: {local: {}}":                           "the local provider is not available here; the only choice is toy",
		toy + "nodeGroups: [{name: a, locations: [ash]}]": "only Hetzner takes this",
		toy + "nodeGroups: [{name: a, machineType: b}]":   "the toy provider has no cloud",
	} {
		t.Run(spec, func(t *testing.T) {
			_, err := loadToy(spec)
			testrig.Fails(t, err, want)
			testrig.Lacks(t, err.Error(), "\n")
		})
	}
}

func TestTheRangeOfLocalMachinesGatewayIsReserved(t *testing.T) {
	_, err := load(sound + "  network: {cidr: " + machines.EgressRange.String() + "}\n")
	testrig.Fails(t, err, "reserved range")
}
