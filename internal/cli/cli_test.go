package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/planner/planner/internal/cli"
	"github.com/planner/planner/internal/testing/testrig"
)

// storedState is examples/local.yaml as a real apply left it, with nothing running and no private key.
// It is in format version 1, which every release must open: add to it, but never regenerate it.
var storedState = testrig.Root("testdata", "state-v1")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"planner": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	setup := func(env *testscript.Env) error {
		env.Setenv("EXAMPLE", testrig.Root("examples", "local.yaml"))
		env.Setenv("EXAMPLES", testrig.Root("examples"))
		env.Setenv("PLANNER_STORE", filepath.Join(env.WorkDir, "state", "store"))
		env.Setenv("PLANNER_LOCAL_DIR", filepath.Join(env.WorkDir, "state", "local"))
		return os.CopyFS(filepath.Join(env.WorkDir, "state"), os.DirFS(storedState))
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"replace": replace},
		Setup:               setup,
	})
}

// replace is the scripts' command "replace FILE OLD NEW", which edits a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s lacks %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
}
