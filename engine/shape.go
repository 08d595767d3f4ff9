package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

func (g *Graph) check() error {
	if len(g.mistakes) > 0 {
		return errors.Join(g.mistakes...)
	}
	for _, s := range g.steps {
		for _, need := range s.needs {
			if need.index >= len(g.steps) || g.steps[need.index] != need {
				return fmt.Errorf("%s uses %s, which belongs to another graph", s.address, need.address)
			}
		}
	}
	if !g.reordered {
		return nil
	}
	needs := make([][]int, len(g.steps))
	for node, need := range g.edges {
		needs[node] = append(needs[node], need)
	}
	return findCycle(needs, func(i int) Address { return g.steps[i].address })
}

// A Timing is how long a task took, its wait for readiness included.
type Timing struct {
	Address Address
	Elapsed time.Duration
}

// CriticalPath returns the chain of tasks that took the longest, first to last.
func (r *Result) CriticalPath() []Timing {
	g, outcomes := r.run.graph, r.run.outcomes
	total := make([]time.Duration, len(g.steps))
	slowest := func(steps []*step) *step {
		if len(steps) == 0 {
			return nil
		}
		return slices.MaxFunc(steps, func(a, b *step) int { return cmp.Compare(total[a.index], total[b.index]) })
	}
	for _, s := range g.inOrder() {
		total[s.index] = outcomes[s.index].elapsed
		if need := slowest(s.needs); need != nil {
			total[s.index] += total[need.index]
		}
	}
	var chain []Timing
	for s := slowest(g.steps); s != nil; s = slowest(s.needs) {
		if s.isTask() {
			chain = append(chain, Timing{s.address, outcomes[s.index].elapsed})
		}
	}
	slices.Reverse(chain)
	return chain
}

// A Node is a task, and those that it depends on directly.
type Node struct {
	Address   Address
	DependsOn []Address
}

// Nodes returns the graph's tasks, each after those that it depends on.
func (g *Graph) Nodes() ([]Node, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	var nodes []Node
	for _, s := range g.inOrder() {
		if s.isTask() {
			nodes = append(nodes, Node{s.address, s.dependsOn()})
		}
	}
	return nodes, nil
}

// inOrder returns each step after those that it needs. The graph has passed its check.
func (g *Graph) inOrder() []*step {
	order := make([]*step, 0, len(g.steps))
	visited := make([]bool, len(g.steps))
	var visit func(*step)
	visit = func(s *step) {
		if !visited[s.index] {
			visited[s.index] = true
			for _, need := range s.needs {
				visit(need)
			}
			order = append(order, s)
		}
	}
	for _, s := range g.steps {
		visit(s)
	}
	return order
}
