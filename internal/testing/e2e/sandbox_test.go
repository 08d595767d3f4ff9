//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	lifecycle "github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/controller/sandbox"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/providers/existing"
	"github.com/planner/planner/internal/providers/hetzner"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
)

// inSandbox opens the cluster as the controller does, from its spec and some more of its files.
func (c *cluster) inSandbox(secrets map[string]string, names ...string) *lifecycle.Cluster {
	c.t.Helper()
	source := map[string][]byte{}
	for _, name := range append(names, "cluster.yaml") {
		source[name] = []byte(c.read(name))
	}
	files, err := sandbox.FromMap(source)
	testrig.Must(c.t, err)
	credentials := sandbox.Credentials{Secrets: map[string][]byte{}}
	for key, value := range secrets {
		credentials.Secrets[key] = []byte(value)
	}
	options := lifecycle.Options{Providers: []lifecycle.Provider{existing.Provider{}, hetzner.Provider{}}, Nodeup: c.path("builds")}
	opened, err := sandbox.Open(files, ".", credentials, options)
	testrig.Must(c.t, err)
	return opened
}

func TestASandboxedExistingCluster(t *testing.T) {
	t.Parallel()
	_, key, err := pki.Generate(pki.Signing, "service-account", time.Now())
	testrig.Must(t, err)
	c := newExisting(t, testrig.StartAPIServer(t, key))
	secrets := map[string]string{"kubeconfig": c.read("kubeconfig"), "PASSWORD": "planted\n"}
	c.wrapper = []string{"env", "PASSWORD=planted"}
	const template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {a: b}}"
	c.chart("web", "templates/a.yaml", template)

	charts := registry{}
	const metadata = `{"apiVersion": "v2", "name": "private", "version": "1.0.0"}`
	archive := testrig.Gzip(t, testrig.Tarball(t, map[string]string{"private/Chart.yaml": metadata, "private/templates/a.yaml": template}))
	charts.push("private", "1.0.0",
		blob{"application/vnd.cncf.helm.config.v1+json", metadata},
		blob{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", string(archive)})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "planted" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		charts.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	c.declare(`  addons:
    - {name: web, namespace: default, chart: ./web}
    - name: private
      namespace: default
      chart: ` + strings.Replace(server.URL, "http", "oci", 1) + `/private
      version: 1.0.0
      plainHTTP: true
      username: shop
      password: {fromEnv: PASSWORD}`)
	chart := []string{"web/Chart.yaml", "web/templates/a.yaml"}
	planError := func(more ...string) error {
		plan, err := c.inSandbox(secrets, append(more, chart...)...).Plan(t.Context())
		if err != nil {
			return err
		}
		return cloud.Approval{Plan: plan.Plan, Destructive: true}.Check()
	}

	c.step("it is applied under the lock that the command line takes", func(t *testing.T) {
		tryMeanwhile := func(context.Context, *lifecycle.Plan) error {
			testrig.Contains(t, c.refused("apply", "--yes"), "locked by `planner controller`")
			return nil
		}
		testrig.Must(t, c.inSandbox(secrets, chart...).Apply(t.Context(), lifecycle.Approval{Confirm: tryMeanwhile}))
		testrig.Equal(t, "the charts' objects", c.get("{..data.a}", "-n", "default", "configmaps", "web", "private"), "b b")
		testrig.Contains(t, c.ok("plan", "--detailed-exitcode"), "No changes")
	})
	c.step("a chart that one tenant has fetched is not given to another", func(t *testing.T) {
		c.edit("name: private", "name: other") // The chart of an unchanged release is not fetched again.
		testrig.Must(t, planError())
		secrets["PASSWORD"] = "a guess"
		testrig.Fails(t, planError(), "401")
		c.edit("name: other", "name: private")
	})
	c.step("a chart reads no file and no variable", func(t *testing.T) {
		c.write("outside.json", `{"required": ["of-the-controller"]}`)
		c.write("web/values.schema.json", `{"$ref": "file://`+c.path("outside.json")+`"}`)
		testrig.Fails(t, planError("web/values.schema.json"), "follows no reference")
		for _, function := range []string{"env", "expandenv"} {
			c.write("web/templates/b.yaml", `{{ `+function+` "HOME" }}`)
			testrig.Fails(t, planError("web/templates/b.yaml"), `function "`+function+`" not defined`)
		}
	})
}

func TestASandboxedHetznerClusterSharesItsStoreAndLock(t *testing.T) {
	t.Parallel()
	c, endpoint := newStoredOnS3(t, awsrig.Start(t))
	c.wrapper = append(c.wrapper, "HCLOUD_TOKEN="+hetznerrig.Token, "PLANNER_STORE=")
	c.write("cluster.yaml", c.read("cluster.yaml")+"  store: s3://"+c.bucket+"?region="+awsrig.Region+"&endpoint="+c.account.URL+"\n")
	var fromCommand struct{ Changes []struct{ Address string } }
	testrig.Must(t, json.Unmarshal([]byte(c.ok(c.args("plan", "-o", "json")...)), &fromCommand))

	errEnough := errors.New("nothing is to be made")
	compare := func(_ context.Context, plan *lifecycle.Plan) error {
		testrig.Equal(t, "the number of changes", len(plan.Plan.Changes), len(fromCommand.Changes))
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "locked by `planner controller`")
		return errEnough
	}
	opened := c.inSandbox(map[string]string{
		"HCLOUD_TOKEN":          hetznerrig.OtherToken,
		"HCLOUD_ENDPOINT":       endpoint,
		"AWS_ACCESS_KEY_ID":     awsrig.PlannerKey,
		"AWS_SECRET_ACCESS_KEY": "test",
	})
	testrig.Fails(t, opened.Apply(t.Context(), lifecycle.Approval{Confirm: compare}), errEnough.Error())
}
