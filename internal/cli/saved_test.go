package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/savedplan"
	"github.com/planner/planner/internal/testing/testrig"
)

// storedOptions look at testdata/state-v1.
func storedOptions(t *testing.T) cluster.Options {
	if runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		t.Skip("the stored cluster is pinned to linux/amd64")
	}
	state := testrig.Root("testdata", "state-v1")
	return cluster.Options{
		Store:       filepath.Join(state, "store"),
		Environment: environment.Of(map[string]string{"PLANNER_LOCAL_DIR": filepath.Join(state, "local")}),
		Login:       &cluster.Login{Source: "the stand-in", Config: storedLogin(t)},
	}
}

// The file is in format version 1, which every release must open: never regenerate it.
func TestASavedPlanOfVersion1IsStillGood(t *testing.T) {
	data, err := os.ReadFile(testrig.Root("testdata", "saved-v1.plan"))
	testrig.Must(t, err)
	file, err := savedplan.Parse(data)
	testrig.Must(t, err)
	testrig.Equal(t, "the groups that it rolls", file.Input.Only, []string{"workers"})
	testrig.Equal(t, "its store", file.Input.Store, "/srv/demo/store")

	a := newApp(nil, t.Output(), t.Output())
	saved, err := cluster.OpenSaved(file, a.optionsOf(&input{options: storedOptions(t)}))
	testrig.Must(t, err)
	fresh, err := saved.Cluster.Plan(t.Context())
	testrig.Must(t, err)
	testrig.Must(t, saved.Verify(t.Context(), fresh))
}
