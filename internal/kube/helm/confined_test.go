package helm

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/afero"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/testing/testrig"
)

const webChart = "{apiVersion: v2, name: web, version: 1.0.0}"

// confinedTo returns variables whose network allows a number of connections.
func confinedTo(connections int32) environment.Variables {
	var made atomic.Int32
	network := environment.NewNetwork(func(netip.Addr) error {
		if made.Add(1) > connections {
			return errors.New("not in this network")
		}
		return nil
	})
	return environment.Confined(nil, environment.Confinement{Network: network})
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAConfinedDownloadKeepsToItsNetwork(t *testing.T) {
	emptyHome(t)
	refused := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a refused server got a request") })
	redirects := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, refused, http.StatusFound) })
	for name, source := range map[string]*Chart{
		"a repository": {Name: "web", Repository: refused, Environment: confinedTo(0)},
		"a registry":   {Name: strings.Replace(refused, "http", "oci", 1) + "/web", PlainHTTP: true, Environment: confinedTo(0)},
		"a redirect":   {Name: "web", Repository: redirects, Environment: confinedTo(1)},
	} {
		t.Run(name, func(t *testing.T) { testrig.Fails(t, source.Check("1.0.0"), "not in this network") })
	}
}

func TestAnIsolatedDownloadDistrustsTheIndex(t *testing.T) {
	home := emptyHome(t)
	archive := testrig.Gzip(t, testrig.Tarball(t, map[string]string{"web/Chart.yaml": webChart}))
	onDisk := filepath.Join(testrig.WriteFiles(t, t.TempDir(), map[string]string{"web.tgz": string(archive)}), "web.tgz")
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		testrig.Equal(t, "the login at another site", r.Header.Get("Authorization"), "")
		if r.URL.Path == "/large" {
			w.Header().Set("Content-Length", strconv.Itoa(maxDownload+1))
		}
		_, _ = w.Write(archive)
	})
	check := func(index string) error {
		repository := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if user, _, _ := r.BasicAuth(); user != "own" {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = w.Write([]byte(index))
		})
		return (&Chart{Name: "web", Repository: repository, Username: "own", Password: "key", Environment: isolated}).Check("1.0.0")
	}
	indexOf := func(url string) string {
		return `{apiVersion: v1, entries: {a: [null], web: [null, {}, {name: web, version: 1.0.0, urls: ["` + url + `"]}]}}`
	}
	testrig.Must(t, check(indexOf(other+"/web.tgz")))
	testrig.Fails(t, check(indexOf("file://"+onDisk)), "unsupported protocol")
	testrig.Fails(t, check(indexOf(other+"/large")), "64 MiB")
	testrig.Fails(t, check(indexOf("page")), "not a chart's gzipped archive")
	testrig.Fails(t, check("{apiVersion: v1}"), "not in the repository")
	testrig.Fails(t, check("<html>"), "not the index of a chart repository")
	left, err := os.ReadDir(home)
	testrig.Must(t, err)
	testrig.Equal(t, "the entries in Helm's folders", len(left), 0)
}

func TestAConfinedChartsSchemaRefersToNothingElse(t *testing.T) {
	onDisk := filepath.Join(testrig.WriteFiles(t, t.TempDir(), map[string]string{"other.json": "{}"}), "other.json")
	refused := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") })
	check := func(file, schema string) error {
		dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{
			"Chart.yaml": webChart, "charts/part/Chart.yaml": "{apiVersion: v2, name: part, version: 1.0.0}", file: schema,
		})
		source, version, err := OpenLocal(afero.NewOsFs(), dir)
		testrig.Must(t, err)
		source.Environment = confinedTo(0)
		return source.Check(version)
	}
	for _, file := range []string{"values.schema.json", "charts/part/values.schema.json"} {
		for _, schema := range []string{
			`{"$ref": "file://` + onDisk + `"}`,
			`{"properties": {"a": {"$ref": "` + onDisk + `"}}}`,
			`{"$schema": "file://` + onDisk + `"}`,
			`{"$id": "file://` + filepath.Dir(onDisk) + `/a.json", "$dynamicRef": "other.json"}`,
			`{"$ref": "` + refused + `"}`,
		} {
			testrig.Fails(t, check(file, schema), "follows no reference")
		}
		testrig.Must(t, check(file, `{"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"a": {}},
			"properties": {"a": {"$ref": "#/definitions/a"}, "b": {"$ref": "urn:b"}}}`))
	}
}

func TestAFolderIsReadAsHelmReadsIt(t *testing.T) {
	dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{
		"web/Chart.yaml":         "\uFEFF" + webChart,
		"web/.helmignore":        "*.bak\r\nnotes/\r\n",
		"web/values.yaml":        "a: 1",
		"web/values.bak":         "",
		"web/notes/a":            "",
		"web/templates/a.yaml":   "",
		"web/templates/.swap":    "",
		"shared/file":            "linked",
		"shared/part/Chart.yaml": "{apiVersion: v2, name: part, version: 1.0.0}",
	})
	top := filepath.Join(dir, "web")
	testrig.Must(t, os.Mkdir(filepath.Join(top, "charts"), 0o755))
	testrig.Must(t, os.Symlink("../shared/file", filepath.Join(top, "file")))
	testrig.Must(t, os.Symlink("../../shared/part", filepath.Join(top, "charts", "part")))
	want, err := loader.Load(top)
	testrig.Must(t, err)
	got, err := readLocal(afero.NewOsFs(), top)
	testrig.Must(t, err)
	testrig.Equal(t, "the files", got.Raw, want.Raw)
	testrig.Equal(t, "their number", len(got.Raw), 6)

	testrig.Must(t, os.Symlink(".", filepath.Join(top, "loop")))
	_, err = readLocal(afero.NewOsFs(), top)
	testrig.Fails(t, err, "too many levels")
}
