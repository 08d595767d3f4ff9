package cli_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/cli"
	"github.com/planner/planner/internal/testing/testrig"
)

// A watcher ends a run as soon as it says that it is retrying.
type watcher struct {
	strings.Builder
	stop func()
}

func (w *watcher) Write(data []byte) (int, error) {
	if strings.Contains(string(data), "retrying after") {
		w.stop()
	}
	return w.Builder.Write(data)
}

func TestAPlanShowsItsRetries(t *testing.T) {
	// The networks are read ahead of the walk, and the firewalls in it.
	for broken, want := range map[string]string{"/networks": "retrying after: ", "/firewalls": "hetzner.Firewall: retrying after: "} {
		t.Run(broken[1:], func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				// As the assets' mirror it must answer, or planner would ask the official sites.
				if strings.HasSuffix(r.URL.Path, ".sha256") {
					fmt.Fprint(w, strings.Repeat("0", 64))
					return
				}
				w.Header().Set("Content-Type", "application/json")
				if r.URL.Path == broken {
					w.WriteHeader(http.StatusInternalServerError)
					fmt.Fprint(w, `{"error": {"code": "server_error", "message": "out of order"}}`)
					return
				}
				fmt.Fprint(w, "{}")
			}))
			defer server.Close()
			t.Setenv("HCLOUD_ENDPOINT", server.URL)
			t.Setenv("HCLOUD_TOKEN", strings.Repeat("t", 64))
			ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
			defer stop()
			stderr := &watcher{stop: stop}
			spec := `{apiVersion: planner/v1, kind: Cluster, metadata: {name: edge}, spec: {
  kubernetes: {version: 1.34.3}, assets: {mirrors: ["` + server.URL + `"]},
  provider: {hetzner: {location: fsn1, cloudController: false, csiDriver: false}},
  network: {sshAccess: [0.0.0.0/0], apiAccess: [0.0.0.0/0]},
  nodeGroups: [{name: control, role: control-plane, machineType: cx23}]}}`
			cli.Run(ctx, []string{"plan", "-f", "-", "--store", t.TempDir()}, strings.NewReader("---\n"+spec), io.Discard, stderr)
			testrig.Contains(t, stderr.String(), want+"out of order")
		})
	}
}
