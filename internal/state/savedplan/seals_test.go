package savedplan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/savedplan"
	"github.com/planner/planner/internal/testing/testrig"
)

func planSetting(secret string) engine.Plan {
	field := engine.FieldChange{Path: "password", After: json.RawMessage(`"` + secret + `"`)}.Concealed()
	return engine.Plan{Changes: []engine.Change{{Address: "Login/main", Fields: []engine.FieldChange{field}}}}
}

func TestSealsWithoutACluster(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	given := strings.Repeat("k", 32)
	for name, test := range map[string]struct {
		keys, strangers savedplan.Keys
		refusal         string
	}{
		"a key on the host":   {savedplan.Keys{FS: afero.NewMemMapFs()}, savedplan.Keys{FS: afero.NewMemMapFs()}, "on another host"},
		"a key that is given": {savedplan.Keys{Given: given}, savedplan.Keys{Given: given + "2"}, "PLANNER_PLAN_KEY is not the same"},
	} {
		t.Run(name, func(t *testing.T) {
			seals, err := savedplan.Seal(t.Context(), planSetting("one"), test.keys)
			testrig.Must(t, err)
			testrig.Must(t, seals.Verify(t.Context(), planSetting("one"), test.keys))
			testrig.Fails(t, seals.Verify(t.Context(), planSetting("two"), test.keys), "stale", "a secret of Login/main")
			// Without the key, the right guess and a wrong one get the same answer.
			for _, guess := range []string{"one", "two"} {
				testrig.Fails(t, seals.Verify(t.Context(), planSetting(guess), test.strangers), "cannot be checked", test.refusal)
			}
		})
	}
	_, err := savedplan.Seal(t.Context(), planSetting("one"), savedplan.Keys{Given: "short"})
	testrig.Fails(t, err, "at least 32")
	testrig.Fails(t, (*savedplan.Seals)(nil).Verify(t.Context(), planSetting("one"), savedplan.Keys{}), "stale")
}
