//go:build e2e && linux

package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

// realChartsVariable names a folder of the real charts, which then take the place of those in testdata/presets.
const realChartsVariable = "PLANNER_TEST_CHARTS"

const repositoryIndex = `apiVersion: v1
entries:
  %[1]s: [{apiVersion: v2, name: %[1]s, version: %[2]s, urls: [chart.tgz]}]
`

// sites serves the hash of every download, and a chart for each preset at the preset's own address.
func sites(t *testing.T) http.Handler {
	served := registry{}
	publish := func(repository, name, version string, contents map[string]string) {
		served[repository+"/index.yaml"] = fmt.Sprintf(repositoryIndex, name, version)
		served[repository+"/chart.tgz"] = packChart(t, name, version, contents)
	}
	publish("", "cilium", "1.18.6", nil)
	publish("/autoscaler", "cluster-autoscaler", "9.52.1", nil)
	publish("/cloud-provider-aws", "aws-cloud-controller-manager", "0.0.9", readPresetChart(t, "aws-cloud-controller-manager"))
	publish("/aws-ebs-csi-driver", "aws-ebs-csi-driver", "2.55.1", readPresetChart(t, "aws-ebs-csi-driver"))

	config := blob{"application/vnd.cncf.helm.config.v1+json", `{"apiVersion": "v2", "name": "karpenter", "version": "1.13.0"}`}
	karpenter := packChart(t, "karpenter", "1.13.0", readPresetChart(t, "karpenter"))
	served.push("karpenter/karpenter", "1.13.0", config, blob{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", karpenter})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			fmt.Fprintln(w, files.Hash([]byte(r.URL.Path)))
			return
		}
		served.ServeHTTP(w, r)
	})
}

// readPresetChart returns the files of a chart, by their paths in it.
func readPresetChart(t *testing.T, name string) map[string]string {
	dir := testrig.Root("internal/testing/e2e/testdata/presets", name)
	if folder := os.Getenv(realChartsVariable); folder != "" {
		dir = filepath.Join(folder, name)
	}
	if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err != nil {
		t.Fatalf("%v; `make test-charts` without %s says what its folder must hold", err, realChartsVariable)
	}
	contents := map[string]string{}
	testrig.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents[file] = readFile(t, filepath.Join(dir, file))
		}
		return err
	}))
	return contents
}

// packChart returns an archive of a chart's files. It has the version that the preset asks for, whichever the files have.
func packChart(t *testing.T, name, version string, contents map[string]string) string {
	archive := map[string]string{}
	for file, content := range contents {
		archive[path.Join(name, file)] = content
	}
	archive[name+"/Chart.yaml"] = fmt.Sprintf("{apiVersion: v2, name: %s, version: %[2]s, appVersion: %[2]s}", name, version)
	return string(testrig.Gzip(t, testrig.Tarball(t, archive)))
}
