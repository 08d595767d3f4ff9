//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// thingDefinition defines the kind Thing in a group of its own. Its spec has the given fields, which hold text.
func thingDefinition(owner string, fields ...string) string {
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.%[1]s.test}, spec: {
  group: %[1]s.test, scope: Namespaced, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema:
    {type: object, properties: {spec: {type: object, properties: {%[2]s: {type: string}}}}}}}]}}
`, owner, strings.Join(fields, ": {type: string}, "))
}

func (c *cluster) definition() string { return "crd/things." + c.name + ".test" }

// storeThing makes an object that has the fields a and b.
func (c *cluster) storeThing() {
	c.write("thing.yaml", "apiVersion: "+c.name+".test/v1\nkind: Thing\nmetadata: {name: stored}\nspec: {a: one, b: two}")
	c.kubectl("wait", "--for=condition=Established", c.definition())
	c.eventually("stored", "apply", "-o", "name", "-f", "thing.yaml")
}

func (c *cluster) expectThing(spec string) {
	c.t.Helper()
	c.eventually("<"+spec+">", "get", "thing."+c.name+".test/stored", "-o", "jsonpath=<{.spec}>")
}

// TestDefinitions compares the server's audit log of each apply with its plan.
func TestDefinitions(t *testing.T) {
	t.Parallel()
	server := startAuditedServer(t)
	const whole = `{"a":"one","b":"two"}`

	server.run(t, "another owner's is never overwritten", func(t *testing.T, c auditedCluster) {
		c.write("theirs.yaml", thingDefinition(c.name, "a", "b"))
		c.kubectl("apply", "-f", "theirs.yaml")
		c.storeThing()
		c.chart("old", "crds/thing.yaml", thingDefinition(c.name, "a"))
		c.addon("old", "")
		c.edit("  addons:", "  objects: {adopt: true}\n  addons:")
		testrig.Contains(t, c.refused("apply", "--yes", "--allow-delete"), "it belongs to someone else (written by kubectl", "skipCRDNames")
		c.edit("wait: false,", "wait: false, skipCRDNames: ['*.test']")
		c.apply()
		c.edit("skipCRDNames: ['*.test']", "skipCRDs: true")
		c.apply()
		c.expectThing(whole)
	})

	server.run(t, "an identical one is used, and stays its owner's", func(t *testing.T, c auditedCluster) {
		c.chart("same", "crds/thing.yaml", thingDefinition(c.name, "a"))
		c.kubectl("apply", "-f", "same/crds/thing.yaml")
		c.addon("same", "")
		testrig.Lacks(t, c.apply(), "CustomResourceDefinition")
		c.write("theirs.yaml", thingDefinition(c.name, "a", "b"))
		c.kubectl("apply", "-f", "theirs.yaml")
		c.ok("plan", "--detailed-exitcode")
		c.declare("  objects: {cascade: [Addon/" + c.name + "/app]}")
		c.apply("--allow-delete")
		c.kubectl("get", c.definition())
	})

	server.run(t, "a subchart's are installed, upgraded, repaired and left", func(t *testing.T, c auditedCluster) {
		c.chart("app", "templates/thing.yaml",
			"apiVersion: "+c.name+".test/v1\nkind: Thing\nmetadata: {name: own}\nspec: {{ .Values.spec | toJson }}")
		c.write("app/charts/kinds/Chart.yaml", "{apiVersion: v2, name: kinds, version: 1.0.0}")
		c.write("app/charts/kinds/crds/thing.yaml", thingDefinition(c.name, "a"))
		c.addon("app", "values: {spec: {a: one}}")
		testrig.Contains(t, c.apply(), "+ Object/CustomResourceDefinition")
		c.write("app/charts/kinds/crds/thing.yaml", thingDefinition(c.name, "a", "b"))
		c.edit("a: one", "c: three")
		testrig.Contains(t, c.refused("plan"), "has no field spec.c")
		c.edit("c: three", "b: two")
		testrig.Contains(t, c.apply(), `properties.b.type = (none) -> "string"`, `spec.b = (none) -> "two"`, `spec.a = "one" -> (none)`)
		c.kubectl("patch", c.definition(), "--type=json", "-p",
			`[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/a/type", "value": "integer"}]`)
		testrig.Contains(t, c.apply(), `properties.a.type = "integer" -> "string"`)
		c.kubectl("delete", c.definition())
		testrig.Contains(t, c.apply(), "+ Object/CustomResourceDefinition", "+ Object/Thing")
		c.declare("")
		testrig.Contains(t, c.apply("--allow-delete"), "things."+c.name+".test (orphan")
		c.kubectl("get", c.definition())
	})

	for place, file := range map[string]string{
		"crds/":      "app/crds/thing.yaml",
		"a template": "app/templates/thing.yaml",
		"the input":  "cluster.yaml",
	} {
		server.run(t, "dropping a field or a version is destructive, in "+place, func(t *testing.T, c auditedCluster) {
			c.chart("app")
			define := func(definition string) {
				c.addon("app", "")
				if file == "cluster.yaml" {
					definition = c.read(file) + definition
				}
				c.write(file, definition)
			}
			define(thingDefinition(c.name, "a", "b"))
			c.ok("apply", "--yes")
			c.storeThing()
			define(thingDefinition(c.name, "a"))
			testrig.Contains(t, c.refused("apply", "--yes"), "--allow-delete")
			c.expectThing(whole)
			testrig.Contains(t, c.apply("--allow-delete"), "drops v1 spec.b from its schema", "Destructive: 1.")
			define(strings.Replace(thingDefinition(c.name, "a"), "name: v1", "name: v2", 1))
			plan, refusal, _ := c.run("plan")
			testrig.Contains(t, plan, "drops the stored version v1")
			testrig.Contains(t, refusal, "objects may still be stored as v1")
		})
	}

	server.run(t, "one that helm installed with a release is adopted with it", func(t *testing.T, c auditedCluster) {
		c.chart("app", "crds/thing.yaml", thingDefinition(c.name, "a"))
		c.helm("-n", c.name, "install", "app", "./app", "--create-namespace")
		c.write("app/crds/thing.yaml", thingDefinition(c.name, "a", "b"))
		c.addon("app", "")
		c.edit("  addons:", "  objects: {adopt: true}\n  addons:")
		testrig.Contains(t, c.apply(), `properties.b.type = (none) -> "string"`)
		c.storeThing()
		c.expectThing(whole)
	})

	server.run(t, "two charts share one only if it is the same", func(t *testing.T, c auditedCluster) {
		c.chart("one", "crds/thing.yaml", thingDefinition(c.name, "a"))
		c.chart("two", "crds/thing.yaml", thingDefinition(c.name, "b"))
		c.declare("  addons: [{name: one, namespace: " + c.name + ", chart: ./one}, {name: two, namespace: " + c.name + ", chart: ./two}]")
		testrig.Contains(t, c.refused("plan"), "both have CustomResourceDefinition")
		c.write("two/crds/thing.yaml", thingDefinition(c.name, "a"))
		c.apply()
	})
}
