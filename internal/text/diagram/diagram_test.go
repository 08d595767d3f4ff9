package diagram_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/diagram"
)

func node(address engine.Address, needs ...engine.Address) engine.Node {
	return engine.Node{Address: address, DependsOn: needs}
}

func TestLayout(t *testing.T) {
	for name, test := range map[string]struct {
		tasks []engine.Node
		want  []diagram.Place
	}{
		"tasks that need nothing are sorted by address": {
			[]engine.Node{node("b"), node("a")},
			[]diagram.Place{{Row: 1}, {Row: 0}},
		},
		"a task is to the right of its furthest need": {
			[]engine.Node{node("a"), node("b", "a"), node("c", "a", "b")},
			[]diagram.Place{{}, {Column: 1, Needs: []int{0}}, {Column: 2, Needs: []int{0, 1}}},
		},
		"edges do not cross where they need not": {
			[]engine.Node{node("a"), node("b"), node("x", "b"), node("y", "a")},
			[]diagram.Place{{}, {Row: 1}, {Column: 1, Row: 1, Needs: []int{1}}, {Column: 1, Row: 0, Needs: []int{0}}},
		},
	} {
		if diff := cmp.Diff(test.want, diagram.Layout(test.tasks)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestMarkupStaysTextInMermaid(t *testing.T) {
	const want = `flowchart RL
  t0["Net/a-1.b"]
  t1["#34;#93;#60;#233;#10;"]
  t1 --> t0
`
	if got := diagram.Mermaid([]engine.Node{node("Net/a-1.b"), node("\"]<é\n", "Net/a-1.b")}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestDOTPointsAtWhatATaskNeeds(t *testing.T) {
	text, err := diagram.DOT("shop", []engine.Node{node("Net/a"), node(`Server/"b"`, "Net/a")})
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(text, `"Server/\"b\"" -> "Net/a";`) || strings.Count(text, "->") != 1 {
		t.Errorf("the one edge is wrong in:\n%s", text)
	}
}
