package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/testing/testrig"
)

// storedApp looks at testdata/state-v1.
func storedApp(t *testing.T) *app {
	if runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		t.Skip("the stored cluster is pinned to linux/amd64")
	}
	state := testrig.Root("testdata", "state-v1")
	t.Setenv("PLANNER_STORE", filepath.Join(state, "store"))
	t.Setenv("PLANNER_LOCAL_DIR", filepath.Join(state, "local"))
	return &app{fs: afero.NewOsFs(), stdout: t.Output(), stderr: t.Output()}
}

// The file is in format version 1, which every release must open: never regenerate it.
func TestASavedPlanOfVersion1IsStillGood(t *testing.T) {
	a := storedApp(t)
	var in input
	saved, err := a.readSaved(testrig.Root("testdata", "saved-v1.plan"), &in)
	testrig.Must(t, err)
	testrig.Equal(t, "the groups that it rolls", in.Only, []string{"workers"})
	testrig.Equal(t, "its store", in.Store, "/srv/demo/store")
	in.Store, in.login = os.Getenv("PLANNER_STORE"), storedLogin(t)
	_, fresh, err := a.openAndPlan(t.Context(), &in)
	testrig.Must(t, err)
	testrig.Must(t, saved.Verify(fresh.Plan))
}
