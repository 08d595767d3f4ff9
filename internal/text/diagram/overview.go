package diagram

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// A Bundle is tasks of one kind that are drawn as one box, so that a graph of any size has few boxes.
type Bundle struct {
	Kind string `json:"kind"`
	// Layer is further down than those of the bundles that it needs.
	Layer int `json:"layer"`
	// Tasks are indexes of tasks.
	Tasks []int `json:"tasks"`
	// Needs are indexes of bundles. They leave out those that it also needs through another.
	Needs []int `json:"needs"`
}

// Needs returns, for each task, the indexes of those that it depends on.
func Needs(tasks []engine.Node) [][]int {
	index := indexOf(tasks)
	needs := make([][]int, len(tasks))
	for i, task := range tasks {
		needs[i] = make([]int, len(task.DependsOn))
		for j, need := range task.DependsOn {
			needs[i][j] = index[need]
		}
	}
	return needs
}

// Overview bundles the tasks, which must come after those that they depend on. So do the bundles.
func Overview(tasks []engine.Node) []Bundle {
	needs := Needs(tasks)
	bundles := bundle(tasks, needs)
	connect(bundles, needs)
	lowerSources(bundles)
	return bundles
}

// bundle gives an edge within a kind no layer of its own, so that a long chain of one kind is one bundle.
func bundle(tasks []engine.Node, needs [][]int) []Bundle {
	type place struct {
		kind  string
		layer int
	}
	places := make([]place, len(tasks))
	members := map[place][]int{}
	for i, task := range tasks {
		at := &places[i]
		at.kind, _, _ = strings.Cut(string(task.Address), "/")
		for _, need := range needs[i] {
			layer := places[need].layer
			if places[need].kind != at.kind {
				layer++
			}
			at.layer = max(at.layer, layer)
		}
		members[*at] = append(members[*at], i)
	}
	bundles := make([]Bundle, 0, len(members))
	for at, indexes := range members {
		bundles = append(bundles, Bundle{Kind: at.kind, Layer: at.layer, Tasks: indexes, Needs: []int{}})
	}
	slices.SortFunc(bundles, func(a, b Bundle) int { return cmp.Or(cmp.Compare(a.Layer, b.Layer), cmp.Compare(a.Kind, b.Kind)) })
	return bundles
}

func connect(bundles []Bundle, needs [][]int) {
	bundleOf := make([]int, len(needs))
	// reach has a bit for each bundle that one needs, in any number of steps.
	reach := make([]big.Int, len(bundles))
	for i := range bundles {
		var direct []int
		for _, task := range bundles[i].Tasks {
			bundleOf[task] = i
			for _, need := range needs[task] {
				direct = append(direct, bundleOf[need])
			}
		}
		slices.Sort(direct)
		// The nearest come first, since only they can lead to the others.
		for _, need := range slices.Backward(slices.Compact(direct)) {
			if need != i && reach[i].Bit(need) == 0 {
				bundles[i].Needs = append(bundles[i].Needs, need)
				reach[i].Or(&reach[i], &reach[need])
				reach[i].SetBit(&reach[i], need, 1)
			}
		}
	}
}

// lowerSources moves each bundle that needs nothing to just above the first that needs it, which shortens its edges.
func lowerSources(bundles []Bundle) {
	isMoved := make([]bool, len(bundles))
	for _, user := range bundles {
		for _, need := range user.Needs {
			if len(bundles[need].Needs) == 0 && !isMoved[need] {
				bundles[need].Layer = user.Layer - 1
				isMoved[need] = true
			}
		}
	}
}
