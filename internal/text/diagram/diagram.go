// Package diagram draws a graph of tasks.
package diagram

import (
	"fmt"
	"regexp"
	"strings"

	"gonum.org/v1/gonum/graph/encoding/dot"
	"gonum.org/v1/gonum/graph/multi"

	"github.com/planner/planner/engine"
)

func indexOf(tasks []engine.Node) map[engine.Address]int {
	index := make(map[engine.Address]int, len(tasks))
	for i, task := range tasks {
		index[task.Address] = i
	}
	return index
}

type dotNode struct {
	index   int
	address engine.Address
}

func (n dotNode) ID() int64     { return int64(n.index) }
func (n dotNode) DOTID() string { return string(n.address) }

// DOT returns the tasks in Graphviz's language, each pointing at those that it depends on.
func DOT(name string, tasks []engine.Node) (string, error) {
	graph := multi.NewDirectedGraph() // The package simple would link gonum's linear algebra.
	index := indexOf(tasks)
	for i, task := range tasks {
		graph.AddNode(dotNode{i, task.Address})
		for _, need := range task.DependsOn {
			graph.SetLine(multi.Line{F: dotNode{i, task.Address}, T: dotNode{index[need], need}})
		}
	}
	text, err := dot.Marshal(graph, name, "", "  ")
	return string(text) + "\n", err
}

// markup is what Mermaid might read as its own syntax, as Markdown or as HTML.
var markup = regexp.MustCompile(`[^A-Za-z0-9./ -]`)

// Mermaid returns the tasks as a Mermaid flowchart, which GitHub draws.
func Mermaid(tasks []engine.Node) string {
	var out strings.Builder
	out.WriteString("flowchart RL\n")
	index := indexOf(tasks)
	for i, task := range tasks {
		label := markup.ReplaceAllStringFunc(string(task.Address), func(char string) string { return fmt.Sprintf("#%d;", []rune(char)[0]) })
		fmt.Fprintf(&out, "  t%d[\"%s\"]\n", i, label)
		for _, need := range task.DependsOn {
			fmt.Fprintf(&out, "  t%d --> t%d\n", i, index[need])
		}
	}
	return out.String()
}
