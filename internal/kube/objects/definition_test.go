package objects_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/testing/testrig"
)

func parse(t *testing.T, text string) *objects.Object {
	o := &objects.Object{}
	testrig.Must(t, yaml.Unmarshal([]byte(text), &o.Object))
	return o
}

func version(name, flags, spec string) string {
	return "{name: " + name + ", " + flags + ", schema: {openAPIV3Schema: {type: object, properties: {spec: " + spec + "}}}}"
}

func definition(t *testing.T, versions ...string) *objects.Object {
	return parse(t, "metadata: {name: things.test}\nstatus: {storedVersions: [v1]}\nspec: {versions: ["+strings.Join(versions, ", ")+"]}")
}

const stored = "served: true, storage: true"

func TestTheFieldsThatASchemaDrops(t *testing.T) {
	const (
		open = "{x-kubernetes-preserve-unknown-fields: true}"
		ab   = "{properties: {a: {type: string}, b: {type: string}}}"
	)
	openWith := func(b string) string {
		return "{x-kubernetes-preserve-unknown-fields: true, properties: {b: " + b + "}}"
	}
	mapOf := func(values string) string { return "{additionalProperties: " + values + "}" }
	for name, test := range map[string]struct{ before, after, want string }{
		"none":                              {"{properties: {a: {}}}", ab, ""},
		"a member":                          {ab, "{properties: {a: {}}}", "v1 spec.b"},
		"of a list's items":                 {"{items: " + ab + "}", "{items: {properties: {b: {}}}}", "v1 spec[].a"},
		"of a map's values":                 {mapOf(ab), mapOf("{properties: {a: {}}}"), "v1 spec.*.b"},
		"a schema that opens":               {ab, open, ""},
		"a schema that closes":              {open, ab, "v1 spec.*"},
		"an open member gains a type":       {open, openWith(ab), "v1 spec.b.*"},
		"or a type with no members":         {open, openWith("{type: string}"), ""},
		"a map of anything keeps one level": {"{properties: {x: " + ab + "}}", mapOf("true"), "v1 spec.x.a, v1 spec.x.b"},
		"members that are a map":            {ab, mapOf("{type: string}"), ""},
		"a resource is one no more": {
			"{x-kubernetes-embedded-resource: true}", "{}", "v1 spec.apiVersion, v1 spec.kind, v1 spec.metadata",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dropped := objects.Narrows(definition(t, version("v1", stored, test.before)), definition(t, version("v1", stored, test.after)))
			testrig.Equal(t, "the fields", strings.Join(dropped.Fields, ", "), test.want)
		})
	}
}

func TestTheVersionsThatADefinitionDrops(t *testing.T) {
	const a, b = "{properties: {a: {}}}", "{properties: {b: {}}}"
	live := definition(t, version("v1", stored, a), version("v0", "served: true", a))
	testrig.Equal(t, "with a new version in their place", objects.Narrows(live, definition(t, version("v2", stored, a))),
		objects.Narrowing{Versions: []string{"v0", "v1"}, Stored: []string{"v1"}})
	moved := definition(t, version("v0", "served: true", a), version("v1", "served: true", a), version("v2", stored, b))
	testrig.Equal(t, "with storage in a version that lacks a field", objects.Narrows(live, moved),
		objects.Narrowing{Fields: []string{"v1 spec.a"}})
}

func TestAnObjectIsCheckedAgainstADefinition(t *testing.T) {
	const spec = "{properties: {size: {type: integer}, tags: {type: array, items: {type: string, enum: [x]}}}}"
	things := definition(t, version("v1", stored, spec))
	check := func(version, spec string) error {
		return objects.CheckAgainst(things, parse(t, "apiVersion: test/"+version+"\nkind: Thing\nmetadata: {name: a}\nspec: "+spec))
	}
	testrig.Must(t, check("v1", "{size: 1, tags: [x]}"))
	testrig.Fails(t, check("v2", "{}"), "serves no version v2")
	testrig.Fails(t, check("v1", "{sise: 1}"), "has no field spec.sise")
	testrig.Fails(t, check("v1", "{size: big, tags: [z]}"), "spec.size must be of the type integer", "spec.tags[0] must be one of [x]")
}
