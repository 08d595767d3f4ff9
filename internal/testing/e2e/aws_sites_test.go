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

const indexEntry = "  - {apiVersion: v2, name: %s, version: %s, urls: [%[2]s.tgz]}\n"

// sites serves the hash of every download, and a chart for each preset at the preset's own address.
func sites(t *testing.T) http.Handler {
	served := registry{}
	publish := func(repository, name string, versions ...string) {
		served[repository+"/index.yaml"] = "apiVersion: v1\nentries:\n  " + name + ":\n"
		for _, version := range versions {
			served[repository+"/index.yaml"] += fmt.Sprintf(indexEntry, name, version)
			served[repository+"/"+version+".tgz"] = packChart(t, name, version, readPresetChart(t, name, version))
		}
	}
	publish("", "cilium", "1.18.6", "1.19.6", "1.20.0", "1.20.1")
	publish("/helm-charts", "flux2", "2.17.2")
	publish("/autoscaler", "cluster-autoscaler", "9.52.1", "9.54.0")
	publish("/cloud-provider-aws", "aws-cloud-controller-manager", "0.0.9")
	publish("/aws-ebs-csi-driver", "aws-ebs-csi-driver", "2.55.1")
	publish("/eks-charts", "aws-efa-k8s-device-plugin", "v0.5.30")

	push := func(repository, name, version string) {
		metadata := fmt.Sprintf(`{"apiVersion": "v2", "name": %q, "version": %q}`, name, version)
		chart := packChart(t, name, version, readPresetChart(t, name, version))
		served.push(repository+"/"+name, version,
			blob{"application/vnd.cncf.helm.config.v1+json", metadata}, blob{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", chart})
	}
	push("karpenter", "karpenter", "1.13.0")
	push("aws-ec2/helm", "aws-node-termination-handler", "0.27.6")

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hash := files.Hash([]byte(r.URL.Path))
		switch name := path.Base(r.URL.Path); {
		case name == "runc.sha256sum":
			fmt.Fprintf(w, "%s  runc.amd64\n%[1]s  runc.arm64\n", hash)
		case strings.HasSuffix(name, ".sha256sum"):
			fmt.Fprintf(w, "%s  %s\n", hash, strings.TrimSuffix(name, ".sha256sum"))
		case strings.HasSuffix(name, ".sha256"):
			fmt.Fprintln(w, hash)
		default:
			served.ServeHTTP(w, r)
		}
	})
}

// readPresetChart returns the files of a chart, by their paths in it. A chart with no stand-in in testdata has none.
// A real chart takes a stand-in's place, if there is a folder of those.
func readPresetChart(t *testing.T, name, version string) map[string]string {
	dir := testrig.Root("internal/testing/e2e/testdata/presets", name)
	if _, err := os.Stat(dir); err != nil {
		return nil
	}
	if os.Getenv(testrig.ChartsVariable) != "" {
		dir = testrig.RealChart(t, name, version)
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
