package diagram_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/diagram"
)

func node(address engine.Address, needs ...engine.Address) engine.Node {
	return engine.Node{Address: address, DependsOn: needs}
}

func TestOverview(t *testing.T) {
	type bundles = []diagram.Bundle
	for name, test := range map[string]struct {
		tasks []engine.Node
		want  bundles
	}{
		"tasks of one kind share a box, even in a chain": {
			[]engine.Node{node("B/1"), node("A/1"), node("A/2", "A/1"), node("A/3", "A/2")},
			bundles{{Kind: "A", Tasks: []int{1, 2, 3}}, {Kind: "B", Tasks: []int{0}}},
		},
		"an edge that others imply is left out": {
			[]engine.Node{node("A/1"), node("B/1", "A/1"), node("C/1", "A/1", "B/1")},
			bundles{
				{Kind: "A", Tasks: []int{0}},
				{Kind: "B", Layer: 1, Tasks: []int{1}, Needs: []int{0}},
				{Kind: "C", Layer: 2, Tasks: []int{2}, Needs: []int{1}},
			},
		},
		"kinds that need each other make no cycle, and a source is just above its user": {
			[]engine.Node{node("A/1"), node("K/1"), node("B/1", "A/1"), node("A/2", "B/1", "K/1")},
			bundles{
				{Kind: "A", Tasks: []int{0}},
				{Kind: "K", Layer: 1, Tasks: []int{1}},
				{Kind: "B", Layer: 1, Tasks: []int{2}, Needs: []int{0}},
				{Kind: "A", Layer: 2, Tasks: []int{3}, Needs: []int{2, 1}},
			},
		},
	} {
		if diff := cmp.Diff(test.want, diagram.Overview(test.tasks), cmpopts.EquateEmpty()); diff != "" {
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
