package engine

import (
	"iter"
	"slices"
)

// edges yields each edge between numbered nodes: a node, and one that it needs.
type edges = iter.Seq2[int, int]

// edges are those between the graph's steps.
func (g *Graph) edges(yield func(node, need int) bool) {
	for _, s := range g.steps {
		for _, need := range s.needs {
			if !yield(s.index, need.index) {
				return
			}
		}
	}
}

// edgesOf takes, for each node, those that it needs.
func edgesOf(needs [][]int) edges {
	return func(yield func(node, need int) bool) {
		for node, needed := range needs {
			for _, need := range needed {
				if !yield(node, need) {
					return
				}
			}
		}
	}
}

// An adjacency has a list of nodes for each node, all in one slice.
type adjacency struct{ starts, nodes []int32 }

func (a adjacency) of(node int) []int32 { return a.nodes[a.starts[node]:a.starts[node+1]] }

// reversed returns, for each node, the nodes that need it.
func reversed(nodes int, all edges) adjacency {
	starts := make([]int32, nodes+1)
	for _, need := range all {
		starts[need+1]++
	}
	for node := range nodes {
		starts[node+1] += starts[node]
	}
	dependants := make([]int32, starts[nodes])
	next := slices.Clone(starts)
	for node, need := range all {
		dependants[next[need]] = int32(node)
		next[need]++
	}
	return adjacency{starts, dependants}
}
