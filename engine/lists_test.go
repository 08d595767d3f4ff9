package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/planner/planner/engine"
)

type keyed struct {
	Document json.RawMessage `plan:"document,update,exact,inline,keys=name|port"`
}

func listDiff(before, after string) string {
	document := func(list string) keyed { return keyed{json.RawMessage(`{"env": ` + list + `}`)} }
	var lines []string
	for _, field := range engine.Diff(document(before), document(after)) {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s>%s %s", field.Path, field.Before, field.After, field.Item)))
	}
	return strings.Join(lines, "; ")
}

func TestListsAreComparedByKey(t *testing.T) {
	const a, b, c = `{"name":"a","value":1}`, `{"name":"b","value":2}`, `{"name":"c","value":3}`
	list := func(items ...string) string { return "[" + strings.Join(items, ",") + "]" }
	for name, test := range map[string]struct{ before, after, want string }{
		"an item comes":           {list(b, c), list(a, b, c), "env[0] >" + a},
		"an item goes":            {list(a, b, c), list(a, c), "env[1] " + b + ">"},
		"one that moved changes":  {list(a, b), `[{"name":"b","value":9}]`, "env[0] " + a + ">; env[0].value 2>9 name: b"},
		"the order counts":        {list(a, b, c), list(b, c, a), "env[0] " + a + ">; env[2] >" + a},
		"a second key":            {`[{"port":1},{"port":2,"on":true}]`, `[{"port":2}]`, `env[0] {"port":1}>; env[0].on true> port: 2`},
		"no key, and a new item":  {`[{"x":1},{"x":2}]`, `[{"x":0},{"x":1},{"x":2}]`, `env[0] >{"x":0}`},
		"no key, and a new value": {`[{"x":1},{"x":2}]`, `[{"x":1},{"x":3}]`, `env[1].x 2>3`},
		"a list begins":           {"[]", "[" + a + "]", `env[0].name >"a"; env[0].value >1; env []>`},
	} {
		t.Run(name, func(t *testing.T) { equal(t, listDiff(test.before, test.after), test.want) })
	}
}

func TestKeyedListsDifferExactlyWhenTheirJSONDoes(t *testing.T) {
	item := rapid.SampledFrom([]string{
		`{"name":"a"}`, `{"name":"a","x":1}`, `{"name":"b"}`, `{"port":1}`, `{}`, `{"name":"c","in":[{"name":"d"}]}`, `1`,
	})
	list := rapid.Map(rapid.SliceOfN(item, 0, 5), func(items []string) string { return "[" + strings.Join(items, ",") + "]" })
	rapid.Check(t, func(t *rapid.T) {
		before, after := list.Draw(t, "before"), list.Draw(t, "after")
		if diff := listDiff(before, after); (diff == "") != (before == after) {
			t.Fatalf("the difference is %q", diff)
		}
	})
}
