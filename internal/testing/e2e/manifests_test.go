//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestManifestsAndValuesFiles(t *testing.T) {
	t.Parallel()
	c := newExisting(t, testrig.StartControlPlane(t))
	setPassword := func(password string) { c.wrapper = []string{"env", "SHOP_PASSWORD=" + password} }
	setColour := func(colour string) {
		c.write("app/dev/kustomization.yaml", "resources: [../base]\nsecretGenerator: [{name: token, envs: [token.env]}]\n"+
			"configMapGenerator: [{name: settings, literals: [colour="+colour+"]}]\n")
	}
	secretOf := func(name, key string) string {
		value, err := base64.StdEncoding.DecodeString(c.get("{.data."+key+"}", "-n", "shop", "secret/"+name))
		testrig.Must(c.t, err)
		return string(value)
	}
	c.declare(`  manifests: [{path: app, namespace: shop}]
  addons:
    - name: chart
      chart: ./chart
      valuesFiles: [values.yaml]
      secretValues:
        env[1].value: {fromEnv: SHOP_PASSWORD}
        marks.shop\.test/token: {fromFile: app/base/key.txt}`)
	c.write("app/base/kustomization.yaml", "resources: [login.yaml]\n")
	c.write("app/base/login.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login},\n"+
		" stringData: {user: ann, password: {fromEnv: SHOP_PASSWORD}, key: {fromFile: key.txt}}, data: {blob: {fromFile: blob}}}\n")
	c.write("app/base/key.txt", "hunter-key\n")
	c.write("app/base/blob", "\xff\x00\n")
	c.write("app/dev/token.env", "token=hunter-token\n")
	c.write("values.yaml", "greeting: hello\nenv: [{name: A, value: plain}, {name: B, value: ''}]\n")
	c.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}\n")
	c.write("chart/templates/a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: given, namespace: shop}, "+
		"stringData: {all: {{ toJson .Values | quote }} }}\n")
	c.edit("      chart: ./chart", "      chart: ./chart\n      namespace: shop")
	setColour("red")

	c.step("a value that is not set stops the plan", func(t *testing.T) {
		testrig.Contains(t, c.refused("plan"), "app/base/login.yaml:2:", "the variable SHOP_PASSWORD is empty or not set")
	})

	c.step("the values arrive, and the next plan is empty", func(t *testing.T) {
		setPassword("hunter2")
		c.converge()
		testrig.Equal(t, "the Secret", secretOf("login", "password")+secretOf("login", "key")+secretOf("login", "blob"),
			"hunter2hunter-key\xff\x00\n")
		testrig.Equal(t, "the chart's values", secretOf("given", "all"),
			`{"env":[{"name":"A","value":"plain"},{"name":"B","value":"hunter2"}],`+
				`"greeting":"hello","marks":{"shop.test/token":"hunter-key"}}`)
	})

	c.step("why names the values file", func(t *testing.T) {
		c.write("values.yaml", strings.Replace(c.read("values.yaml"), "hello", "hi", 1))
		testrig.Contains(t, c.ok("why", "Addon/shop/chart"), "values.yaml:1:1: greeting")
	})

	c.step("a saved plan is stale once a file or a value has changed", func(t *testing.T) {
		setPassword("hunter3")
		c.write("app/dev/token.env", "token=hunter-next\n")
		testrig.Contains(t, c.ok("plan", "--out", "next.plan", "--verbose"), "data.password", "(sensitive)")
		for _, file := range []string{"values.yaml", "app/dev/token.env", "app/dev/kustomization.yaml", "app/base/key.txt"} {
			before := c.read(file)
			c.write(file, strings.NewReplacer("hi", "ho", "hunter", "gatherer", "red", "green").Replace(before))
			testrig.Contains(t, c.refused("apply", "next.plan"), "the saved plan is stale")
			c.write(file, before)
		}
		setPassword("hunter4")
		testrig.Contains(t, c.refused("apply", "next.plan"), "stale", "a secret of Object/Secret/shop/login")

		setPassword("hunter3")
		c.write("values.yaml", c.read("values.yaml")+"# A comment changes nothing.\n")
		elsewhere := c.command("apply", c.path("next.plan"))
		elsewhere.Dir = os.TempDir()
		output, err := elsewhere.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		testrig.Equal(t, "the password", secretOf("login", "password"), "hunter3")
		testrig.Lacks(t, c.transcript.String()+string(output)+c.read("next.plan"), "hunter", "aHVudGVy", "gatherer")
	})

	c.step("a generated object's next version is no loss, and its removal is one", func(t *testing.T) {
		setColour("blue")
		testrig.Contains(t, c.converge(), "takes its place")
		testrig.Equal(t, "the colours", c.get("{..colour}", "-n", "shop", "configmaps"), "blue")
		c.write("app/dev/kustomization.yaml", "resources: [../base]\n")
		testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
	})

	c.step("a folder that has gone deletes nothing", func(t *testing.T) {
		testrig.Must(t, os.Rename(c.path("app"), c.path("moved")))
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"), "app does not exist")
		testrig.Equal(t, "the user", secretOf("login", "user"), "ann")
	})
}
