package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planner/planner/internal/cli"
	"github.com/planner/planner/internal/testrig"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"planner": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("EXAMPLE", testrig.Root("examples", "local.yaml"))
		env.Setenv("PLANNER_STORE", filepath.Join(env.WorkDir, "state", "store"))
		env.Setenv("PLANNER_LOCAL_DIR", filepath.Join(env.WorkDir, "state", "local"))
		return os.CopyFS(filepath.Join(env.WorkDir, "state"), os.DirFS(storedState))
	}})
}
