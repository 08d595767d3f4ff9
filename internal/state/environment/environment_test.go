package environment_test

import (
	"testing"

	"github.com/planner/planner/internal/state/environment"
)

func TestOwnVariablesHideThoseOfTheProcess(t *testing.T) {
	t.Setenv("PLANNER_TEST_TOKEN", "of the process")
	for name, c := range map[string]struct {
		variables environment.Variables
		want      string
	}{
		"the zero value": {environment.Variables{}, "of the process"},
		"its own":        {environment.Of(map[string]string{"PLANNER_TEST_TOKEN": "own"}), "own"},
		"only others":    {environment.Of(map[string]string{"OTHER": "own"}), ""},
		"a nil map":      {environment.Of(nil), ""},
	} {
		if got := c.variables.Get("PLANNER_TEST_TOKEN"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestVariablesAreACopy(t *testing.T) {
	given := map[string]string{"TOKEN": "first"}
	variables := environment.Of(given)
	given["TOKEN"] = "second"
	if got := variables.Get("TOKEN"); got != "first" {
		t.Errorf("got %q after the map changed", got)
	}
}
