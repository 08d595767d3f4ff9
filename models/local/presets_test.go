package local

import (
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks/local"
)

func TestFlannelNeedsTheHostsBridgeFilter(t *testing.T) {
	options := Options{FS: afero.NewMemMapFs()}
	testrig.Equal(t, "the obstacle offline", presetObstacles(options)["flannel"], "")
	options.Client = &local.Client{}
	testrig.Contains(t, presetObstacles(options)["flannel"], "modprobe br_netfilter")
	testrig.Must(t, afero.WriteFile(options.FS, bridgeNetfilter, []byte("1\n"), 0o644))
	testrig.Equal(t, "the obstacle once it is loaded", presetObstacles(options)["flannel"], "")
}
