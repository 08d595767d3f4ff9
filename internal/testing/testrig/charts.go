package testrig

import (
	"os"
	"path/filepath"
	"testing"
)

// ChartsVariable names a folder of the presets' real charts, each unpacked as NAME-VERSION.
const ChartsVariable = "PLANNER_TEST_CHARTS"

// RealChart returns the folder of a preset's real chart. It skips the test if no folder of charts is named.
func RealChart(t testing.TB, name, version string) string {
	t.Helper()
	folder := os.Getenv(ChartsVariable)
	if folder == "" {
		t.Skip("this needs the real charts; see `make test-charts`")
	}
	dir := filepath.Join(folder, name+"-"+version)
	if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err != nil {
		t.Fatalf("%v; `make test-charts` without %s says what its folder must hold", err, ChartsVariable)
	}
	return dir
}
