package models

import "slices"

// findCycle returns a path from a node back to itself, or nil if there is none.
func findCycle[Node comparable](nodes []Node, needs func(Node) []Node) []Node {
	clean := map[Node]bool{}
	var visit func(trail []Node, node Node) []Node
	visit = func(trail []Node, node Node) []Node {
		if clean[node] {
			return nil
		}
		if start := slices.Index(trail, node); start >= 0 {
			return append(trail[start:], node)
		}
		for _, need := range needs(node) {
			if cycle := visit(append(trail, node), need); cycle != nil {
				return cycle
			}
		}
		clean[node] = true
		return nil
	}
	for _, node := range nodes {
		if cycle := visit(nil, node); cycle != nil {
			return cycle
		}
	}
	return nil
}
