package cli

import (
	"flag"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestGolden(t *testing.T) {
	for _, dir := range []string{testrig.Root("testdata", "golden"), testrig.Root("examples", "environments")} {
		args := []string{"test", dir}
		if *update {
			args = append(args, "--update")
		}
		var output strings.Builder
		if Run(t.Context(), args, nil, &output, &output) != 0 {
			t.Errorf("%s`make golden` updates them", &output)
		}
	}
}

// TestGoldenStored runs `planner test` against a stored cluster, in place of an empty world.
func TestGoldenStored(t *testing.T) {
	a := newApp(nil, t.Output(), t.Output())
	testrig.Must(t, a.testCases(t.Context(), testrig.Root("testdata", "golden-stored"), &input{options: storedOptions(t)}, *update))
}
