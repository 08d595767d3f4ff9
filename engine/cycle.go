package engine

import (
	"fmt"
	"slices"
	"strings"
)

// FindCycle returns a path from a node back to itself, or nil if there is none.
// gonum's graphs could find one too, but they link its linear algebra, which is 2 MB of every program.
func FindCycle[Node comparable](nodes []Node, needs func(Node) []Node) []Node {
	// isOnTrail has every node that has been reached, and is false once all that it needs has been searched.
	isOnTrail := make(map[Node]bool, len(nodes))
	var trail []Node
	var search func(nodes []Node) []Node
	search = func(nodes []Node) []Node {
		for _, node := range nodes {
			onTrail, isReached := isOnTrail[node]
			if onTrail {
				return append(trail[slices.Index(trail, node):], node)
			}
			if isReached {
				continue
			}
			isOnTrail[node] = true
			trail = append(trail, node)
			if cycle := search(needs(node)); cycle != nil {
				return cycle
			}
			trail = trail[:len(trail)-1]
			isOnTrail[node] = false
		}
		return nil
	}
	return search(nodes)
}

// findCycle returns an error with the path of a cycle, if there is one.
func findCycle(needs [][]int, name func(node int) Address) error {
	nodes := make([]int, len(needs))
	for node := range nodes {
		nodes[node] = node
	}
	cycle := FindCycle(nodes, func(node int) []int { return needs[node] })
	if cycle == nil {
		return nil
	}
	var names []string
	for _, node := range cycle {
		names = append(names, string(name(node)))
	}
	return fmt.Errorf("dependency cycle: %s", strings.Join(names, " -> "))
}
