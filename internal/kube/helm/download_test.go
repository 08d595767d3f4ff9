package helm

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/planner/planner/internal/state/environment"
)

var isolated = environment.Of(nil)

// emptyHome points Helm and Docker at a new folder, which it returns.
func emptyHome(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, home)
	}
	return home
}

// serveRepository returns the URL of a repository whose one chart, web 1.0.0, has a description.
func serveRepository(t *testing.T, description string) string {
	folder := t.TempDir()
	metadata := &chart.Metadata{APIVersion: "v2", Name: "web", Version: "1.0.0", Description: description}
	if _, err := chartutil.Save(&chart.Chart{Metadata: metadata}, folder); err != nil {
		t.Fatal(err)
	}
	const index = "{apiVersion: v1, entries: {web: [{apiVersion: v2, name: web, version: 1.0.0, urls: [web-1.0.0.tgz]}]}}"
	if err := os.WriteFile(filepath.Join(folder, "index.yaml"), []byte(index), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	t.Cleanup(server.Close)
	return server.URL
}

func TestChartsOfOneNameAreDownloadedAtOnceAndOutliveTheCache(t *testing.T) {
	home := emptyHome(t)
	var charts []*Chart
	var downloads sync.WaitGroup
	for i := range 8 {
		source := &Chart{Name: "web", Repository: serveRepository(t, strconv.Itoa(i))}
		if i%2 == 0 {
			source.Environment = isolated
		}
		charts = append(charts, source)
		downloads.Go(func() {
			if err := source.Check("1.0.0"); err != nil {
				t.Error(err)
			}
		})
	}
	downloads.Wait()
	cached, err := filepath.Glob(filepath.Join(home, "content", "*", "*"))
	if err != nil || len(cached) != 4 {
		t.Fatalf("the shared cache has %v (%v), and only 4 charts are not isolated", cached, err)
	}
	if err := os.RemoveAll(filepath.Join(home, "content")); err != nil {
		t.Fatal(err)
	}
	for i, source := range charts {
		loaded, err := source.load("1.0.0")
		if err != nil {
			t.Fatal(err)
		}
		if got := loaded.Metadata.Description; got != strconv.Itoa(i) {
			t.Errorf("cluster %d got the chart of cluster %s", i, got)
		}
	}
}

func TestAnIsolatedChartNeverUsesTheHostsLogin(t *testing.T) {
	for name, test := range map[string]struct {
		chart    *Chart
		wantUser string
	}{
		"shared":                 {&Chart{}, "host"},
		"isolated":               {&Chart{Environment: isolated}, ""},
		"isolated, with no key":  {&Chart{Environment: isolated, Username: "own"}, ""},
		"isolated, with its own": {&Chart{Environment: isolated, Username: "own", Password: "key"}, "own"},
	} {
		t.Run(name, func(t *testing.T) {
			var lastUser atomic.Value
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				user, _, _ := r.BasicAuth()
				lastUser.Store(user)
				w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
				w.WriteHeader(http.StatusUnauthorized)
			}))
			defer server.Close()
			host := strings.TrimPrefix(server.URL, "http://")
			logins := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("host:key")))
			if err := os.WriteFile(filepath.Join(emptyHome(t), "config.json"), logins, 0o600); err != nil {
				t.Fatal(err)
			}
			test.chart.Name = "oci://" + host + "/charts/web"
			test.chart.PlainHTTP = true
			if err := test.chart.Check("1.0.0"); err == nil {
				t.Fatal("a registry that refuses everyone gave a chart")
			}
			if got := lastUser.Load(); got != test.wantUser {
				t.Errorf("the registry saw the user %q, want %q", got, test.wantUser)
			}
		})
	}
}
